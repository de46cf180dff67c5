"""What a worker's fork server imports, and so compiles, before any job runs."""

from app.processes.preloading import preload

preload("app.jobs.fit", "core.methods")
