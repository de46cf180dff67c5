"""Setting, correcting and removing the labels and other fields of a data set's bags."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec

from app.requests.calls import Call, Context, Result
from app.requests.parsing import parse_request
from app.requests.tables import read_table
from app.schemas.bags import BagChanges
from app.services.datasets import change_bags
from app.settings import Settings
from app.storage.bag_blobs import read_dataset
from app.storage.contents import Contents
from core.data import BAG_FIELDS, as_text
from core.errors import MAX_PROBLEMS, InputError, LimitError, quote, quote_some

_EDITABLE = {field.name: field for field in BAG_FIELDS if field.name != "id"}
_CHANGE = msgspec.json.Decoder(dict[str, Any])


def edit_bags(context: Context, call: Call) -> Result:
    parsed, settings = parse_request(call, BagChanges, context.settings), context.settings
    warnings: list[str] = []
    if parsed.options is None:
        changes = [
            _checked(_decoded(text), place, settings)
            for place, text in enumerate(parsed.bags or ())
        ]
    else:
        contents = read_dataset(context.database, call.ref)[1]
        _check_not_features(parsed.options.score_columns or (), contents)
        ids = contents.column("ids")
        table = read_table(call, parsed.options, settings, ids)
        if table.key == "prediction_id":
            cause = "the table names predictions, not bags: name its ids with `bag_column`"
            raise InputError(cause, "unknown_column")
        # Bags are only ever added at the end, so these indices hold in any later revision.
        changes = [{"index": index, "id": None} | new for index, new in table.changes(ids).items()]
        warnings = table.warnings
    if not changes:
        raise InputError("bags: there is nothing to change", "invalid_field")
    return change_bags(context, call.ref, partial(_apply, changes), warnings)


def _check_not_features(score_columns: Sequence[str], contents: Contents) -> None:
    if both := [name for name in score_columns if name in (contents.feature_names or ())]:
        cause = f"{quote_some(both)} are features of this data set, so they cannot be its scores"
        advice = "upload it again with `score_columns`"
        raise InputError(f"score_columns: {cause}: {advice}", "invalid_option")


def _decoded(text: msgspec.Raw) -> dict[str, Any]:
    try:
        return _CHANGE.decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise InputError("bags: expected a list of objects", "invalid_field") from None


def _checked(row: dict[str, Any], place: int, settings: Settings) -> dict[str, Any]:
    index, name, longest = row.get("index"), "id", settings.file_limits.max_name_length
    try:
        change = {"index": index, "id": as_text(row.get("id"))}
        for name in row.keys() - change.keys():
            if name not in _EDITABLE:
                choices = ", ".join(["index", "id", *_EDITABLE])
                raise InputError(f"unknown (the choices are {choices})", "unknown_field")
            value = change[name] = _EDITABLE[name].convert(row[name])
            if isinstance(value, str) and len(value) > longest:
                raise LimitError(f"it is longer than {longest} characters")
    except InputError as error:
        raise type(error)(f"change {place}, {quote(name)}: {error}", error.code) from None
    if index is None and change["id"] is None:
        cause = "name the bag by its `index` or its `id`"
    elif index is not None and (type(index) is not int or index < 0):
        cause = f"an index is a whole number from 0, not {quote(index)}"
    elif change.keys().isdisjoint(_EDITABLE):
        cause = f"it changes nothing: give one of {', '.join(_EDITABLE)}"
    else:
        return change
    raise InputError(f"change {place}: {cause}", "invalid_field")


def _apply(changes: list[dict[str, Any]], contents: Contents) -> Contents:
    values: dict[str, dict[int, Any]] = defaultdict(dict)
    for index, change in _matched(changes, contents.column("ids")):
        for name in change.keys() & _EDITABLE.keys():
            if values[name].setdefault(index, change[name]) != change[name]:
                both = f"{quote(values[name][index])} and {quote(change[name])}"
                cause = f"bag {_name(change)} is given the {name} {both}"
                raise InputError(cause, "conflicting_labels")
    for name, given in values.items():
        column = contents.column(_EDITABLE[name].plural)
        for index, value in given.items():
            column[index] = value
        contents.fields[_EDITABLE[name].plural] = column
    return contents


def _matched(
    changes: list[dict[str, Any]], ids: list[str | None]
) -> list[tuple[int, dict[str, Any]]]:
    """Pair each change with the one bag that it names."""
    places: dict[str | None, list[int]] = {change["id"]: [] for change in changes}
    for index, bag_id in enumerate(ids):
        if bag_id in places:
            places[bag_id].append(index)
    pairs, problems = [], []
    for change in changes:
        index, bag_id = change["index"], change["id"]
        if index is None:
            found = places[bag_id]
        else:
            found = [index] if index < len(ids) and bag_id in (None, ids[index]) else []
        if len(found) > 1:
            cause = f"bags {quote_some(found)} all have this id: name one by its `index`"
            problems.append(f"bag {_name(change)}: {cause}")
        elif found:
            pairs.append((found[0], change))
        else:
            problems.append(f"bag {_name(change)}: the data set has no such bag")
    if problems:
        raise InputError(problems[:MAX_PROBLEMS], "unmatched_ids")
    return pairs


def _name(change: dict[str, Any]) -> str:
    return " with id ".join(
        quote(change[key], 200) for key in ("index", "id") if change[key] is not None
    )
