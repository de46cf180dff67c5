"""The lines of a text file, whatever its encoding and line ends."""

import codecs
import io
from collections.abc import Callable, Iterator
from functools import partial

from charset_normalizer import from_bytes

from core.errors import InputError, LimitError, quote
from core.formats.context import Context, File

_NARROW, _WIDE = ["utf_8", "cp1252"], ["utf_32", "utf_16", "utf_16_le", "utf_16_be"]
_SAMPLE_BYTES = 1 << 16  # The library needs its input in memory, and looks at little of it.


class _Borrowed(io.TextIOWrapper):
    """Text over a file that its owner closes."""

    def close(self) -> None:
        pass


def find_encoding(file: File, context: Context) -> str:
    """Tell a file's encoding. The option yields where the bytes themselves leave no doubt."""
    sample = _sample(file)
    allowed = _WIDE * (b"\0" in sample) + _NARROW
    fits = from_bytes(sample, threshold=100, cp_isolation=allowed, preemptive_behaviour=False)
    # Nearly any bytes are Windows-1252, so it ranks last.
    best = min(fits, key=lambda fit: fit.encoding == "cp1252", default=None)
    name = best.encoding if best else "cp1252"
    name = name if name in _WIDE or (best and best.bom) else context.options.encoding or name
    try:
        return codecs.lookup(io.TextIOWrapper(io.BytesIO(), name).encoding).name
    except (LookupError, ValueError):
        raise InputError(f"encoding: {quote(name)} is not known", "invalid_option") from None


def open_lines(file: File, context: Context, longest: int = 0) -> Callable[[], Iterator[str]]:
    """Return a function that yields the lines from the start, each with its line feed."""
    encoding = context.details["encoding"] = find_encoding(file, context)
    if encoding == "cp1252" and not context.options.encoding:
        cause = "the text is not UTF-8, so it was read as Windows-1252"
        context.warn(f"{cause}; `encoding` sets another")
    return partial(_lines, file, encoding, longest or context.limits.max_in_memory_bytes)


def _lines(file: File, encoding: str, longest: int) -> Iterator[str]:
    file.seek(0)
    text, number = _Borrowed(file, encoding), 0
    try:
        for number, line in enumerate(iter(partial(text.readline, longest + 1), ""), 1):
            if len(line) > longest:
                raise LimitError(f"line {number}: it is over the limit of {longest:,} characters")
            # Files joined with `cat` keep their marks, and DOS ends a file with Ctrl-Z.
            yield line.lstrip("\ufeff").rstrip("\x1a")
    except UnicodeError:
        cause = f"after line {number}: the text is not {encoding}"
        raise InputError(f"{cause}; it is damaged, or needs `encoding`", "corrupt_file") from None


def _sample(file: File) -> bytes:
    """Return the part of a file that has its first accent, up to the end of a character."""
    file.seek(0)
    head = sample = file.read(_SAMPLE_BYTES)
    while sample and sample.isascii():
        sample = file.read(_SAMPLE_BYTES)
    while not sample[-2:].isascii() and len(sample) < 4 * _SAMPLE_BYTES and (more := file.read(4)):
        sample += more
    return sample or head
