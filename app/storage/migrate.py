"""Bringing a database to this release's schema, with any number of processes starting at once."""

import fcntl
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from app.errors import StartupError
from app.storage.database import Database
from app.storage.stores import check_stores, choose_first_store
from app.storage.tables import Base, Chunk, Component

if TYPE_CHECKING:
    from alembic.config import Config

log = logging.getLogger("bagshift")

# A wheel carries the top-level folder inside `app`, where its common name meets no other.
_PACKAGED = Path(__file__).parents[1] / "migrations"
MIGRATIONS = _PACKAGED if _PACKAGED.exists() else Path(__file__).parents[2] / "migrations"
VERSION_TABLE = "alembic_version"
_MIGRATION_LOCK = 0x62616773_0002
_PAGE_BYTES = 16 << 10  # large values are written twice as fast as with 4 KiB, and no faster beyond
_NOT_ALLOWED = ("42501", "3F000")  # no right, or no schema that the user may create in
_STARTING = "FATAL:  the database system is"


def prepare_database(database: Database, wait_seconds: float) -> None:
    """Wait for the database and migrate it, and check its store. If all is up to date, that
    costs no imports.
    """
    deadline = time.monotonic() + wait_seconds
    while True:
        try:
            _migrate(database)
            return check_stores(database)
        except sa.exc.DBAPIError as error:
            cause = " ".join(str(error.orig).split())
            if getattr(error.orig, "sqlstate", None) in _NOT_ALLOWED:
                advice = "its user needs the right CREATE on the database and on its schema"
                raise StartupError(f"cannot set up the database: {cause}; {advice}") from None
            hopeless = database.is_sqlite or "FATAL:  " in str(error.orig).replace(_STARTING, "")
            if hopeless or time.monotonic() > deadline:
                raise StartupError(f"cannot use the database: {cause}") from None
            log.warning("waiting for the database: %s", cause)
            time.sleep(1)


def check_exists(database: Database) -> None:
    """For a command that looks after a database, and must neither make one nor migrate it."""
    if database.is_sqlite and not Path(str(database.url.database)).exists():
        raise StartupError(f"there is no database at {database.url.database}")
    if not _is_current(database):
        advice = "back it up as that release's manual says, then start this release on it once"
        raise StartupError(f"the database is empty, or that of an earlier release: {advice}")


def revisions() -> list[str]:
    """This release's revisions, oldest first. A migration's file name starts with its revision."""
    return sorted(path.name[:4] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


def alembic_config(connection: sa.Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def is_ours(name: str | None, kind: str, parents: object) -> bool:
    """Hide DBOS's tables from Alembic: in SQLite they stand beside ours."""
    return kind != "table" or name in Base.metadata.tables


def _migrate(database: Database) -> None:
    if _is_current(database):
        return
    from alembic import command
    from dbos import DBOS

    with _lock(database):
        if _is_current(database):
            return
        if database.is_sqlite:
            _set_up_file(database)
        with database.write() as session:
            is_new = not sa.inspect(session.connection()).has_table(Chunk.__tablename__)
            command.upgrade(alembic_config(session.connection()), "head")
            if is_new:
                choose_first_store(database, session)
        DBOS.migrate(database.url.render_as_string(hide_password=False))
        with database.write() as session:
            session.merge(Component(name="dbos", version=version("dbos")))
        log.info("migrated the database to revision %s", revisions()[-1])


def _set_up_file(database: Database) -> None:
    """Choose what SQLite keeps in the file itself. Only a new file takes the size of its pages."""
    with database.read() as session:
        for choice in (
            f"page_size = {_PAGE_BYTES}",
            "auto_vacuum = INCREMENTAL",
            "journal_mode = WAL",
        ):
            session.execute(sa.text(f"PRAGMA {choice}"))
        if not session.scalar(sa.text("PRAGMA auto_vacuum")):
            log.info("rewriting the database once, so that it can give space back to the disk")
            try:
                session.execute(sa.text("VACUUM"))
            except sa.exc.OperationalError as error:
                log.warning("the database will keep its free space: %s", error.orig)
    database.engine.dispose()  # the connections so far took the pages for smaller ones


def _is_current(database: Database) -> bool:
    with database.read() as session:
        tables = sa.inspect(session.connection())
        if not tables.has_table(VERSION_TABLE):
            return False
        found = session.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
        if found is not None and not tables.has_table(Chunk.__tablename__):
            raise StartupError(
                f"the database belongs to another application, whose {VERSION_TABLE} table holds "
                f"{found!r}: give Bagshift a database of its own"
            )
        if found is not None and found not in revisions():
            raise StartupError(
                f"the database has schema {found}, from a newer Bagshift than this one, which "
                f"knows up to {revisions()[-1]}: upgrade Bagshift, or restore an older backup"
            )
        if database.is_sqlite and session.scalar(sa.text("PRAGMA journal_mode")) != "wal":
            return False  # a file that was restored from a dump has lost what `_set_up_file` chose
        queue = sa.select(Component.version).filter_by(name="dbos")
        return found == revisions()[-1] and session.scalar(queue) == version("dbos")


@contextmanager
def _lock(database: Database) -> Iterator[None]:
    if database.is_sqlite:
        with Path(f"{database.url.database}.lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        return
    with database.read() as session:
        # A waiting query would hold a snapshot, and DBOS's CREATE INDEX CONCURRENTLY waits for
        # every snapshot to end. So the others poll.
        while not session.scalar(sa.select(sa.func.pg_try_advisory_lock(_MIGRATION_LOCK))):
            time.sleep(0.1)
        try:
            yield
        finally:
            session.execute(sa.select(sa.func.pg_advisory_unlock(_MIGRATION_LOCK)))
