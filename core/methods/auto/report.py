"""What the held-out scores say about an adaptation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from core.analysis.evaluation import Z_95, effective_size, estimate
from core.data.arrays import Floats, Ints

_TOO_WIDE = 0.25
_NOTABLE = 0.05
_ONE_CLASS = "All the labelled bags are of one class: label some of another, and adapt again."
_NO_FOLDS = (
    "Nothing could be held out to test the model: label bags from more groups, and adapt again."
)


def describe(
    scores: Mapping[str, Floats], targets: Ints, groups: Ints, n_folds: int
) -> dict[str, Any]:
    """Return the report's entries, from each method's held-out class scores."""
    estimates = difference = None
    verdict, advice = "too_few_labels", _NO_FOLDS
    if n_folds:
        estimates = {name: estimate(values, targets, groups) for name, values in scores.items()}
        hits = (scores[name].argmax(axis=1) == targets for name in ("adapted", "source"))
        difference = paired_difference(np.subtract(*hits, dtype=float), groups)
        verdict = judge(difference)
        advice = _advice(verdict, difference, estimates)
    if not np.ptp(targets):
        verdict, advice = "too_few_labels", _ONE_CLASS
    return {
        "estimates": estimates,
        "difference": difference,
        "verdict": verdict,
        "advice": advice,
        "n_folds": n_folds,
    }


def paired_difference(gains: Floats, groups: Ints) -> dict[str, float]:
    """Return the mean of `gains` (−1, 0 or 1) with Bonett and Price's 95% interval.

    That adds one win and one loss, so that a few bags on which both models agree prove nothing.
    """
    size, mean = effective_size(gains, groups), float(gains.mean())
    wins, losses = ((np.mean(gains == sign) * size + 1) / (size + 2) for sign in (1, -1))
    half = Z_95 * np.sqrt((wins + losses - (wins - losses) ** 2) / (size + 2))
    low, high = np.clip([wins - losses - half, wins - losses + half], -1, 1).tolist()
    return {"accuracy": mean, "low": min(low, mean), "high": max(high, mean)}


def judge(difference: Mapping[str, float]) -> str:
    if difference["low"] > 0:
        return "helped"
    if difference["high"] < 0:
        return "worse"
    return "too_few_labels" if difference["high"] - difference["low"] > _TOO_WIDE else "no_gain"


def _advice(verdict: str, difference: Mapping[str, float], estimates: Mapping[str, Any]) -> str:
    before, after = estimates["source"], estimates["adapted"]
    change = f"from {before['accuracy']:.0%} to {after['accuracy']:.0%}"
    if verdict == "worse":
        return f"Keep the source model: adapting took accuracy on held-out bags {change}."
    balanced = after["balanced_accuracy"]
    if balanced < min(before["balanced_accuracy"], after["accuracy"]) - _NOTABLE:
        return (
            f"Accuracy on held-out bags went {change}, but rare classes are missed more often: "
            "if they matter, adapt again with class_weight 'balanced' or with min_recall."
        )
    if verdict == "helped":
        return f"Use the adapted model: it raised accuracy on held-out bags {change}."
    span = f"{100 * difference['low']:+.0f} and {100 * difference['high']:+.0f} points"
    if verdict == "no_gain":
        return (
            f"Adapting made no clear difference (between {span} of accuracy), "
            "so keep the source model or label more bags."
        )
    return (
        f"The change in accuracy lies anywhere between {span}, "
        "so label more bags, from more groups if they have any, before you rely on this model."
    )
