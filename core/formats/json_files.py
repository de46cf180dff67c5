"""JSON Lines with one bag a line, a JSON list of bags, or an object with `bags`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import msgspec

from core.errors import InputError, LimitError, quote
from core.formats.cells import cell_text
from core.formats.context import Context, Draft, File
from core.formats.joining import Joiner
from core.formats.json_bags import decode_bags
from core.formats.spool import mapped, scratch
from core.formats.table import Row, TextTable
from core.formats.tabular import read_table
from core.formats.text import find_encoding, read_lines

_BATCH_BYTES = 4 << 20
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


class _Document(msgspec.Struct, forbid_unknown_fields=True):
    bags: list[msgspec.Raw]
    n_features: int | None = None
    feature_names: list[str] | None = None
    feature_space: str | None = None


def read_json(file: File, context: Context) -> Draft:
    encoding = find_encoding(file, context)

    def lines() -> Iterator[tuple[int, bytes]]:
        numbered = enumerate(read_lines(file, encoding, context.limits.max_in_memory_bytes), 1)
        return ((number, line.strip().encode()) for number, line in numbered if not line.isspace())

    first = next(lines(), (1, b""))[1]
    is_whole = first[-1:] in (b"]", b"}") and not _depth(first, context)
    one_bag = re.match(rb'\[\s*\[\s*[^\s\[]|\[\s*\{\s*"(indices|values)"', first) or (
        first.startswith(b"{") and not re.search(rb'"bags"\s*:', first)
    )
    if context.options.format != "jsonl" and not (is_whole and one_bag):
        context.details["format"] = "json"
        return _read_document(lines(), context)
    context.details["format"] = "jsonl"
    if first.startswith(b"{") and b"[" not in _STRING.sub(b"", first):
        return _read_records(lines, context)
    return _decode(((f"line {number}", line) for number, line in lines()), _Document([]), context)


def _depth(text: bytes | memoryview, context: Context) -> int:
    """Check how deep JSON nests, and return how many brackets it leaves open."""
    brackets = _STRING.sub(b"", text).translate(None, _NOT_BRACKETS).replace(b"[]", b"")
    depth = 0
    for bracket in brackets:
        depth += 1 if bracket in b"[{" else -1
        if depth >= context.limits.max_json_depth:
            context.check("max_json_depth", depth + 1, "levels of JSON")
    return depth


def _read_document(lines: Iterable[tuple[int, bytes]], context: Context) -> Draft:
    with scratch() as plain:
        plain.writelines(line + b"\n" for _, line in lines)
        text = mapped(plain).data
    try:
        found = msgspec.json.decode(text, type=list[msgspec.Raw] | _Document)
    except RecursionError:
        raise LimitError("the JSON nests deeper than the limit max_json_depth") from None
    except msgspec.DecodeError as error:
        cause = f"expected a list of bags, or an object with `bags`: {str(error)[:200]}"
        raise InputError(cause, "corrupt_file") from None
    document = found if isinstance(found, _Document) else _Document(found)
    return _decode(
        ((f"bag {i}", bytes(raw)) for i, raw in enumerate(document.bags)), document, context
    )


def _decode(entries: Iterable[tuple[str, bytes]], document: _Document, context: Context) -> Draft:
    joiner = Joiner(context)
    named = document.n_features or len(document.feature_names or ()) or context.width
    width = named

    def add(batch: list[tuple[str, bytes]]) -> None:
        nonlocal width
        owner = "the width is" if named else "the first bag has"
        bags = decode_bags(
            [raw for _, raw in batch], n_features=width, limits=context.limits, owner=owner
        )
        fields: dict[str, Any] = {key: getattr(bags, key) for key in Draft.__dataclass_fields__}
        joiner.add(Draft(**fields), batch[0][0])
        width = bags.n_features

    for batch in _batches(entries, context):
        try:
            add(batch)
        except LimitError:
            raise
        except InputError:
            for entry in batch:  # One at a time, so that each fault gets its place in the file.
                try:
                    add([entry])
                except InputError as error:
                    for problem in error.problems:
                        cause = re.sub(
                            r"^bag 0\b|^(?=bag ['\"\d])", lambda m: "" if m[0] else ", ", problem
                        )
                        context.report(entry[0] + cause, error.code)
    context.raise_problems()
    if width is None or not joiner.n_bags:
        raise InputError("there are no bags", "empty_bag")
    draft = joiner.finish()
    return replace(
        draft, feature_names=document.feature_names, feature_space=document.feature_space
    )


def _batches(
    entries: Iterable[tuple[str, bytes]], context: Context
) -> Iterator[list[tuple[str, bytes]]]:
    batch, size = [], 0
    for entry in chain(entries, [None]):
        if entry is not None:
            _depth(entry[1], context)
            batch.append(entry)
            size += len(entry[1]) + 200
        if batch and (entry is None or size > _BATCH_BYTES):
            yield batch
            batch, size = [], 0


def _read_records(lines: Any, context: Context) -> Draft:
    """Read flat objects, one an instance, as pandas writes them."""
    decoder = msgspec.json.Decoder(dict[str, str | int | float | bool | None])

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in lines():
            try:
                yield number, decoder.decode(line)
            except msgspec.DecodeError as error:
                context.report(f"line {number}: {str(error)[:200]}", "corrupt_file")

    def rows() -> Iterator[Row]:
        for number, record in records():
            for unknown in record.keys() - known:
                context.report(f"line {number}: the first line has no field {quote(unknown)}")
            yield number, [cell_text(record.get(name)) for name in known]

    known = next(records(), (0, {}))[1]
    context.raise_problems()
    return read_table(
        TextTable(rows, [name.strip() for name in known], len(known), context), context
    )
