"""A request as the services see it, and their answer: plain data that can cross to a helper."""

import mmap
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from pydantic import BaseModel
from sqlalchemy.orm import Session

from app.processes.children import Parent
from app.schemas.common import KeyKind
from app.settings import Settings
from app.storage.database import Database
from app.storage.records import Batch
from core.formats import Limits, WouldBeSlowError
from core.model import Model

LIGHT_BYTES = 256 << 10
"""JSON of this size is quick even where Python has to go through it value by value."""


@dataclass
class Call:
    body: bytes | Path
    """A small body, or the file that a large one was spooled to."""
    query: list[tuple[str, str]] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    labels: list[Path] = field(default_factory=list)
    """The tables of labels that came with a multipart upload."""
    ref: str = ""
    """What the path names, on the routes that name something."""
    access: KeyKind = "full"
    """The kind of key that it came with."""
    received_at: float = field(default_factory=time.time)
    inflation: float = 1.0
    """How many times the body has grown by being decompressed."""

    @contextmanager
    def file(self) -> Iterator[Path]:
        if isinstance(self.body, Path):
            yield self.body
            return
        with tempfile.NamedTemporaryFile() as small:
            small.write(self.body)
            small.flush()
            yield Path(small.name)

    def limits(self, settings: Settings) -> Limits:
        """The limits on a file, which may unpack only as far as its transport has left over."""
        ratio = max(1, int(settings.file_limits.max_unpack_ratio / self.inflation))
        return replace(settings.file_limits, max_unpack_ratio=ratio)

    def view(self) -> memoryview:
        if isinstance(self.body, bytes):
            return memoryview(self.body)
        if self.body.stat().st_size == 0:
            return memoryview(b"")
        with self.body.open("rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


@dataclass
class Scored:
    """What the API process must count and record of a reply."""

    ref: str
    n_bags: int
    records: list[Batch]


@dataclass
class Result:
    content: bytes
    status: int = 200
    media_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)
    location: str | None = None
    """A path, to which the web layer adds its prefix."""
    scored: Scored | None = None


@dataclass(frozen=True, eq=False)
class Served:
    """A model version, loaded."""

    ref: str
    model: Model

    @property
    def owner(self) -> str:
        """How errors name it."""
        return f"model '{self.ref}'"

    @property
    def n_bytes(self) -> int:
        """Roughly the model's memory, with the copies that scoring makes in two precisions."""
        model = self.model
        own = model.tasks.mean_weights.nbytes + model.tasks.weights.nbytes if model.tasks else 0
        return 3 * (model.dictionary.nbytes + model.mean_weights.nbytes) + own + (1 << 16)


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


def replied(reply: BaseModel) -> Result:
    return Result(reply.model_dump_json().encode())


def created(reply: BaseModel, location: str, status: int = 201) -> Result:
    return Result(reply.model_dump_json().encode(), status, location=location)


class _HelperDatabase(Database):
    """Stores nothing for a client that has left, and marks its blobs for the API process."""

    def __init__(self, parent: Parent, blob_prefix: str) -> None:
        super().__init__(parent.settings)
        self._parent, self.blob_prefix = parent, blob_prefix

    @contextmanager
    def write(self, *, exclusive: bool = True) -> Iterator[Session]:
        if exclusive:
            self._parent.check_in()
        with super().write(exclusive=exclusive) as session:
            yield session


def run_handler(parent: Parent, handler: Handler, call: Call, blob_prefix: str) -> Result:
    """Run a handler in a helper process, which gets its models from the API process's cache."""
    database = _HelperDatabase(parent, blob_prefix)
    try:
        return handler(Context(parent.settings, database, parent.ask), call)
    finally:
        database.engine.dispose()
