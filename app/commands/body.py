"""A file or a folder as a request's body, streamed and of a known length."""

import dataclasses
import secrets
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from core.formats import ARRAY_SUFFIXES, files_of, is_hidden, is_readable, suffix_of

Piece: TypeAlias = bytes | tuple[Path, int]
"""Bytes, or a file with its size."""

_CHUNK_BYTES = 1 << 20


@dataclasses.dataclass(frozen=True)
class Data:
    """The bags of a command: a path with how to read it, or a stored data set."""

    path: Path | None
    dataset: str | None
    labels: Path | None
    options: dict[str, Any]


class Body:
    """A folder goes as a tar, made on the way. With a table of labels, the body is a form.

    With `named`, the array of one bag goes as a tar too, so that its name is the bag's id.
    """

    def __init__(self, path: Path, labels: Path | None = None, *, named: bool = False) -> None:
        if path.is_dir():
            paths = [found for found in files_of(path) if not (labels and found.samefile(labels))]
            self._pieces = list(_tar(path, paths))
        elif named and suffix_of(path) in ARRAY_SUFFIXES and not is_hidden(Path(path.name)):
            self._pieces = list(_tar(path.parent, [path]))
        else:
            self._pieces = [_file(path)]
        content_type = "application/octet-stream"
        if labels is not None:
            boundary = secrets.token_hex(16)
            content_type = f"multipart/form-data; boundary={boundary}"
            self._pieces = [
                *_field("labels", [_file(labels)], boundary),
                *_field("file", self._pieces, boundary),
                f"--{boundary}--\r\n".encode(),
            ]
        self.size = sum(map(_size, self._pieces))
        self.headers = {"content-type": content_type, "content-length": str(self.size)}

    def __iter__(self) -> Iterator[bytes]:
        for piece in self._pieces:
            yield from (piece,) if isinstance(piece, bytes) else _chunks(*piece)


def _file(path: Path) -> Piece:
    """A pipe has no size until it has been read."""
    return (path, path.stat().st_size) if path.is_file() else path.read_bytes()


def _size(piece: Piece) -> int:
    return len(piece) if isinstance(piece, bytes) else piece[1]


def _chunks(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        while size:
            if not (chunk := file.read(min(size, _CHUNK_BYTES))):
                raise OSError(f"{path} shrank while it was being sent")
            size -= len(chunk)
            yield chunk


def _field(name: str, pieces: list[Piece], boundary: str) -> list[Piece]:
    disposition = f'Content-Disposition: form-data; name="{name}"; filename="{name}"'
    return [f"--{boundary}\r\n{disposition}\r\n\r\n".encode(), *pieces, b"\r\n"]


def _tar(folder: Path, paths: list[Path]) -> Iterator[Piece]:
    """Files that cannot be bags, such as the slides themselves, go by name alone."""
    if not paths:
        raise OSError(f"the folder {folder} has no files of bags")
    for path in paths:
        name = path.relative_to(folder)
        entry = tarfile.TarInfo(name.as_posix())
        entry.size = path.stat().st_size if is_readable(name) else 0
        yield entry.tobuf(tarfile.PAX_FORMAT, "utf-8")
        if entry.size:
            yield from ((path, entry.size), bytes(-entry.size % tarfile.BLOCKSIZE))
    yield bytes(2 * tarfile.BLOCKSIZE)
