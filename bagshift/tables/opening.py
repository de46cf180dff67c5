"""The reader of each kind of table."""

from collections.abc import Callable

from bagshift.tables.context import Context, File
from bagshift.tables.delimited import open_delimited
from bagshift.tables.parquet import ParquetTable
from bagshift.tables.records import open_records
from bagshift.tables.table import Table
from bagshift.tables.workbook import open_workbook

TABLES: dict[str, Callable[[File, Context], Table]] = {
    "parquet": ParquetTable,
    **dict.fromkeys(("csv", "tsv"), open_delimited),
    **dict.fromkeys(("json", "jsonl"), open_records),
    **dict.fromkeys(("xlsx", "xls", "ods"), open_workbook),
}
