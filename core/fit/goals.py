"""What a user asks of any method besides accuracy, and what an adaptation inherits of that."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from core.data.arrays import Floats, Ints
from core.data.bags import Bags, unknown_labels
from core.data.labels import Label, as_label, find_class, label_key
from core.errors import InputError, quote, quote_some
from core.model.form import Model

ClassWeight: TypeAlias = Literal["balanced"] | dict[Any, float] | None

_THRESHOLDS = ("min_recall", "min_specificity")
# `class_shares` is not among these: it describes a site, and the next may be another.
INHERITED = (*_THRESHOLDS, "positive_label", "max_error", "class_weight", "standalone")
_SUM_TOLERANCE = 0.02  # allows for shares that were rounded
_LEAST_SHARE = 1e-4  # a class that is said to be absent still needs finite odds


@dataclass(kw_only=True, eq=False, repr=False)
class Goals:
    class_weight: ClassWeight = None
    class_shares: dict[Any, float] | None = None
    min_recall: float | None = None
    min_specificity: float | None = None
    max_error: float | None = None
    positive_label: object = None

    def positive_class(self, classes: tuple[Label, ...]) -> int | None:
        """Return the place of the class that a threshold is about, if one is asked for."""
        named = self.positive_label is not None
        place = place_of_class(self.positive_label, classes, "positive_label") if named else None
        if not (asked := [name for name in _THRESHOLDS if getattr(self, name) is not None]):
            return None
        keys = [label_key(label) for label in classes]
        if len(classes) != 2:
            cause = f"it needs two classes, but there are {len(classes)}: {quote_some(classes)}"
        elif named:
            return place
        elif set(keys) in ({0, 1}, {-1, 1}):
            return keys.index(1)
        else:
            cause = f"give positive_label too, to say which of {quote_some(classes)} must be found"
        raise InputError(f"{asked[0]}: {cause}", "invalid_parameter")


def used_params(model: Model) -> Mapping[str, Any]:
    """Return the parameters in a model's report, which an imported file may lack."""
    report = model.metadata.get("report")
    params = report.get("params") if isinstance(report, dict) else None
    return params if isinstance(params, dict) else {}


def inherited(
    source: Model, bags: Bags, given: Mapping[str, Any], known: Container[str]
) -> dict[str, Any]:
    """Return the goals of `source` that `given` does not name, among the `known` parameters.

    Naming either threshold, or adding classes, replaces both.
    """
    used = used_params(source)
    adds_classes = given.get("new_classes") and unknown_labels(bags, source.classes)
    is_replaced = adds_classes or not given.keys().isdisjoint(_THRESHOLDS)
    return {
        name: used[name]
        for name in INHERITED
        if used.get(name) not in (None, False) and name in known and name not in given
        if not (is_replaced and name in _THRESHOLDS)
    }


def lost_thresholds(source: Model, classes: tuple[Label, ...]) -> list[str]:
    """Warn of the source's goals that a model with more `classes` cannot keep."""
    return [
        f"the source's {name} no longer applies: it needs two classes, and there are {len(classes)}"
        for name in _THRESHOLDS
        if used_params(source).get(name) and len(classes) > len(source.classes)
    ]


def class_weights(given: ClassWeight, classes: tuple[Label, ...], targets: Ints) -> Floats:
    """Turn `class_weight` into one weight for each class, whose mean over `targets` is 1."""
    weights = np.ones(len(classes))
    if isinstance(given, dict):
        for label, weight in given.items():
            weights[place_of_class(label, classes, "class_weight")] = weight
    elif given == "balanced":
        weights /= np.maximum(np.bincount(targets, minlength=len(classes)), 1)
    return weights / float((weights[targets] if len(targets) else weights).mean())


def site_shares(given: Mapping[Any, float] | None, classes: tuple[Label, ...]) -> Floats | None:
    """Turn `class_shares` into one share for each class. A lone unnamed class gets the rest."""
    if given is None:
        return None
    shares = np.full(len(classes), np.nan)
    for label, share in given.items():
        shares[place_of_class(label, classes, "class_shares")] = share
    rest, unnamed = 1 - np.nansum(shares), np.isnan(shares)
    shares[unnamed] = max(rest, 0) if unnamed.sum() == 1 else 0
    if abs(shares.sum() - 1) > _SUM_TOLERANCE:
        cause = f"they sum to {1 - rest:g}, but those of {quote_some(classes)} must sum to 1"
        raise InputError(f"class_shares: {cause}", "invalid_parameter")
    shares = np.maximum(shares, _LEAST_SHARE)
    return np.asarray(shares / shares.sum())


def place_of_class(value: object, classes: tuple[Label, ...], parameter: str) -> int:
    """Find the class that a parameter names."""
    label = as_label(value)
    place = None if label is None else find_class(label, classes)
    if place is None:
        cause = f"{quote(value)} is not among the classes, {quote_some(classes)}"
        raise InputError(f"{parameter}: {cause}", "unknown_label")
    return place
