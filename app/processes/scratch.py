"""A folder for this process's temporary files, which goes even if the process is killed."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from app.settings import Settings

_PREFIX = "bagshift-process-"


@contextmanager
def scratch_folder(settings: Settings) -> Iterator[Path]:
    """Yield a new folder, locked while in use, after removing those that nobody holds."""
    root = settings.scratch_root
    with _locked(root, fcntl.LOCK_EX):
        for leftover in root.glob(f"{_PREFIX}*"):
            with suppress(OSError), _locked(leftover, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(leftover)
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=root))
        hold = os.open(folder, os.O_RDONLY)
        fcntl.flock(hold, fcntl.LOCK_EX)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(hold)


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)
