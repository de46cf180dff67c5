"""Writing recorded predictions in batches, off the requests' path."""

import threading
from collections import deque

from app.faults import explain_fault, is_outage
from app.http import metrics
from app.storage import records
from app.storage.database import Database

_MAX_WAITING_BYTES = 64 << 20  # some 400,000 predictions, to ride out an outage


class Recorder:
    """`add` is for the event loop, and `flush` for any other thread."""

    def __init__(self, database: Database) -> None:
        self._database, self._writing = database, threading.Lock()
        self._waiting: deque[records.Batch] = deque()
        # Each is raised by one side only, so `add` needs no lock.
        self._bytes_in = self._bytes_out = 0

    def add(self, batches: list[records.Batch]) -> None:
        if self._bytes_in - self._bytes_out > _MAX_WAITING_BYTES:
            metrics.RECORDS_DROPPED.inc(sum(batch.n_rows for batch in batches))
            return
        for batch in batches:
            self._bytes_in += len(batch.text)
            self._waiting.append(batch)

    def flush(self) -> None:
        """Write what has been added so far. In an outage it goes on waiting."""
        with self._writing:
            left = len(self._waiting)
            while left:
                some, n_rows = [], 0
                while left and n_rows < records.BATCH_ROWS:
                    some.append(self._waiting.popleft())
                    left, n_rows = left - 1, n_rows + some[-1].n_rows
                try:
                    records.insert(self._database, some)
                except Exception as error:
                    if is_outage(explain_fault(error)):
                        self._waiting.extendleft(reversed(some))
                        return
                    metrics.RECORDS_DROPPED.inc(n_rows)
                self._bytes_out += sum(len(batch.text) for batch in some)
                if left:
                    self._database.let_others_write()
