"""The three kinds of store. Each keeps files that never change, under their blobs' ids."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Protocol, TypeAlias

from app.errors import ServiceError
from app.storage import chunks
from app.storage.database import Database

Pieces: TypeAlias = Iterable[bytes | memoryview]

MARK = "bagshift-store"
"""The file that holds the store's id."""
_ONE_REQUEST_BYTES = 256 << 20  # it is held in memory; unlike parts, it leaves nothing if killed


class Backend(Protocol):
    def put(self, name: str, pieces: Pieces) -> None:
        """Store a file. Once this returns, it survives a power cut."""

    def get(self, name: str) -> Iterator[bytes]:
        """Yield a file's bytes, or raise `FileNotFoundError`."""

    def delete(self, name: str) -> None:
        """Remove a file, whole or half written, if it is there."""


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def put(self, name: str, pieces: Pieces) -> None:
        if name == MARK:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            sync(self.path.parent)
        self._check(name)
        with (self.path / name).open("wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        sync(self.path)

    def get(self, name: str) -> Iterator[bytes]:
        self._check(name)
        with (self.path / name).open("rb") as file:
            yield from iter(partial(file.read, chunks.CHUNK_BYTES), b"")

    def delete(self, name: str) -> None:
        self._check(name)
        (self.path / name).unlink(missing_ok=True)

    def _check(self, name: str) -> None:
        """A volume that is not mounted leaves an empty folder."""
        if name != MARK and not (self.path / MARK).exists():
            raise _unavailable(f"{self.path} has no file '{MARK}'")


class Bucket:
    """S3, or a server that speaks its protocol. The usual AWS_ variables say where and as whom."""

    def __init__(self, url: str) -> None:
        from obstore.store import S3Store

        endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
        with _reaching():
            self._store = S3Store.from_url(
                url,
                client_options={"allow_http": endpoint.startswith("http://"), "timeout": "600s"},
                retry_config={"max_retries": 5, "retry_timeout": timedelta(seconds=30)},
            )

    def put(self, name: str, pieces: Pieces) -> None:
        with tempfile.TemporaryFile() as file:
            file.writelines(pieces)
            in_parts = file.tell() > _ONE_REQUEST_BYTES
            file.seek(0)
            with _reaching():
                self._store.put(name, file, use_multipart=in_parts)

    def get(self, name: str) -> Iterator[bytes]:
        with _reaching():
            yield from map(bytes, self._store.get(name).stream(chunks.CHUNK_BYTES))

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), _reaching():
            self._store.delete(name)


class InDatabase:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, name: str, pieces: Pieces) -> None:
        writer = chunks.Writer(self._database, name)
        writer.writelines(pieces)
        writer.store_pending()

    def get(self, name: str) -> Iterator[bytes]:
        try:
            reader = chunks.Reader(self._database, name)
            yield from iter(partial(reader.read, chunks.CHUNK_BYTES), b"")
        except ServiceError:
            raise FileNotFoundError(name) from None

    def delete(self, name: str) -> None:
        chunks.delete(self._database, name)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _reaching() -> Iterator[None]:
    from obstore.exceptions import BaseError

    try:
        yield
    except BaseError as error:
        raise _unavailable(str(error).partition("\n")[0]) from None


def _unavailable(cause: str) -> ServiceError:
    return ServiceError(503, "store_unavailable", f"the store is unavailable: {cause}")
