"""Bags in JSON: a matrix each, or an object with `instances`, which may be sparse."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, TypeAlias

import msgspec
import numpy as np
import simdjson
from scipy import sparse

from core.data.arrays import Floats, Matrix, allocate
from core.data.bags import Bags
from core.data.checks import bag_name
from core.errors import MAX_PROBLEMS, InputError, LimitError
from core.formats.json.numbers import (
    Json,
    decode_array,
    describe,
    fast_array,
    matrix_faults,
    number_fault,
    slow_value,
)
from core.formats.json.plain import PlainBag
from core.formats.options import Limits

_ABSENT = msgspec.Raw(b"null")


_Width: TypeAlias = tuple[str, int] | None


class WouldBeSlowError(Exception):
    """The bags need the slow decoder, and the caller has no time for it."""


class _Bag(msgspec.Struct, forbid_unknown_fields=True):
    instances: msgspec.Raw
    id: str | int | None = None
    label: str | int | float | bool | None = None
    group: str | int | float | None = None
    task: str | int | float | None = None
    coords: msgspec.Raw = _ABSENT


class _SparseRow(msgspec.Struct, forbid_unknown_fields=True):
    indices: list[int]
    values: list[float]


_BAG = msgspec.json.Decoder(_Bag)
_SPARSE_ROWS = msgspec.json.Decoder(list[_SparseRow | list[float]])


def decode_bags(
    raw_bags: Sequence[Json | PlainBag],
    *,
    n_features: int | None = None,
    feature_names: Sequence[str] | None = None,
    feature_space: str | None = None,
    limits: Limits,
    owner: str = "`n_features` says",
    fast_only: bool = False,
) -> Bags:
    """Decode one JSON value for each bag. `owner` tells, in errors, who asks for `n_features`.

    Sparse and unsound bags take far longer; if `fast_only`, one raises `WouldBeSlowError` instead.
    """
    if not raw_bags:
        raise InputError("bags: the list is empty", "empty_bag")
    if n_features is None and feature_names is not None:
        n_features, owner = len(feature_names), "`feature_names` has"
    if n_features is not None:
        _check_width(n_features, limits)
    parser = simdjson.Parser()
    entries: list[_Bag] = []
    parts: list[Matrix] = []
    errors: list[InputError] = []
    for index, raw in enumerate(raw_bags):
        try:
            part: Matrix
            if isinstance(raw, PlainBag):
                entry, part = _Bag(_ABSENT, raw.id, task=raw.task), raw.instances
            else:
                entry = _entry(raw, index)
                part = fast_array(entry.instances, parser)
            if part is None or part.ndim != 2 or not part.size:
                if fast_only:
                    raise WouldBeSlowError
                width = None if n_features is None else (owner, n_features)
                part = _declined(entry, bag_name(entry.id, index), part, width)
            if n_features is None:
                n_features, owner = part.shape[1], f"{bag_name(entry.id, index)} has"
            if part.shape[1] != n_features:
                cause = f"{part.shape[1]} features, but {owner} {n_features}"
                raise InputError(f"{bag_name(entry.id, index)}, instance 0: {cause}", "wrong_width")
            entries.append(entry)
            parts.append(part)
        except InputError as error:
            errors.append(error)
            if len(errors) == MAX_PROBLEMS:
                break
    if errors:
        problems = [problem for error in errors for problem in error.problems]
        raise InputError(problems[:MAX_PROBLEMS], errors[0].code)
    _check_width(parts[0].shape[1], limits)
    offsets = np.cumsum([0] + [part.shape[0] for part in parts])
    return Bags(
        _stack(parts, offsets[-1]),
        offsets,
        labels=_given([entry.label for entry in entries]),
        ids=_given([entry.id for entry in entries]),
        groups=_given([entry.group for entry in entries]),
        tasks=_given([entry.task for entry in entries]),
        coords=_coords(entries, parts),
        feature_names=feature_names,
        feature_space=feature_space,
    )


def _given(values: list[Any]) -> list[Any] | None:
    return None if values.count(None) == len(values) else values


def _check_width(width: int, limits: Limits) -> None:
    if width > limits.max_features:
        raise LimitError(f"the bags have {width} features; the limit is {limits.max_features}")


def _entry(raw: Json, index: int) -> _Bag:
    if bytes(memoryview(raw)[:1]) == b"[":
        return _Bag(raw if isinstance(raw, msgspec.Raw) else msgspec.Raw(bytes(raw)))
    try:
        return _BAG.decode(raw)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        value = slow_value(raw, f"bag {index}")
        if isinstance(value, list):
            return _Bag(msgspec.Raw(bytes(raw)))
        if not isinstance(value, dict):
            cause = f"expected a list of instances or an object, got {describe(value)}"
            raise InputError(f"bag {index}: {cause}") from None
        place = bag_name(value["id"] if isinstance(value.get("id"), str) else None, index)
        for field in ("id", "label", "group", "task"):
            if isinstance(value.get(field), dict | list):
                cause = f"expected a string, an integer or null, got {describe(value[field])}"
                raise InputError(f"{place}, {field}: {cause}") from None
        code = "unknown_field" if "unknown field" in str(error) else None
        raise InputError(f"{place}: {str(error).replace('$.', '')[:200]}", code) from None


def _declined(entry: _Bag, place: str, dense: Floats | None, width: _Width) -> Matrix:
    """Decode instances that are no dense matrix: they are sparse, or something is wrong."""
    if dense is not None and not dense.size:
        cause = "it is empty, but a bag needs at least one instance of at least one feature"
        raise InputError(f"{place}: {cause}", "empty_bag")
    try:
        rows = _SPARSE_ROWS.decode(entry.instances)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _diagnosis(entry, place, width, str(error)) from None
    if not any(isinstance(row, _SparseRow) for row in rows):
        raise _diagnosis(entry, place, width, "")
    if width is None:
        raise InputError(f"{place}: sparse instances need `n_features`, the width", "wrong_width")
    return _sparse_matrix(rows, place, width[1])


def _diagnosis(entry: _Bag, place: str, width: _Width, complaint: str) -> InputError:
    rows = slow_value(entry.instances, place)
    if isinstance(rows, list) and any(isinstance(row, dict) for row in rows):
        for index, row in enumerate(rows):
            values = row.get("values") if isinstance(row, dict) else row
            for cause in filter(None, map(number_fault, values if type(values) is list else [])):
                return InputError(f"{place}, instance {index}: {cause}", "invalid_number")
        cause = complaint.replace("`$", "`instances")[:200]
        return InputError(f"{place}: a sparse instance is unsound: {cause}", "invalid_indices")
    faults = list(islice(matrix_faults(rows, place, "instance", "feature", width), MAX_PROBLEMS))
    return InputError([problem for problem, _ in faults], faults[0][1])


def _sparse_matrix(rows: list[_SparseRow | list[float]], place: str, width: int) -> Matrix:
    indices: list[int] = []
    values: list[float] = []
    ends = [0]
    for index, row in enumerate(rows):
        if isinstance(row, list):
            if len(row) != width:
                cause = f"{len(row)} features, but the width is {width}"
                raise InputError(f"{place}, instance {index}: {cause}", "wrong_width")
            row = _SparseRow(list(range(width)), row)
        if cause := _sparse_fault(row, width):
            raise InputError(f"{place}, instance {index}: {cause}", "invalid_indices")
        indices += row.indices
        values += row.values
        ends.append(len(values))
    arrays = np.array(values, np.float64), np.array(indices, np.int32), np.array(ends, np.int32)
    return sparse.csr_array(arrays, shape=(len(rows), width))


def _sparse_fault(row: _SparseRow, width: int) -> str:
    if len(row.indices) != len(row.values):
        return f"{len(row.indices)} indices, but {len(row.values)} values"
    for index in (min(row.indices, default=0), max(row.indices, default=0)):
        if not 0 <= index < width:
            return f"sparse index {index}, but an index must be from 0 to {width - 1}"
    return ""


def _stack(parts: list[Matrix], n_rows: int) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts, out=allocate((int(n_rows), parts[0].shape[1]), np.float64))
    return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")


def _coords(entries: list[_Bag], parts: list[Matrix]) -> Floats | None:
    if all(entry.coords == _ABSENT for entry in entries):
        return None
    found: list[Floats] = []
    for index, (entry, part) in enumerate(zip(entries, parts, strict=True)):
        place = f"{bag_name(entry.id, index)}, coords"
        if entry.coords == _ABSENT:
            raise InputError(f"{place}: there are none, but other bags have them")
        found.append(coords := decode_array(entry.coords, place))
        if coords.ndim != 2 or coords.shape != (part.shape[0], found[0].shape[1]):
            cause = f"expected {part.shape[0]} rows, as wide in every bag, got shape {coords.shape}"
            raise InputError(f"{place}: {cause}")
    return np.concatenate(found)
