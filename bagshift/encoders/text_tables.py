"""Reading a table that has a column of text, and telling which column that is."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from typing import IO, Any

from bagshift.errors import InputError, some

LOCAL_OPTIONS = ("text_column", "delimiter", "encoding", "header", "skip_rows", "sheet", "format")
"""The options that are spent on reading such a table."""

_HEAD_BYTES = 1 << 20
_SAMPLE_ROWS = 200
_TITLE_ROWS = 12  # a header lies within so many
_TEXT_NAMES = re.compile(
    r"(review|full)?(text|body|content)|review|document|sentence|message|comment"
)


@dataclass
class Table:
    names: list[str]
    rows: list[list[str]]

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def find(self, wanted: object, option: str) -> int:
        for names, name in ((self.names, wanted), (list(map(fold, self.names)), fold(str(wanted)))):
            if name in names:
                return names.index(str(name))
        if str(wanted).isdecimal() and 1 <= int(str(wanted)) <= len(self.names):
            return int(str(wanted)) - 1
        cause = f"there is no column {wanted!r}; the columns are {some(self.names, 30)}"
        raise InputError(f"`{option}`: {cause}", "unknown_column")

    def named(self, pattern: re.Pattern[str]) -> list[int]:
        return [place for place, name in enumerate(self.names) if pattern.fullmatch(fold(name))]

    def prose(self) -> list[int]:
        """Return the columns whose cells have some three words, and mostly differ."""
        sample = Table(self.names, self.rows[:_SAMPLE_ROWS])
        return [place for place in range(len(self.names)) if is_prose(sample.cells(place))]

    def text_columns(self) -> list[int]:
        named = [c for c in self.named(_TEXT_NAMES) if any(map(_has_letter, self.cells(c)))]
        return [c for c in self.prose() if c in named] or self.prose() or named


def read_table(
    file: IO[bytes], name: str, options: Mapping[str, Any], *, head: bool = False
) -> Table:
    """Read a table as text; with `head`, only its first rows."""
    try:
        rows: Iterator[list[str]] = (
            row for row in _rows(file, options, head) if any(map(str.strip, row))
        )
        if not (top := list(islice(rows, _TITLE_ROWS))):
            return Table([], [])
        rows = chain(top[_header_place(top, options) :], rows)
        first = next(rows)
        if options.get("header") is False:
            rows, first = chain([first], rows), [str(n) for n in range(1, len(first) + 1)]
        table = Table(first, list(islice(rows, _SAMPLE_ROWS if head else None)))
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{name}: it is not all {error.encoding}; set `encoding`") from None
    except Exception as error:  # each parser has errors of its own
        raise InputError(
            f"{name}: it cannot be read as a table ({error})", "corrupt_file"
        ) from None
    if head:
        return Table(first, [row for row in table.rows if len(row) == len(first)])
    for number, row in enumerate(table.rows, 1):
        if len(row) != len(first):
            cause = f"{len(row)} cells, but there are {len(first)} columns; is the text quoted?"
            raise InputError(f"{name}, row {number}: {cause}", "corrupt_file")
    return table


def from_arrow(schema: Any, batches: Any) -> Iterator[list[str]]:
    """Yield the header and the rows of an Arrow table."""
    yield list(schema.names)
    for batch in batches:
        columns = (map(_text, column.to_pylist()) for column in batch.columns)
        yield from map(list, zip(*columns, strict=True))


def encoding_of(head: bytes) -> str:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in head:
        raise ValueError("it is not text")
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head, final=len(head) < _HEAD_BYTES)
    except UnicodeDecodeError:
        # A few accents among Latin letters say too little to tell; Western Europe's is commonest.
        if not re.search(rb"[\x80-\xff]{3}|[\x81\x8d\x8f\x90\x9d]", head):
            return "cp1252"
        from charset_normalizer import from_bytes

        if (best := from_bytes(head).best()) is None:
            raise ValueError("its encoding cannot be told; set `encoding`") from None
        return best.encoding
    return "utf-8-sig"


def _header_place(top: list[list[str]], options: Mapping[str, Any]) -> int:
    """Below a title, the header is the row that names the text and has no prose itself."""
    wanted = fold(str(options.get("text_column", "")))
    for place, row in enumerate(top if options.keys().isdisjoint({"header", "skip_rows"}) else ()):
        names = list(filter(None, map(fold, row)))
        if any(name == wanted or _TEXT_NAMES.fullmatch(name) for name in names):
            return 0 if any(is_prose([cell]) for cell in row) else place
    return 0


def _rows(file: IO[bytes], options: Mapping[str, Any], is_peek: bool) -> Iterator[list[str]]:
    head, n_skipped = file.read(_HEAD_BYTES), options.get("skip_rows", 0)
    file.seek(0)
    if head.startswith(b"PAR1"):
        from pyarrow import parquet

        found = parquet.ParquetFile(file)
        return from_arrow(found.schema_arrow, found.iter_batches(_SAMPLE_ROWS))
    if head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        return iter(_sheet(file, str(options.get("sheet", 1)))[n_skipped:])
    text = io.TextIOWrapper(file, options.get("encoding") or encoding_of(head), newline="")
    lines = islice(text, n_skipped, None)
    top = list(islice(dropwhile(str.isspace, lines), _TITLE_ROWS)) or [""]
    first = top[_header_place([re.split(r"[,\t;|]", line) for line in top], options)]
    if top[0].lstrip().startswith("{"):
        records = [
            json.loads(line) for line in chain(top, () if is_peek else lines) if line.strip()
        ]
        names = list(dict.fromkeys(chain.from_iterable(records)))
        return chain([names], ([_text(record.get(n)) for n in names] for record in records))
    mark = options.get("delimiter") or max(",\t;|", key=first.count)
    mark = {"tab": "\t", "space": " "}.get(mark, mark)
    csv.field_size_limit(2**31 - 1)
    if is_peek:
        return csv.reader(chain(top, lines), delimiter=mark)
    every = [*top, *lines]
    try:
        return iter(list(csv.reader(every, delimiter=mark, strict=True)))
    except csv.Error:
        if mark != "\t":
            raise
    # Tab-separated text is often written unquoted, and then a quotation mark is only that.
    return csv.reader(every, delimiter=mark, quoting=csv.QUOTE_NONE)


def _sheet(file: IO[bytes], name: str) -> list[list[str]]:
    """A merged cell gives its value to all its rows."""
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(file)
    sheet = book.get_sheet_by_name(
        name if name in book.sheet_names else book.sheet_names[int(name) - 1]
    )
    rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _text(value: object) -> str:
    if isinstance(value, float) and (value != value or value.is_integer()):
        return "" if value != value else f"{value:.0f}"
    return "" if value is None else str(value)


def is_prose(cells: list[str]) -> bool:
    filled = list(filter(str.strip, cells))
    # Chinese and Japanese have no spaces between words.
    n_words = sum(
        len(re.findall(r"[^\W\d_]\W? +[^\W\d_]|[\u3040-\u9fff]{2}", c)) + 1 for c in filled
    )
    return n_words >= 3 * len(filled) > 0 and 2 * len(set(filled)) > len(filled)


def _has_letter(cell: str) -> bool:
    return bool(re.search(r"[^\W\d_]{2}", cell))


def fold(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
