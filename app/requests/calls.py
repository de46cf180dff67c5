"""A request as the services see it, and their answer: plain data that can cross to a helper."""

import mmap
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from pydantic import BaseModel

from app.processes.children import Parent
from app.settings import Settings
from app.storage.database import Database
from core.formats import WouldBeSlowError
from core.model import Model

LIGHT_BYTES = 256 << 10
"""JSON of this size is quick even where Python has to go through it value by value."""


@dataclass
class Call:
    body: bytes | Path
    """A small body, or the file that a large one was spooled to."""
    query: list[tuple[str, str]] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    labels: Path | None = None
    """The table of labels that came with a multipart upload."""
    ref: str = ""
    """What the path names, on the routes that name something."""

    def view(self) -> memoryview:
        if isinstance(self.body, bytes):
            return memoryview(self.body)
        if self.body.stat().st_size == 0:
            return memoryview(b"")
        with self.body.open("rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


@dataclass
class Result:
    content: bytes
    status: int = 200
    media_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)
    location: str | None = None
    """A path, to which the web layer adds its prefix."""
    n_scored: int = 0


@dataclass(frozen=True)
class Served:
    """A model version, loaded."""

    ref: str
    model: Model

    @property
    def owner(self) -> str:
        """How errors name it."""
        return f"model '{self.ref}'"


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    find_model: Callable[[str], Served]
    on_loop: bool = False

    def leave_loop_if(self, is_slow: bool) -> None:
        """Give up the event loop before slow work: the handler then starts again in a helper."""
        if self.on_loop and is_slow:
            raise WouldBeSlowError


Handler: TypeAlias = Callable[[Context, Call], Result]


def created(reply: BaseModel, location: str, status: int = 201) -> Result:
    return Result(reply.model_dump_json().encode(), status, location=location)


def run_handler(parent: Parent, handler: Handler, call: Call) -> Result:
    """Run a handler in a helper process, which gets its models from the API process's cache."""
    database = Database(parent.settings)
    try:
        return handler(Context(parent.settings, database, parent.ask), call)
    finally:
        database.engine.dispose()
