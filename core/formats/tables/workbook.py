"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator
from itertools import islice

from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from core.errors import InputError, quote, quote_some
from core.formats.context import Context, File
from core.formats.sniff import open_zip
from core.formats.spool import COPY_BYTES
from core.formats.tables.cells import cell_text
from core.formats.tables.columns import find_column
from core.formats.tables.header import frame
from core.formats.tables.table import Row, Table

_CELL_BYTES = 32  # What the workbook library holds for each cell, filled or not.
_REFERENCE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d{1,20})["']""")


def open_workbook(file: File, context: Context) -> Table:
    with open_zip(file, context) as archive:
        _check_size(archive, context)
    file.seek(0)
    sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), context)
    context.details["sheet"] = sheet.name
    decimal = context.options.decimal or "."

    def rows() -> Iterator[Row]:
        for number, row in enumerate(sheet.iter_rows(), 1):
            yield number, [_text(cell, decimal) for cell in row[-sheet.width :]]

    return frame(rows, context, unit="row")


def _check_size(archive: zipfile.ZipFile, context: Context) -> None:
    """A sheet is held as a full rectangle, so one far cell can take all memory."""
    members = archive.infolist()
    context.check("max_in_memory_bytes", sum(m.file_size for m in members), "bytes of the workbook")
    for member in members:
        height, width, tail = 0, 0, b""
        with archive.open(member) as stream:
            while chunk := stream.read(COPY_BYTES):
                found = _REFERENCE.findall(tail + chunk)
                height = max([height, *map(int, {digits for _, digits in found})])
                width = max([width, *map(_column_number, {letters for letters, _ in found})])
                tail = chunk[-64:]
        context.check("max_in_memory_bytes", height * width * _CELL_BYTES, "bytes of a sheet")


def _column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**place for place, code in enumerate(letters[:9].upper()[::-1]))


def _choose_sheet(book: CalamineWorkbook, context: Context) -> CalamineSheet:
    names = book.sheet_names
    if (wanted := context.options.sheet) is not None:
        if (index := find_column(wanted, names, len(names))) is None:
            cause = f"there is no {quote(wanted)}; the sheets are {quote_some(names)}"
            raise InputError(f"sheet: {cause}", "invalid_option")
        return book.get_sheet_by_index(index)
    shown = [
        entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible
    ]
    if len(shown) > 1:
        shown = [name for name in shown if _holds_table(book.get_sheet_by_name(name))] or shown[:1]
    if len(shown) > 1:
        cause = "each holds a table; choose one with `sheet`"
        raise InputError(f"sheets {quote_some(shown)}: {cause}", "ambiguous_file")
    sheet = book.get_sheet_by_name((shown or names)[0])
    if not sheet.height:
        raise InputError(f"sheet {quote(sheet.name)}: it is empty", "empty_file")
    return sheet


def _holds_table(sheet: CalamineSheet) -> bool:
    rows = islice(sheet.iter_rows(), 200) if sheet.height else ()
    return sum(sum(cell != "" for cell in row) > 1 for row in rows) > 1


def _text(cell: object, decimal: str) -> str:
    return cell_text(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)
