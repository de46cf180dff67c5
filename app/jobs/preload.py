"""What a worker's fork server imports, and so compiles, before any job runs."""

import gc

import app.jobs.fit  # noqa: F401
import core
from app.processes.threads import controller

for name in core.__all__:
    if name != "read_bags":
        getattr(core, name)
controller()
gc.freeze()
