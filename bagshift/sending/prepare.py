"""Choosing how the bags of a call travel."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bagshift.display.reporter import Reporter
from bagshift.encoders.run import Encoded, encoded, is_raw
from bagshift.errors import InputError
from bagshift.frames import is_frame
from bagshift.options import EncoderOptions, FileOptions, refuse_any, taken
from bagshift.replies import Dataset, Reply
from bagshift.sending import native, scoring, small, tables
from bagshift.sending.body import Body, Piece, of_path
from bagshift.sending.matrices import (
    FIELDS,
    PER_BAG,
    Matrices,
    from_list,
    from_memory,
    per_bag,
    stacked,
)

_COLUMNS = {"ids": "bag", "labels": "label", "groups": "group", "tasks": "task"}


@dataclass
class Upload:
    """A body with the options for reading it, or else a stored data set."""

    body: Body | None
    query: dict[str, Any] = field(default_factory=dict)
    dataset: str | None = None
    encoded: Encoded | None = None
    matrices: Matrices | None = None
    """The bags, if the body holds them and nothing else."""

    def prefer_json(self) -> None:
        if self.matrices and (request := small.as_request(self.matrices)):
            self.body = Body([request])


def stored_id(bags: object) -> str | None:
    """Return the id, if these bags are a stored data set."""
    if isinstance(bags, Dataset) or (isinstance(bags, Reply) and "n_bags" in bags):
        if "id" not in bags:
            raise InputError("this is a preview, which was not stored: use `upload`")
        return str(bags["id"])
    is_id = isinstance(bags, str) and re.fullmatch(r"ds_\w+", bags) and not Path(bags).exists()
    return str(bags) if is_id else None


@contextmanager
def prepared(
    bags: Any,
    options: Mapping[str, Any],
    space: str | None,
    reporter: Reporter,
    *,
    named: bool,
    labelled: bool,
) -> Iterator[Upload]:
    """Make the request for some bags. `space` is the feature space that they are meant for.

    `named` says that the call needs the bags' ids, and `labelled` that it uses their labels.
    """
    options = dict(options)
    function = options.pop("external_scores") if callable(options.get("external_scores")) else None
    if dataset := stored_id(bags):
        if function:
            raise InputError(scoring.NEEDS_MATRICES)
        refuse_any(options, "a stored data set has been read already; change it with `label`")
        yield Upload(None, dataset=dataset)
        return
    if tables.is_path(bags):
        (bags := Path(bags)).stat()
    elif not (is_frame(bags) or hasattr(bags, "__len__")) and hasattr(bags, "__iter__"):
        bags = list(bags)
    if is_raw(bags, options, space):
        with ExitStack() as stack:
            found = stack.enter_context(encoded(bags, options, space, reporter, labelled))
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="bagshift-")))
            staged, sent = stage(found, options, folder, function, reporter)
            body = Body(of_path(staged), list(map(tables.as_piece, sent)))
            yield Upload(body, options, encoded=found)
        return
    refuse_any(taken(options, EncoderOptions.__optional_keys__), "this goes with raw files only")
    if isinstance(bags, Path) and not (function and bags.suffix.lower() == ".npz"):
        yield _of_path(bags, options, function, reporter, named)
    elif is_frame(bags):
        if function:
            raise InputError(scoring.NEEDS_MATRICES)
        yield _of_frame(bags, options)
    else:
        offsets = options.pop("offsets", None)
        if isinstance(bags, Path):
            matrices = scoring.read_native(bags)
        else:
            matrices = from_memory(bags) if offsets is None else stacked(bags, offsets, {})
        sent = _complete(matrices, options, function, reporter, in_order=True)
        body = Body([native.as_piece(matrices)], list(map(tables.as_piece, sent)))
        yield Upload(body, options, matrices=None if sent or options else matrices)


def stage(
    found: Encoded,
    options: dict[str, Any],
    folder: Path,
    function: scoring.Function | None,
    reporter: Reporter,
) -> tuple[Path, list[Any]]:
    """Write encoded bags as a cohort, with the tables that lay among the raw files.

    Return its path, and the tables of labels to send beside it. Only options for reading remain.
    """
    source, matrices = found.source, from_list(found.matrices)
    matrices.add(found.fields)
    if source.is_ordered:
        is_table = tables.label_tables(options.get("labels"), in_order=True) is not None
        for name in (options.keys() & PER_BAG) - ({"labels"} if is_table else set()):
            by_id = dict(
                zip(source.files, per_bag(options[name], name, len(source.files)), strict=True)
            )
            options[name] = [by_id[bag] for bag in found.ids]
    sent = _complete(matrices, options, function, reporter, in_order=source.is_ordered)
    has_tables = bool(sent) or any(isinstance(table, bytes) for table in source.tables.values())
    if has_tables and len(found.ids) < len(source.files):
        options.setdefault("unmatched", "allow")  # the skipped files' rows
    (folder / "encoded").mkdir()
    native.write(matrices, file := folder / "encoded" / "bags.npz")
    kept = set(found.ids)
    for name, table in source.tables.items():
        if not isinstance(table, bytes):
            table = tables.as_csv(table.names, (row for row in table.rows if row[0] in kept))
        (folder / name).write_bytes(table)
    return folder if source.tables else file, sent


def _complete(
    matrices: Matrices,
    options: dict[str, Any],
    function: scoring.Function | None,
    reporter: Reporter,
    *,
    in_order: bool,
) -> list[Any]:
    """Move the per-bag options into the bags, and return the tables of labels."""
    if (sent := tables.label_tables(options.get("labels"), in_order=in_order)) is not None:
        options.pop("labels", None)
    matrices.add(taken(options, FIELDS if in_order else ()))
    _only_reading(options)
    if function:
        matrices.add({"external_scores": scoring.score_matrices(function, matrices, reporter)})
    return sent or []


def _of_path(
    path: Path,
    options: dict[str, Any],
    function: Callable[[Any], Any] | None,
    reporter: Reporter,
    named: bool,
) -> Upload:
    sent = tables.label_tables(options.pop("labels", None), in_order=False) or []
    _only_reading(options)
    pieces: list[Piece] = list(map(tables.as_piece, sent))
    if function:
        scores, options["score_columns"] = scoring.score_files(function, path, reporter)
        pieces.append(scores)
    named = (named or bool(pieces)) and "format" not in options
    file = of_path(path, without=[Path(t) for t in sent if tables.is_path(t)], named=named)
    return Upload(Body(file, pieces), options)


def _of_frame(frame: Any, options: dict[str, Any]) -> Upload:
    """A DataFrame is a table with a row for each instance, and lists become more columns."""
    if (sent := tables.label_tables(options.get("labels"), in_order=True)) is not None:
        options.pop("labels", None)
    more = taken(options, _COLUMNS)
    options |= {f"{_COLUMNS[name]}_column": f"{name}=" for name in more}
    _only_reading(options)
    file = tables.as_parquet(frame, {f"{name}=": values for name, values in more.items()})
    return Upload(Body([file], list(map(tables.as_piece, sent or ()))), options)


def _only_reading(options: Mapping[str, Any]) -> None:
    others = {name: None for name in options if name not in FileOptions.__optional_keys__}
    refuse_any(others, "this goes with matrices; for a table or files, name a column instead")
