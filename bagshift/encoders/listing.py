"""The files of a folder or an archive, each with a way to open it."""

import gzip
import tarfile
import zipfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any, TypeAlias

from bagshift.errors import InputError
from bagshift.files import files_of, is_hidden, natural_order

Opener: TypeAlias = Callable[[], IO[bytes]]
Files: TypeAlias = dict[PurePath, Opener]

_TAR_ENDINGS = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


def opener(path: Path) -> Opener:
    return lambda: path.open("rb")


def listed(path: Path, stack: ExitStack, without: Sequence[Path] = ()) -> Files:
    """Return the files of a folder or an archive, or else the file itself."""
    if path.is_dir():
        found = (file for file in files_of(path) if not any(map(file.samefile, without)))
        return {file.relative_to(path): opener(file) for file in found}
    if not path.name.lower().endswith((".zip", *_TAR_ENDINGS)):
        unzipped: Any = partial(gzip.open, path)
        is_gzip = path.suffix.lower() == ".gz"
        return {PurePath(path.stem): unzipped} if is_gzip else {PurePath(path.name): opener(path)}
    try:
        entries = _entries(path, stack)
    except (zipfile.BadZipFile, tarfile.TarError, EOFError):
        raise InputError(f"the archive {path} is damaged", "corrupt_file") from None
    named = [(PurePosixPath(name.replace("\\", "/").lstrip("/")), one) for name, one in entries]
    named = [(name, one) for name, one in named if not is_hidden(name)]
    files: Files = dict(named)
    if len(files) < len(named):
        raise InputError(f"the archive {path} holds several files of one name")
    return files


def _entries(path: Path, stack: ExitStack) -> list[tuple[str, Opener]]:
    if path.suffix.lower() == ".zip":
        zipped = stack.enter_context(zipfile.ZipFile(path))
        infos = sorted(zipped.infolist(), key=lambda e: natural_order(PurePosixPath(e.filename)))
        return [(info.filename, partial(zipped.open, info)) for info in infos if not info.is_dir()]
    # A compressed tar can only be read quickly in its own order.
    tar: Any = stack.enter_context(tarfile.open(path))  # noqa: SIM115
    return [(member.name, partial(tar.extractfile, member)) for member in tar if member.isfile()]
