"""The database's room on the disk: giving it back, and keeping enough to be able to delete."""

import mmap
import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from app.errors import ServiceError
from app.faults import is_disk_full
from app.storage.database import Database
from app.storage.tables import IN_DATABASE, Blob

_T = TypeVar("_T")
_FREED_BYTES = 16 << 20  # given back to the disk in one short transaction
_RESERVE_BYTES = 4 << 20  # many times what a deletion writes before it frees anything
_REWRITTEN_BYTES = 256 << 20  # rewriting so much keeps others waiting for a second or two
_READERS_SECONDS = 30  # how long a purge waits for those who still read the old pages


def compact(database: Database) -> None:
    """Give SQLite's free pages back to the disk, and empty its log. It waits for nobody."""
    with closing(_connect(database, 0)) as own, suppress(sqlite3.OperationalError):
        _shrink(database, own, _FREED_BYTES // 16)
        _ask(own, "wal_checkpoint(PASSIVE)")  # the long part, during which others may write
        _ask(own, "wal_checkpoint(TRUNCATE)")


def after_deleting(database: Database, n_bytes: int) -> None:
    """Have PostgreSQL free deleted chunks. It returns only those at the end of a table to the
    disk, and reuses the others, unless the table is rewritten; that is done if it is quick.
    """
    if database.is_sqlite or n_bytes < _FREED_BYTES:
        return
    with database.read() as session:
        kept = session.scalar(sa.select(sa.func.sum(Blob.size)).filter_by(store_id=IN_DATABASE))
        session.execute(sa.text("SET lock_timeout = '1s'"))
        with suppress(sa.exc.OperationalError):  # a backup is reading it, or there is no room
            how = "FULL" if (kept or 0) < _REWRITTEN_BYTES else ""
            session.execute(sa.text(f"VACUUM {how} blob_chunks"))
        session.execute(sa.text("RESET lock_timeout"))


def purge(database: Database, traces: Collection[str]) -> None:
    """Leave nothing of deleted rows in SQLite's file or log. `traces` are texts that they held.

    This opens the file itself, which drops the process's locks on it: so it is for a helper.
    """
    if not database.is_sqlite:
        return
    path = Path(str(database.url.database))
    database.engine.dispose()
    with closing(_connect(database, 60)) as own:
        _shrink(database, own, 0)
        _empty_log(own)
        has_free_pages = _ask(own, "freelist_count")
    # Splitting a page can leave copies of rows in its unused part, which only a rewrite removes.
    if has_free_pages or path.stat().st_size < _REWRITTEN_BYTES or _holds(path, traces):
        with closing(_connect(database, 60)) as own:
            own.execute("VACUUM")
            _empty_log(own)


def keep_reserve(database: Database) -> None:
    """Hold a little of SQLite's disk, to give up when a deletion finds that disk full."""
    path = _reserve(database)
    with suppress(OSError):
        is_held = path.exists() and path.stat().st_size == _RESERVE_BYTES
        if not is_held and shutil.disk_usage(path.parent).free > 4 * _RESERVE_BYTES:
            path.write_bytes(os.urandom(_RESERVE_BYTES))  # some file systems store no zeros


def even_if_full(database: Database, deletion: Callable[[], _T]) -> _T:
    try:
        return deletion()
    except sa.exc.DBAPIError as error:
        if not (database.is_sqlite and is_disk_full(error)):
            raise
    _reserve(database).unlink(missing_ok=True)
    return deletion()


def _reserve(database: Database) -> Path:
    return Path(f"{database.url.database}-reserve")


def _connect(database: Database, patience: float) -> sqlite3.Connection:
    return sqlite3.connect(str(database.url.database), patience, isolation_level=None)


def _ask(own: sqlite3.Connection, pragma: str) -> Any:
    return own.execute(f"PRAGMA {pragma}").fetchone()[0]


def _shrink(database: Database, own: sqlite3.Connection, left_bytes: int) -> None:
    page = _ask(own, "page_size")
    while _ask(own, "auto_vacuum") and _ask(own, "freelist_count") > left_bytes // page:
        own.executescript(f"PRAGMA incremental_vacuum({_FREED_BYTES // page})")
        database.let_others_write()


def _empty_log(own: sqlite3.Connection) -> None:
    """Try briefly and often: while a checkpoint waits for readers, it holds up all writers."""
    deadline = time.monotonic() + _READERS_SECONDS
    _ask(own, "busy_timeout = 100")
    while _ask(own, "wal_checkpoint(TRUNCATE)"):
        if time.monotonic() > deadline:
            cause = "a long reader, such as a backup, keeps old pages in the database's log"
            raise ServiceError(503, "database_busy", f"{cause}: send this again when it has ended")
        time.sleep(0.1)


def _holds(path: Path, traces: Collection[str]) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(content.find(trace.encode()) >= 0 for trace in traces)
