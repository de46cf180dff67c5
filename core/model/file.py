"""The exported model: an `.npz` of plain arrays, with a JSON header for all that is not one."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import IO, Any, get_type_hints

import numpy as np

from core.data.arrays import Array, Ints, as_real
from core.data.npy import read_npz
from core.errors import InputError, quote_some
from core.model.parts import PARTS

FORMAT_VERSION = 2
_ARRAYS = ("dictionary", "weights", "mean_weights", "intercept", "centre", "medians")
_TEXTS = ("classes", "feature_names", "feature_space")
_MAX_PADDING = 16  # ordinary names differ far less in length
ARGUMENTS = (*_ARRAYS, *_TEXTS, *PARTS, "metadata")


def write_arguments(
    model: Mapping[str, Any], classes: Sequence[object], file: str | PathLike[str] | IO[bytes]
) -> None:
    """Write the arguments that make a model. `classes` are its classes, also where it took none."""
    header = {name: model[name] for name in (*_TEXTS, "metadata")}
    arrays = {name: model[name] for name in _ARRAYS}
    if len(classes) == 2:
        arrays |= {name: model[name][0] for name in ("weights", "mean_weights")}
    # These copies are for people who open the file. Reading uses the header, which keeps types.
    for name, texts in (header | {"classes": classes}).items():
        if name in _TEXTS and texts is not None and _is_even(texts):
            arrays[name] = np.array(texts)
    for name in PARTS:
        if (part := model[name]) is not None:
            header[name] = {}
            for entry in dataclasses.fields(part):
                value = getattr(part, entry.name)
                if isinstance(value, np.ndarray):
                    arrays[f"{name}.{entry.name}"] = value
                else:
                    header[name][entry.name] = value.item() if hasattr(value, "item") else value
    arrays["header"] = np.array(json.dumps(header, allow_nan=False).encode())
    arrays["format_version"] = np.array(FORMAT_VERSION)
    present = {name: array for name, array in arrays.items() if array is not None}
    if isinstance(file, str | PathLike):
        with Path(file).open("wb") as stream:
            np.savez(stream, **present)
    else:
        np.savez(file, **present)


def _is_even(texts: str | Sequence[object]) -> bool:
    """Whether an array of these texts, each padded to the longest, is little larger than they."""
    lengths = [len(str(text)) for text in texts]
    return len(lengths) * max(lengths, default=0) <= _MAX_PADDING * sum(lengths)


def read_arguments(file: str | PathLike[str] | IO[bytes], max_bytes: int) -> dict[str, Any]:
    """Read an export, or an `.npz` that holds just the model's arrays under their names."""
    arrays = read_npz(file, max_bytes)
    version = arrays.pop("format_version", np.array(FORMAT_VERSION)).tolist()
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"the file has model format {version!r:.20}, but this release reads up to "
            f"{FORMAT_VERSION}: if a newer Bagshift exported it, upgrade this one",
            "newer_format",
        )
    known = {*ARGUMENTS, "header"} - {"metadata"}
    if unknown := [name for name in arrays if name.partition(".")[0] not in known]:
        raise InputError(f"not a model: it has the arrays {quote_some(unknown)}", "invalid_model")
    if "header" in arrays:
        header = json.loads(arrays["header"].item())
        json.dumps(header, allow_nan=False, ensure_ascii=False).encode()  # no NaN, no broken text
    else:
        header = {name: arrays[name].tolist() for name in _TEXTS if name in arrays}
    given: dict[str, Any] = {name: arrays.get(name) for name in _ARRAYS}
    given |= {name: header.get(name) for name in (*_TEXTS, "metadata")}
    given |= {name: _part(name, header[name], arrays) for name in PARTS if name in header}
    return given


def _part(name: str, scalars: Mapping[str, Any], arrays: Mapping[str, Array]) -> Any:
    values: dict[str, Any] = {}
    for field, kind in get_type_hints(PARTS[name]).items():
        key = f"{name}.{field}"
        if key in arrays and kind in (Ints, Array):
            values[field] = arrays[key]
        elif key in arrays:
            values[field] = as_real(arrays[key], key)
            if not np.isfinite(values[field]).all():
                raise ValueError(f"{key} is not finite")
        elif kind in (float, int, bool, str) and field in scalars:
            values[field] = kind(scalars[field])
        elif kind == tuple[str, ...] and field in scalars:
            values[field] = tuple(map(str, scalars[field]))
    return PARTS[name](**values)
