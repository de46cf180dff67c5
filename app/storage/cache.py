"""Local copies of large data sets' numbers, and of what fits have worked out from them.

A folder is named after the last blob of its instances. Blobs never change, and a data set grows
only at its end, so that name fixes every number. Labels have no part in it, which is why a round
of labelling finds the folder again. Anything here may vanish at any time.
"""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from app.settings import Settings
from app.storage.contents import Contents
from app.storage.database import Database
from app.storage.tables import Blob

_UNUSED_SECONDS = 7 * 86_400  # outlasts a weekend between two rounds of labelling


def folder_of(settings: Settings, contents: Contents) -> Path | None:
    """Return the folder for these instances, or None if there can be none."""
    last = contents.arrays["indptr" if contents.is_sparse else "X"][-1]
    with suppress(OSError):
        (root := _root(settings)).mkdir(mode=0o700, exist_ok=True)
        if root.lstat().st_uid == os.getuid():  # the scratch folder may be the system's
            (folder := root / last.blob_id).mkdir(exist_ok=True)
            os.utime(folder)
            return folder
    return None


def sweep(database: Database, settings: Settings) -> None:
    """Remove the folders of deleted data sets, and the longest unused of those that do not fit."""
    with suppress(OSError):  # another process is sweeping too
        if (root := _root(settings)).lstat().st_uid != os.getuid():
            return
        used_at = {folder: folder.stat().st_mtime for folder in root.iterdir()}
        named = Blob.id.in_([folder.name for folder in used_at])
        with database.read() as session:
            alive = set(session.scalars(sa.select(Blob.id).where(named, Blob.published)))
        room = settings.dataset_cache_bytes
        for folder in sorted(used_at, key=used_at.__getitem__, reverse=True):
            size = sum(file.stat().st_size for file in folder.rglob("*"))
            is_stale = time.time() - used_at[folder] > _UNUSED_SECONDS
            if is_stale or folder.name not in alive or size > room:
                shutil.rmtree(folder, ignore_errors=True)
            else:
                room -= size


def _root(settings: Settings) -> Path:
    return settings.scratch_root / f"bagshift-cache-{os.getuid()}"
