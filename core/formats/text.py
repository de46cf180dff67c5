"""The lines of a text file, whatever its encoding and line ends."""

import codecs
import io
from collections.abc import Iterator

from core.errors import InputError, LimitError, quote
from core.formats.context import Context, File
from core.formats.spool import COPY_BYTES

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


class _Borrowed(io.TextIOWrapper):
    """Text over a file that its owner closes."""

    def close(self) -> None:
        pass


def marked_encoding(head: bytes) -> str | None:
    """Return the encoding that a byte-order mark shows, or the zero bytes of UTF-16."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[:400:2].count(0), head[1:400:2].count(0)
    if max(even, odd) > len(head[:400]) * 0.3 and min(even, odd) * 10 < max(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def given_encoding(context: Context) -> str | None:
    if (name := context.options.encoding) is None:
        return None
    try:
        return codecs.lookup(io.TextIOWrapper(io.BytesIO(), name).encoding).name
    except (LookupError, ValueError):
        raise InputError(f"encoding: {quote(name)} is not known", "invalid_option") from None


def find_encoding(file: File, context: Context) -> str:
    """Tell a file's encoding, and note it in the details."""
    file.seek(0)
    encoding = marked_encoding(file.read(400)) or given_encoding(context)
    if encoding is None and not _is_utf8(file):
        encoding = "cp1252"
        context.warn(
            "the text is not UTF-8, so it was read as Windows-1252; `encoding` sets another"
        )
    context.details["encoding"] = encoding or "utf-8"
    return encoding or "utf-8"


def read_lines(file: File, encoding: str, longest: int) -> Iterator[str]:
    """Yield the lines from the start. Each ends in a line feed, but perhaps the last."""
    file.seek(0)
    text = _Borrowed(file, encoding)
    number = 0
    try:
        while line := text.readline(longest + 1):
            number += 1
            if len(line) > longest:
                raise LimitError(f"line {number}: it is over the limit of {longest:,} characters")
            # Files joined with `cat` keep their marks, and DOS ends a file with Ctrl-Z.
            yield line.lstrip("\ufeff").rstrip("\x1a")
    except UnicodeError:
        cause = f"after line {number}: the text is not {encoding}"
        raise InputError(f"{cause}; it is damaged, or needs `encoding`", "corrupt_file") from None


def _is_utf8(file: File) -> bool:
    file.seek(0)
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        while chunk := file.read(COPY_BYTES):
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True
