"""A set of bags without its numbers: the per-bag fields, and where in the blobs the numbers lie.

Blobs never change, so a copy of this is a snapshot of a data set, and a label changes without
touching a feature.
"""

from itertools import accumulate
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from scipy import sparse

from app.storage.arrays import Run, cut
from core.data import BAG_FIELDS, Bags


class Contents(msgspec.Struct):
    """The field names are stored, as MessagePack."""

    sizes: list[int]
    n_features: int
    feature_names: list[str] | None
    feature_space: str | None
    fields: dict[str, list[Any] | None]
    """By the plural names of `BAG_FIELDS`."""
    arrays: dict[str, list[Run]]
    """`X`, or CSR's `data`, `indices` and `indptr`; and any `coords` and `imputed.…`."""

    @classmethod
    def decode(cls, stored: bytes) -> "Contents":
        return msgspec.msgpack.decode(stored, type=cls)

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @property
    def blob_ids(self) -> set[str]:
        return {run.blob_id for runs in self.arrays.values() for run in runs}

    @property
    def is_sparse(self) -> bool:
        return "X" not in self.arrays

    def count(self, array: str) -> int:
        return sum(run.count for run in self.arrays.get(array, ()))

    def column(self, plural: str) -> list[Any]:
        """Return a field's value for each bag, even if no bag has one."""
        return self.fields.get(plural) or [None] * len(self.sizes)

    def outline(self) -> Bags:
        """Return the bags with one row of zeros each: enough to check all but their numbers."""
        return Bags(
            sparse.csr_array((len(self.sizes), self.n_features), dtype=np.float32),
            feature_names=self.feature_names,
            feature_space=self.feature_space,
            **self.fields,
        )


def contents_of(bags: Bags, arrays: dict[str, list[Run]]) -> Contents:
    found = {field.plural: getattr(bags, field.plural) for field in BAG_FIELDS}
    fields = {name: values and list(values) for name, values in found.items()}
    names = list(bags.feature_names or ()) or None
    return Contents(bags.sizes.tolist(), bags.n_features, names, bags.feature_space, fields, arrays)


def joined(first: Contents, more: Contents) -> Contents:
    """Put `more` after `first`. Both must have the same columns, and be both dense or sparse."""
    arrays = dict(first.arrays)
    for name, runs in more.arrays.items():
        if name == "indptr":  # its leading zero would repeat the end of the row before
            (run,) = runs
            start = run.start + np.dtype(run.stored_as).itemsize
            runs = [replace(run, start=start, count=run.count - 1, shift=first.count("data"))]
        elif name == "imputed.rows":
            runs = [replace(run, shift=sum(first.sizes)) for run in runs]
        elif name == "imputed.medians" and name in arrays:
            continue
        arrays[name] = [*arrays.get(name, ()), *runs]
    fields: dict[str, list[Any] | None] = {
        name: first.column(name) + more.column(name)
        for name in (field.plural for field in BAG_FIELDS)
        if first.fields.get(name) or more.fields.get(name)
    }
    return replace(first, sizes=first.sizes + more.sizes, fields=fields, arrays=arrays)


def picked(contents: Contents, indices: list[int]) -> Contents:
    """Return the contents of some bags, whose arrays must all have a row for each instance."""
    ends = list(accumulate(contents.sizes, initial=0))
    arrays = {}
    for name, runs in contents.arrays.items():
        width = contents.count(name) // ends[-1]
        spans = ((width * ends[index], width * ends[index + 1]) for index in indices)
        arrays[name] = [run for span in spans for run in cut(runs, *span)]
    fields = {name: old and [old[i] for i in indices] for name, old in contents.fields.items()}
    sizes = [contents.sizes[index] for index in indices]
    return replace(contents, sizes=sizes, fields=fields, arrays=arrays)
