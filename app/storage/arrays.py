"""Arrays in blobs, as runs of raw values. An array may have runs in many blobs, and so can grow."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO

import msgspec
import numpy as np

from app.storage.blobs import CHUNK_BYTES, open_blob
from app.storage.database import Database
from core.data import SPILL_BYTES, Array

_HALF = np.dtype("<f2")
_BLOCK_VALUES = 1 << 16  # a block's temporaries stay in the CPU's cache


class Run(msgspec.Struct, frozen=True):
    """Values that lie one after another in a blob. The field names are stored."""

    blob_id: str
    start: int
    count: int
    dtype: str
    stored_as: str
    shift: int = 0
    """What to add on loading: row numbers move when their bags follow others."""


def write_array(stream: IO[bytes], blob_id: str, array: Array) -> list[Run]:
    """Write an array's values, as float16 up to the first block for which that would lose any."""
    values, dtype = array.reshape(-1), array.dtype.str
    start, n_halved = stream.tell(), 0
    while array.dtype.kind == "f" and n_halved < len(values):
        if (halves := _halved(values[n_halved : n_halved + _BLOCK_VALUES])) is None:
            break
        stream.write(halves.data)
        n_halved += len(halves)
    runs = [
        Run(blob_id, start, n_halved, dtype, _HALF.str),
        Run(blob_id, stream.tell(), len(values) - n_halved, dtype, dtype),
    ]
    stream.write(values[n_halved:].data)
    return [run for run in runs if run.count] or runs[1:]


def load_array(database: Database, runs: list[Run], copy: Path | None = None) -> Array:
    """Join runs into one flat array. A large one is mapped from a file, kept as `copy` if given."""
    dtype = np.result_type(*(np.int64 if run.shift else run.dtype for run in runs))
    blocks = (block.astype(dtype, copy=False) for run in runs for block in _blocks(database, run))
    if (size := sum(run.count for run in runs) * dtype.itemsize) < SPILL_BYTES:
        return np.concatenate([np.empty(0, dtype), *blocks])
    with suppress(OSError):
        if copy is not None and copy.stat().st_size == size:
            return np.asarray(np.memmap(copy, dtype, "r+"))
    with tempfile.NamedTemporaryFile() if copy else tempfile.TemporaryFile() as file:
        # Writing is several times faster than filling a mapping, which faults on every page.
        file.writelines(block.data for block in blocks)
        file.flush()
        if copy is not None:
            with suppress(OSError):
                copy.hardlink_to(file.name)
        return np.asarray(np.memmap(file, dtype, "r+"))


def cut(runs: list[Run], start: int, end: int) -> Iterator[Run]:
    """Yield the runs of the values from `start` to before `end`."""
    for run in runs:
        if (first := max(start, 0)) < (last := min(end, run.count)):
            skipped = first * np.dtype(run.stored_as).itemsize
            yield msgspec.structs.replace(run, start=run.start + skipped, count=last - first)
        start, end = start - run.count, end - run.count


def _blocks(database: Database, run: Run) -> Iterator[Array]:
    stream, stored = open_blob(database, run.blob_id), np.dtype(run.stored_as)
    stream.seek(run.start)
    step = _BLOCK_VALUES if stored == _HALF else CHUNK_BYTES // stored.itemsize
    for done in range(0, run.count, step):
        block = np.frombuffer(stream.read(stored.itemsize * min(step, run.count - done)), stored)
        if stored == _HALF:
            block = _half_values().take(block.view("<u2"), mode="wrap")
        yield block + np.int64(run.shift) if run.shift else block


@cache
def _half_values() -> Array:
    """The value of each float16's bits. Looking it up is far faster than NumPy's conversion."""
    return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


def _halved(values: Array) -> Array | None:
    """Return the float16 bits of `values`, or None unless they give the same values back."""
    # Scaling by the difference of the two exponents' biases lines the bits up with float16's.
    bits = (values.astype(np.float32, copy=False) * np.float32(2.0**-112)).view(np.uint32)
    halves = ((bits >> 16) & 0x8000 | (bits >> 13) & 0x7FFF).astype("<u2")
    return halves if np.array_equal(_half_values().take(halves, mode="wrap"), values) else None
