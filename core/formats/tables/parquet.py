"""Parquet tables. A column of lists, such as an embedding, counts as one column for each item."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from more_itertools import chunked

from core.data.arrays import Array, allocate, row_steps
from core.errors import InputError, quote
from core.formats.context import Context, File
from core.formats.spool import size_of
from core.formats.tables.cells import cell_text
from core.formats.tables.grouping import Keys
from core.formats.tables.header import counts_up
from core.formats.tables.numbers import checked_numbers, parse_numbers
from core.formats.tables.table import Table

# Each open column holds a page and a dictionary in memory, so few are open at a time.
_OPEN_COLUMNS = 64
_BATCH_VALUES = 1 << 21  # 16 MiB of doubles at a time.
_SAMPLE_ROWS = 32  # The columns are typed, so few cells are needed to judge them.
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_VECTOR = pa.list_(pa.float64())


class ParquetTable(Table):
    def __init__(self, file: File, context: Context) -> None:
        self._context, self._size = context, size_of(file)
        self._file = pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)
        self._types = {field.name: _plain_type(field) for field in self._file.schema_arrow}
        self._n_rows = self._file.metadata.num_rows
        context.check("max_columns", len(self._types), "columns")
        if not self._n_rows or len(self._types) < len(self._file.schema_arrow):
            raise InputError("the table has no rows, or two columns of one name")
        self._items: list[tuple[str, int | None]] = []
        self._lengths: dict[str, int] = {}
        columns = [
            cells for block in chunked(self._types, _OPEN_COLUMNS) for cells in self._survey(block)
        ]
        names = [name.strip() if item is None else f"{name}[{item}]" for name, item in self._items]
        self.names = None if counts_up(names) else names
        self.width = len(names)
        vectors = [field.name for field in self._file.schema_arrow if _is_spark(field.type)]
        main = ["features"] if "features" in vectors else vectors
        self.vector = [column for column, item in enumerate(self._items) if item[0] in main]
        self.count_bags = lambda _, distinct: 0 if distinct else self._n_rows
        self.sample = [list(row) for row in zip(*columns, strict=True)]

    def place(self, row: int) -> str:
        return f"row {row + 1}"

    def read(
        self, keys: Sequence[int], blocks: Sequence[Sequence[int]] = ()
    ) -> tuple[list[Keys], list[Array]]:
        matrices = [self._matrix(columns) for columns in blocks]
        return [self._keys(column) for column in keys], matrices

    def _survey(self, fields: list[str]) -> Iterator[list[str]]:
        """Learn the columns that these fields make, and yield the first cells of each."""
        ignored = ",".join(self._context.options.ignore_columns).split(",")
        batch = next(self._batches(fields, size=_SAMPLE_ROWS))
        for name in fields:
            if not isinstance(self._types[name], _LISTS):
                self._items.append((name, None))
                yield _texts(batch[name])
                continue
            length = self._lengths[name] = pc.max(pc.list_value_length(batch[name])).as_py() or 0
            self._context.check("max_columns", len(self._items) + length, "columns")
            if _is_matrix(self._file.schema_arrow.field(name).type) and name not in ignored:
                cause = (
                    "each cell holds a matrix; save one row for each instance, as with `explode`"
                )
                raise InputError(f"column {quote(name)}: {cause}, or set `ignore_columns`")
            numeric = _is_numeric(self._types[name].value_type)
            for item in range(length):
                self._items.append((name, item))
                yield ["0.5" if numeric else "a list"] * len(batch[name])

    def _batches(
        self, fields: list[str], groups: list[int] | None = None, size: int = 0
    ) -> Iterator[Any]:
        size = size or max(1, _BATCH_VALUES // sum(self._lengths.get(name, 8) for name in fields))
        for batch in self._file.iter_batches(size, groups, fields, use_threads=False):
            yield pa.record_batch([self._plain(batch[name]) for name in fields], fields)

    def _plain(self, array: Any) -> Any:
        """Turn Arrow's tensors and Spark's vectors into lists."""
        if isinstance(array.type, pa.FixedShapeTensorType):
            return array.storage
        if not _is_spark(array.type):
            return array
        if not array.null_count and pc.all(pc.equal(array.field("type"), 1)).as_py():
            return array.field("values")
        return pa.array([self._dense(vector) for vector in array.to_pylist()], _VECTOR)

    def _dense(self, vector: dict[str, Any] | None) -> Any:
        if vector is None or vector["type"] == 1:
            return vector and vector["values"]
        self._context.check("max_columns", vector["size"], "columns")
        values = np.zeros(vector["size"])
        values[np.array(vector["indices"], np.uint32)] = vector["values"]
        return values

    def _keys(self, column: int) -> Keys:
        (name, item), keys = self._items[column], Keys()
        for batch in self._batches([name]):
            cells = batch[name] if item is None else pc.list_slice(batch[name], item, item + 1)
            values = cells.to_pylist()
            keys.extend(cell_text(v if item is None else next(iter(v or ()), None)) for v in values)
            self._context.check("max_bags", len(keys.distinct), f"values of {self.title(column)}")
        self._check_length(len(keys))
        return keys

    def _matrix(self, columns: Sequence[int]) -> Array:
        items = [self._items[column] for column in columns]
        picks = {name: [i for _, i in run] for name, run in groupby(items, lambda item: item[0])}
        types = (self._types[name] for name in picks)
        single = all(getattr(t, "value_type", t) in (pa.float16(), pa.float32()) for t in types)
        n_bytes = self._n_rows * len(columns) * (4 if single else 8)
        self._context.spend("parquet", n_bytes, self._size)
        matrix = allocate((self._n_rows, len(columns)), np.float32 if single else np.float64)
        top = 0
        for group in range(self._file.num_row_groups):
            left, row = 0, top
            for fields in chunked(picks, _OPEN_COLUMNS):
                row, right = top, left + sum(len(picks[name]) for name in fields)
                for batch in self._batches(fields, [group]):
                    parts = [self._values(batch[name], name, picks[name], row) for name in fields]
                    matrix[row : row + len(batch), left:right] = np.hstack(parts)
                    row += len(batch)
                self._check_length(row - top, self._file.metadata.row_group(group).num_rows)
                left = right
            top = row
        self._check_length(top)
        for step in row_steps(matrix):
            checked_numbers(
                matrix[step].ravel(), self.cell_namer(step.start, columns), self._context
            )
        return matrix

    def _values(self, array: Any, name: str, items: list[Any], top: int) -> Array:
        def place(row: int) -> str:
            return f"{self.place(top + row)}, column {quote(name)}"

        length = self._lengths.get(name, 1)
        if name in self._lengths:
            lengths = pc.list_value_length(array).fill_null(0).to_numpy()
            for row in np.flatnonzero(lengths != length)[:1].tolist():
                cause = f"{lengths[row]} values, but other rows have {length}"
                raise InputError(f"{place(row)}: {cause}", "ragged_rows")
            array = array.flatten()
        values: Array
        if _is_numeric(array.type):
            values = pc.cast(array, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        else:
            decimal = self._context.options.decimal or "."
            values = parse_numbers(
                _texts(array), decimal, lambda i: place(i // length), self._context
            )
        return values.reshape(-1, length)[:, items if len(items) < length else slice(None)]

    def _check_length(self, n_rows: int, declared: int | None = None) -> None:
        if n_rows != (self._n_rows if declared is None else declared):
            raise InputError("the file does not hold the rows that it declares", "corrupt_file")


def _plain_type(field: Any) -> Any:
    if isinstance(field.type, pa.FixedShapeTensorType):
        return field.type.storage_type
    return _VECTOR if _is_spark(field.type) else field.type


def _is_spark(kind: Any) -> bool:
    names = [field.name for field in kind] if pa.types.is_struct(kind) else []
    return names == ["type", "size", "indices", "values"]


def _is_matrix(kind: Any) -> bool:
    inner = getattr(kind, "value_type", None)
    is_nested = isinstance(inner, _LISTS) and _is_numeric(inner.value_type)
    return is_nested or sum(size > 1 for size in getattr(kind, "shape", ())) > 1


def _is_numeric(kind: Any) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(check(kind) for check in checks)


def _texts(array: Any) -> list[str]:
    return [cell_text(value) for value in array.to_pylist()]
