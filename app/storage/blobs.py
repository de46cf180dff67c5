"""Large values, stored as rows of a few MiB.

Each row has its own short transaction: a long one would hold SQLite's only write lock, and stall
the workers' heartbeats. The blob stays hidden until `publish` commits with the row that owns it.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.errors import ServiceError, not_found
from app.storage.database import Database, new_id
from app.storage.tables import Blob, Chunk

CHUNK_BYTES = 4 << 20  # written in milliseconds, so other writers hardly wait
ABANDONED_SECONDS = 600  # far longer than a live writer pauses between two chunks
_PAUSE_SECONDS = 2  # a writer that is under way stores a chunk far more often
_CHUNKS_A_DELETE = 4  # deleting these holds the lock about as long as writing one


@contextmanager
def staged(database: Database, write: Callable[[IO[bytes]], object]) -> Iterator[str]:
    """Store what `write` writes, and yield the blob's id. Unless published by then, it goes."""
    blob_id = new_id(database.blob_prefix)
    row = {"size": 0, "chunk_size": CHUNK_BYTES, "published": False, "touched_at": database.now}
    database.execute(sa.insert(Blob).values(id=blob_id, **row))
    try:
        writer: Any = _Writer(database, blob_id)
        write(writer)
        writer.store_pending()
        yield blob_id
    finally:
        erase_if_hidden(database, blob_id)


def publish(session: Session, blob_id: str) -> None:
    blob = session.get(Blob, blob_id)
    if blob is None or blob.touched_at == 0:
        raise ServiceError(503, "upload_expired", "the upload stalled for too long: send it again")
    blob.published = True


def release(session: Session, blob_id: str) -> None:
    """Hide a blob whose owner is gone, and so leave it to be erased."""
    session.execute(sa.update(Blob).filter_by(id=blob_id).values(published=False, touched_at=0))


def open_blob(database: Database, blob_id: str) -> IO[bytes]:
    return io.BufferedReader(_Reader(database, blob_id))


def erase_if_hidden(database: Database, blob_id: str) -> None:
    """Erase a blob now if that is possible; if not, `sweep` will."""
    with suppress(sa.exc.SQLAlchemyError):
        _erase(database, Blob.id == blob_id)


def erase_staged(database: Database, blob_prefix: str) -> None:
    """Erase what a killed helper was storing."""
    with suppress(sa.exc.SQLAlchemyError):
        _erase(database, Blob.id.startswith(blob_prefix, autoescape=True))


def is_staging(database: Database) -> bool:
    """Whether a large value is being written just now."""
    lately = Blob.touched_at > database.now - _PAUSE_SECONDS
    with database.read() as session:
        return (
            session.scalar(sa.select(Blob.id).where(~Blob.published, lately).limit(1)) is not None
        )


def sweep(database: Database) -> None:
    """Erase the blobs that were released, or whose writer died."""
    _erase(database, Blob.touched_at < database.now - ABANDONED_SECONDS)


def _erase(database: Database, which: sa.ColumnElement[bool]) -> None:
    hidden = sa.select(Blob.id).where(~Blob.published, which)
    with database.read() as session:
        if session.scalar(hidden.limit(1)) is None:
            return
    with database.write() as session:
        doomed = session.scalars(hidden).all()
        for blob_id in doomed:
            release(session, blob_id)
    for blob_id in doomed:
        while _erase_some(database, blob_id):
            database.let_others_write()


def _erase_some(database: Database, blob_id: str) -> bool:
    with database.write(exclusive=False) as session:
        own = Chunk.blob_id == blob_id
        some = session.scalars(sa.select(Chunk.position).where(own).limit(_CHUNKS_A_DELETE)).all()
        session.execute(sa.delete(Chunk).where(own, Chunk.position.in_(some)))
        if len(some) < _CHUNKS_A_DELETE:
            session.execute(sa.delete(Blob).filter_by(id=blob_id))
        return len(some) == _CHUNKS_A_DELETE


class _Writer(io.RawIOBase):
    def __init__(self, database: Database, blob_id: str) -> None:
        self._database, self.name = database, blob_id
        self._pending = bytearray()
        self._stored = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._stored + len(self._pending)

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        size = len(view)
        while len(view) > (room := CHUNK_BYTES - len(self._pending)):
            self._pending += view[:room]
            view = view[room:]
            self.store_pending()
        self._pending += view
        return size

    def store_pending(self) -> None:
        size = self.tell()
        chunk = {"blob_id": self.name, "position": self._stored // CHUNK_BYTES}
        alive = sa.update(Blob).where(Blob.id == self.name, Blob.touched_at > 0)
        alive = alive.values(size=size, touched_at=self._database.now).returning(Blob.id)
        with self._database.write_bulk() as connection:
            if connection.scalar(alive):
                connection.execute(sa.insert(Chunk), [chunk | {"data": self._pending}])
        self._stored, self._pending = size, bytearray()


class _Reader(io.RawIOBase):
    def __init__(self, database: Database, blob_id: str) -> None:
        self._database, self._id = database, blob_id
        sizes = sa.select(Blob.size, Blob.chunk_size).filter_by(id=blob_id, published=True)
        self._size, self._chunk_size = self._fetch(sizes)
        self._offset = 0
        self._position, self._chunk = -1, memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = max(0, offset + (0, self._offset, self._size)[whence])
        return self._offset

    def readinto(self, buffer: Any) -> int:
        if self._offset >= self._size:
            return 0
        position, start = divmod(self._offset, self._chunk_size)
        if position != self._position:
            query = sa.select(Chunk.data).filter_by(blob_id=self._id, position=position)
            self._position, self._chunk = position, memoryview(self._fetch(query)[0])
        part = self._chunk[start : start + len(buffer)]
        buffer[: len(part)] = part
        self._offset += len(part)
        return len(part)

    def _fetch(self, query: sa.Executable) -> Any:
        with self._database.read() as session:
            row = session.execute(query).first()
        if row is None:
            raise not_found("the data set or model was deleted while it was being read")
        return row
