"""The work that a fork server does once, so that none of its children has to."""

import gc
import importlib

from pydantic import BaseModel
from sqlalchemy.orm import configure_mappers

from app.processes.threads import controller

_DRIVERS = ("psycopg", "sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite")


def warm(*modules: str) -> None:
    """Import `modules`, which compiles their kernels, and finish all that libraries put off."""
    gc.disable()
    for name in (*modules, *_DRIVERS):
        importlib.import_module(name)
    _build_schemas(BaseModel)
    configure_mappers()
    controller()
    gc.freeze()  # a child's collections would otherwise touch, and so copy, every page
    gc.enable()


def _build_schemas(base: type[BaseModel]) -> None:
    for schema in base.__subclasses__():
        if schema.__module__.startswith("app."):
            schema.model_rebuild()
            _build_schemas(schema)
