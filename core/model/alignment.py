"""Bringing a model and bags to the same features and classes, or refusing to."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from core.data.arrays import Ints
from core.data.bags import Bags, with_medians
from core.data.checks import name_bag
from core.data.labels import count_labels, label_key
from core.errors import InputError, quote, quote_some
from core.model.form import Model, replace
from core.model.parts import PARTS


def align(model: Model, bags: Bags, owner: str = "the model") -> tuple[Model, Bags]:
    """Return the model in the bags' column order, and the bags with the model's medians.

    The model is reordered, not the bags, because they may be far larger than memory.
    """
    model = align_model(model, bags.feature_names, bags.feature_space, owner)
    if bags.n_features != model.n_features:
        cause = f"{bags.n_features} features, but {owner} takes {model.n_features}"
        raise InputError(f"{name_bag(bags, 0)}, instance 0: {cause}", "wrong_width")
    return model, bags if model.medians is None else with_medians(bags, model.medians)


def align_model(
    model: Model, names: Sequence[str] | None, space: str | None, owner: str = "the model"
) -> Model:
    """Return the model with its features in the order of `names`, if both sides have names."""
    if space and model.feature_space and _fold(space) != _fold(model.feature_space):
        cause = f"the bags come from {quote(space)}, but {owner} takes {quote(model.feature_space)}"
        raise InputError(f"feature_space: {cause}", "wrong_feature_space")
    if names is None or model.feature_names is None or tuple(names) == model.feature_names:
        return model
    return _reordered(model, _column_order(model.feature_names, names, owner))


def adopt_classes(source: Model, bags: Bags, owner: str = "the source") -> Model:
    """Give a source that came without classes the bags' 0/1, ±1 or boolean labels."""
    if not source.has_default_classes:
        return source
    labels = list(count_labels(bags.labels or ()))
    keys = [label_key(label) for label in labels]
    booleans = bool(keys) and all(isinstance(key, bool) for key in keys)
    for classes in [(False, True)] if booleans else [(-1, 1), (0, 1)]:
        if set(keys) <= set(classes):
            # Labels that are all 1 fit both spellings, so the choice stays open.
            return source if keys == [1] and not booleans else replace(source, classes=classes)
    raise InputError(
        f"the bags are labelled {quote_some(labels)}, but {owner} was uploaded without `classes`, "
        "so it is unknown which a positive score means: upload it again with `classes`",
        "unknown_label",
    )


def _fold(name: str) -> str:
    return name.strip().casefold()


def _column_order(known: Sequence[str], names: Sequence[str], owner: str) -> Ints:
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


def _reordered(model: Model, order: Ints) -> Model:
    changes: dict[str, Any] = {
        name: values[..., order]
        for name in ("dictionary", "mean_weights", "centre", "medians")
        if (values := getattr(model, name)) is not None
    }
    for name in PARTS:
        if (part := getattr(model, name)) is not None:
            moved = {
                entry.name: getattr(part, entry.name)[..., order]
                for entry in dataclasses.fields(part)
                if entry.metadata.get("per_feature")
            }
            changes[name] = dataclasses.replace(part, **moved)
    names = model.feature_names or ()
    return replace(model, feature_names=[names[place] for place in order], **changes)
