"""Handing a large object to many children, at the cost of writing it once.

Its arrays go to a file that each child maps, so only the pages in use are ever read. The rest
crosses the pipe, as every message between our own processes does.
"""

import mmap
import pickle
import uuid
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_ALIGNMENT = 64  # BLAS wants its arrays on a cache line


@dataclass(frozen=True)
class _Shared:
    frame: bytes
    path: Path
    spans: list[slice]

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self.frame, self.path, self.spans)


def share(value: object, folder: Path) -> object:
    """Return a stand-in that arrives in a child as `value`. Keep it until the child has ended."""
    buffers: list[pickle.PickleBuffer] = []
    frame = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    shared = _Shared(frame, folder / f"shared-{uuid.uuid4().hex}", [])
    weakref.finalize(shared, shared.path.unlink, missing_ok=True)
    with shared.path.open("wb") as file:
        for buffer in buffers:
            start = file.tell()
            shared.spans.append(slice(start, start + file.write(buffer.raw())))
            file.write(bytes(_ALIGNMENT - file.tell() % _ALIGNMENT))
    return shared


def _arrive(frame: bytes, path: Path, spans: list[slice]) -> Any:
    with path.open("rb") as file:
        view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    return pickle.loads(frame, buffers=[view[span] for span in spans])
