"""What the fork server of an API process's helpers imports, so that each starts at once."""

import pkgutil

import app.services
import core.formats
from app.processes.warmth import warm

_MODULES = [
    module.name
    for package in (app.services, core.formats)
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
]
warm(*_MODULES, "core.drift", "core.evaluation", "core.suggest", "dbos")
