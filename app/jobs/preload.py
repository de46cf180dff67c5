"""What a worker's fork server imports, and so compiles, before any job runs."""

from app.processes.warmth import warm

warm("app.jobs.fit")
