"""Matching a model's features and classes with those of bags, or refusing to."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from core.data.arrays import Floats, Ints
from core.data.bags import Bags
from core.data.labels import Label, count_labels, label_key
from core.errors import InputError, quote, quote_some
from core.model.parts import PARTS, Columns


def check_space(given: str | None, known: str | None, owner: str) -> None:
    """Refuse bags from another encoder than the model's."""
    if given and known and _fold(given) != _fold(known):
        cause = f"the bags come from {quote(given, 300)}, but {owner} takes {quote(known, 300)}"
        raise InputError(f"feature_space: {cause}", "wrong_feature_space")


def implied_classes(bags: Bags, owner: str) -> tuple[Label, ...] | None:
    """Return the two classes that 0/1, ±1 or boolean labels imply; None if that is still open."""
    labels = list(count_labels(bags.labels or ()))
    if not labels:
        return None
    keys = [label_key(label) for label in labels]
    booleans = all(isinstance(key, bool) for key in keys)
    for classes in [(False, True)] if booleans else [(-1, 1), (0, 1)]:
        if set(keys) <= set(classes):
            # Labels that are all 1 fit both spellings, so the choice stays open.
            return None if keys == [1] and not booleans else classes
    raise InputError(
        f"the bags are labelled {quote_some(labels)}, but {owner} was uploaded without `classes`, "
        "so it is unknown which a positive score means: upload it again with `classes`",
        "unknown_label",
    )


def _fold(name: str) -> str:
    return name.strip().casefold()


def column_order(known: Sequence[str], names: Sequence[str], owner: str) -> Ints:
    """Return each of `names`' place among the model's `known` ones."""
    key = str if set(known) == set(names) or len(set(map(_fold, known))) < len(known) else _fold
    places = {key(name): place for place, name in enumerate(known)}
    given = set(map(key, names))
    problems = []
    if unknown := [name for name in names if key(name) not in places]:
        problems.append(f"feature_names: {owner} does not know {quote_some(unknown)}")
    if missing := [name for name in known if key(name) not in given]:
        problems.append(f"feature_names: {owner} also needs {quote_some(missing)}")
    if not problems and len(names) != len(known):
        problems.append(f"feature_names: {len(names)} features, but {owner} takes {len(known)}")
    if problems:
        raise InputError(problems, "wrong_feature_names")
    return np.array([places[key(name)] for name in names], np.int64)


def reordered(model: dict[str, Any], order: Ints) -> dict[str, Any]:
    """Put the features in a model's arguments in another order."""
    named: dict[str, Any] = {"feature_names": [model["feature_names"][place] for place in order]}
    named["medians"] = None if model["medians"] is None else model["medians"][order]
    if (columns := model["columns"]) is not None:
        return model | named | {"columns": Columns(np.argsort(order)[columns.indices], len(order))}
    return with_weights(model, lambda values: values[..., order]) | named


def with_weights(model: dict[str, Any], change: Callable[[Floats], Floats]) -> dict[str, Any]:
    """Apply `change` to each of a model's arguments that has the features on its last axis."""
    changes = {
        name: change(values)
        for name in ("dictionary", "mean_weights", "centre")
        if (values := model[name]) is not None
    }
    for name in PARTS:
        if (part := model[name]) is not None:
            moved = {
                entry.name: change(getattr(part, entry.name))
                for entry in dataclasses.fields(part)
                if entry.metadata.get("per_feature")
            }
            changes[name] = dataclasses.replace(part, **moved)
    return model | changes
