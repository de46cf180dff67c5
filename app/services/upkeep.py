"""The database's housekeeping, which every API process and worker takes part in."""

import threading
from collections.abc import Callable

from app.faults import explain_fault
from app.settings import Settings
from app.storage import blobs, cache, records
from app.storage.database import Database

UPKEEP_SECONDS = 2.0  # with nothing to do, a round is a few small queries


def tidy(database: Database, settings: Settings) -> None:
    blobs.sweep(database)
    cache.sweep(database, settings)
    records.expire(database, settings.record_retention_days)
    if database.is_sqlite and not blobs.is_staging(database):
        database.compact()


def repeat(chore: Callable[[], object], seconds: float, stopping: threading.Event) -> None:
    """Do a chore in a thread of its own, again and again. A failure is logged, and ends nothing."""

    def run() -> None:
        while not stopping.wait(seconds):
            try:
                chore()
            except Exception as error:
                explain_fault(error)

    threading.Thread(target=run, daemon=True).start()
