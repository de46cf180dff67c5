"""Counts that add up over the processes of one server.

Each process counts in memory, and leaves a copy in a shared folder for the others to read.
prometheus_client would map such files, and a write to a mapped file on a full disk is fatal.
"""

import os
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

SAVE_SECONDS = 0.1

Key: TypeAlias = tuple[Any, ...]


class Tally:
    def __init__(self) -> None:
        self.counts: defaultdict[Key, float] = defaultdict(float)
        folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
        self._file = Path(folder, f"{os.urandom(8).hex()}.json") if folder else None
        self._saved: dict[Key, float] | None = None

    def save(self) -> None:
        if self._file is not None and (counts := dict(self.counts)) != self._saved:
            with suppress(OSError):
                draft = self._file.with_suffix(".draft")
                draft.write_bytes(msgspec.json.encode(list(counts.items())))
                draft.replace(self._file)
                self._saved = counts

    def total(self) -> dict[Key, float]:
        """Add the counts of the other processes, living or dead, to this one's."""
        others = set(self._file.parent.glob("*.json")) - {self._file} if self._file else set()
        if others:
            time.sleep(3 * SAVE_SECONDS)  # they have then saved all that they had answered
        total = self.counts.copy()
        for file in others:
            with suppress(OSError, msgspec.DecodeError):
                for key, count in msgspec.json.decode(file.read_bytes()):
                    total[tuple(key)] += count
        return total
