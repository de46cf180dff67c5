"""Giving recorded predictions their true labels."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.errors import ServiceError
from app.requests.calls import Call, Context, Result, replied
from app.requests.parsing import parse_request
from app.requests.tables import read_table
from app.schemas.records import Feedback, FeedbackResult
from app.services.records import of_model, spell
from app.storage.record_tables import Prediction
from app.storage.records import WRITE_SECONDS, storable
from app.storage.tables import ModelName, ModelVersion
from core.data import Label, as_label, as_text, find_class
from core.errors import InputError, quote, quote_some

_T = TypeVar("_T")
_Key = tuple[str, str]
"""The column that names predictions, `id` or `bag_id`, and its value."""

_SETTLED_SECONDS = 2.5 * WRITE_SECONDS
"""By then the other API processes have written what they had answered before this request."""
_PATIENCE_SECONDS = 2.0  # even a process that the database has kept waiting
_SAME_SCORE = {"rel_tol": 1e-2, "abs_tol": 1e-2}  # a batch or a rounded file moves one by less
_VALUES_A_QUERY = 5000  # well within both databases' limits on parameters


class TooSoonError(ServiceError):
    """Another API process may hold predictions that this is about. Nothing was stored yet."""


def give_feedback(context: Context, call: Call) -> Result:
    waited = time.time() - call.received_at
    parsed = parse_request(call, Feedback, context.settings)
    if parsed.options is None:
        rows, warnings = [row.model_dump() for row in parsed.fields.labels or ()], list[str]()
    else:
        table = read_table(call, parsed.options, context.settings)
        if table.key == "index" or not all("label" in row for row in table.rows):
            cause = "the table needs a column `prediction_id` or `id`, and one of labels"
            raise InputError(cause, "unknown_column")
        rows, warnings = table.rows, table.warnings
    labels, model = _by_key(rows), parsed.fields.model
    by_bag = any(column == "bag_id" for column, _ in labels)
    if by_bag and model is None:
        raise InputError("model: give the model whose predictions the ids name", "invalid_field")
    with context.database.read() as session:
        matches = _matches(session, labels, _scope(session, model))
        unmatched = [key[1] for key in labels if key not in matches]
        if waited < (_PATIENCE_SECONDS if unmatched else _SETTLED_SECONDS * by_bag):
            raise TooSoonError(503, "too_soon", "the latest predictions are still being written")
        truths = _truths(session, labels, matches)
    warnings = [*warnings, *_reused_ids(matches)]
    numbers = defaultdict(list)
    for number, truth in sorted(truths.items()):
        numbers[truth].append(number)
    with context.database.write() as session:
        for truth, own in numbers.items():
            for some in _steps(own):
                chosen = sa.update(Prediction).where(Prediction.number.in_(some))
                session.execute(chosen.values(true_label=truth))
    counts = {"n_matched": len(matches), "n_predictions": len(truths)}
    return replied(FeedbackResult(**counts, unmatched=unmatched, warnings=warnings))


def _by_key(rows: list[dict[str, Any]]) -> dict[_Key, Label | None]:
    if not rows:
        raise InputError("labels: expected at least one", "invalid_field")
    labels: dict[_Key, Label | None] = {}
    for place, row in enumerate(rows):
        own, bag = row.get("prediction_id"), as_text(row.get("id"))
        if not (own or bag):
            cause = "give a `prediction_id`, or the bag's `id`"
            raise InputError(f"labels, entry {place}: {cause}", "invalid_field")
        key, label = ("id" if own else "bag_id", storable(own or bag or "")), as_label(row["label"])
        if labels.setdefault(key, label) != label:
            cause = f"it is given the labels {quote(labels[key])} and {quote(label)}"
            raise InputError(f"{quote(key[1])}: {cause}", "conflicting_labels")
    return labels


def _scope(session: Session, ref: str | None) -> list[sa.ColumnElement[bool]]:
    """An alias may have moved since the prediction, so only a version's number narrows the name."""
    if ref is None:
        return []
    name, _, tag = ref.partition(":")
    if session.scalar(sa.select(ModelName.name).filter_by(name=name)) is None:
        raise ServiceError(404, "not_found", f"there is no model '{name}'")
    return of_model(session, ref if tag.isdecimal() else name)


def _matches(
    session: Session, labels: dict[_Key, Label | None], scope: list[sa.ColumnElement[bool]]
) -> dict[_Key, list[Any]]:
    matches = defaultdict(list)
    for name in ("id", "bag_id"):
        column = getattr(Prediction, name)
        query = sa.select(column, Prediction.number, Prediction.name, Prediction.version)
        # As a result and not as a condition, so that the planner goes by the ids' index.
        query = query.add_columns(Prediction.score, sa.and_(sa.true(), *scope))
        for some in _steps([value for kind, value in labels if kind == name]):
            for value, *found, in_scope in session.execute(query.where(column.in_(some))):
                if in_scope:
                    matches[name, value].append(found)
    return matches


def _reused_ids(matches: dict[_Key, list[Any]]) -> list[str]:
    """Warn of an id that one version scored in two ways, since it then named two bags."""
    first: dict[tuple[object, ...], float] = {}
    reused = {
        key[1]: None
        for key, found in matches.items()
        for _, name, version, score in found
        if not math.isclose(first.setdefault((key, name, version), score), score, **_SAME_SCORE)
    }
    cause = f"different bags were predicted under the id {quote_some(list(reused))}"
    advice = "all got the label: if that is wrong, label them by their `prediction_id`"
    return [f"{cause}, and {advice}"] * bool(reused)


def _truths(
    session: Session, labels: dict[_Key, Label | None], matches: dict[_Key, list[Any]]
) -> dict[int, str | None]:
    """Spell each label as the version that made the prediction does. Refuse what none knows."""
    classes: dict[tuple[str, int], list[Label] | None] = {}
    for version in {(name, number) for found in matches.values() for _, name, number, _ in found}:
        row = session.get(ModelVersion, version)
        classes[version] = None if row is None else row.summary["classes"]
    truths: dict[int, str | None] = {}
    # A label for one prediction outweighs one for its bag.
    for key in sorted(matches, key=lambda key: key[0] == "id"):
        label, is_known = labels[key], False
        for number, name, version_number, _ in matches[key]:
            known = classes[name, version_number]
            place = None if label is None or known is None else find_class(label, known)
            is_known |= label is None or known is None or place is not None
            truth = label if known is None or place is None else known[place]
            truths[number] = None if truth is None else spell(truth)
        if not is_known:
            cause = f"label {quote(label)}, but model '{name}' knows only {quote_some(known or ())}"
            raise InputError(f"{quote(key[1])}: {cause}", "unknown_label")
    return truths


def _steps(values: Sequence[_T]) -> Iterator[Sequence[_T]]:
    return (values[at : at + _VALUES_A_QUERY] for at in range(0, len(values), _VALUES_A_QUERY))
