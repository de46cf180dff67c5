"""What the fork server of an API process's helpers imports, so that each starts at once."""

import gc
import importlib
import pkgutil

from pydantic import BaseModel
from sqlalchemy.orm import configure_mappers

import app.services
import core.formats
from app.processes.threads import controller

for package in (app.services, core.formats):
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
for name in ("core.drift", "core.evaluation", "core.suggest", "dbos", "psycopg"):
    importlib.import_module(name)


def _build_schemas(base: type[BaseModel]) -> None:
    for schema in base.__subclasses__():
        if schema.__module__.startswith("app."):
            schema.model_rebuild()
            _build_schemas(schema)


_build_schemas(BaseModel)
configure_mappers()
controller()
gc.freeze()
