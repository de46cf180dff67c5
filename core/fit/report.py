"""What the evidence says about an adaptation, and what to do next."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from core.data.arrays import Floats
from core.data.bags import Bags
from core.fit.estimates import estimate, paired_difference
from core.fit.evidence import Evidence

_TOO_WIDE = 0.25  # an interval of the gain that is wider cannot show that there is none
_NOTABLE = 0.05  # a loss of balanced accuracy that a user would want to hear of
_TO_LABEL = 20  # about the fewest labels that can show a large gain
_UNTESTED = {
    "unlabelled": "No label has tested this model, so it may be better or worse than its source: "
    "label the bags in to_label, and adapt again.",
    "seen": "No label has tested this model, because its source had been fitted on every labelled "
    "bag or its group: label other bags, or send all the bags of the earlier rounds.",
    "one group": "Nothing could be held out to test the model: label bags from more groups, and "
    "adapt again.",
}
_ONE_CLASS = "All the labelled bags are of one class: label some of another, and adapt again."


def untested(cause: str) -> dict[str, Any]:
    verdict = "too_few_labels" if cause == "one group" else "unverified"
    return {"estimates": None, "difference": None, "verdict": verdict, "advice": _UNTESTED[cause]}


def compare(scores: Mapping[str, Floats], evidence: Evidence, *, moved: bool) -> dict[str, Any]:
    """Return the report's entries, from the class scores that each method gave the evidence.

    `moved` says that the adapted model's threshold gave up accuracy for another goal.
    """
    targets, groups, weights = evidence.targets, evidence.groups, evidence.weights
    estimates = {name: estimate(own, targets, groups, weights) for name, own in scores.items()}
    hits = {name: own.argmax(axis=1) == targets for name, own in scores.items()}
    gains = {
        name: paired_difference(hits["adapted"] * 1.0 - hits[name], groups, weights)
        for name in scores.keys() & {"source", "start", "with_external_scores"}
    }
    verdict = judge(gains["source"])
    advice = _advice(verdict, gains, estimates, moved)
    if not np.ptp(targets):
        verdict, advice = "too_few_labels", _ONE_CLASS
    entries = {"difference": gains["source"], "verdict": verdict, "advice": advice}
    if "start" in gains:
        entries["difference_from_start"] = gains["start"]
    if "with_external_scores" in gains:
        entries["difference_from_external"] = gains["with_external_scores"]
    return {"estimates": estimates} | entries


def judge(difference: Mapping[str, float]) -> str:
    if difference["low"] > 0:
        return "helped"
    if difference["high"] < 0:
        return "worse"
    return "too_few_labels" if difference["high"] - difference["low"] > _TOO_WIDE else "no_gain"


def describe_changes(before: Floats, after: Floats) -> dict[str, Any]:
    """Say how the answers for the unlabelled bags differ, from both models' class scores."""
    old, new, count = before.argmax(axis=1), after.argmax(axis=1), after.shape[1]
    return {
        "n_bags": len(new),
        "n_changed": int(np.sum(old != new)),
        "source_shares": (np.bincount(old, minlength=count) / len(new)).tolist(),
        "adapted_shares": (np.bincount(new, minlength=count) / len(new)).tolist(),
    }


def bags_to_label(bags: Bags, before: Floats, after: Floats, seed: int) -> list[dict[str, Any]]:
    """Name unlabelled bags: half whose answer changed, as only those tell the models apart.

    The rest are drawn from the others, without which the site's accuracy could not be told.
    """
    order = np.random.default_rng(seed).permutation(len(after))
    is_changed = (before.argmax(axis=1) != after.argmax(axis=1))[order]
    first = order[is_changed][: _TO_LABEL // 2]
    chosen = np.concatenate([first, order[~is_changed], order[is_changed][len(first) :]])
    indices = np.flatnonzero(~bags.labelled)[chosen[:_TO_LABEL]].tolist()
    return [{"index": index, "id": bags.ids[index] if bags.ids else None} for index in indices]


def _advice(
    verdict: str,
    gains: Mapping[str, Mapping[str, float]],
    estimates: Mapping[str, Any],
    moved: bool,
) -> str:
    before, after = estimates["source"], estimates["adapted"]
    change = f"from {before['accuracy']:.0%} to {after['accuracy']:.0%}"
    if verdict == "worse" and moved:
        return (
            f"Accuracy on held-out bags fell {change} with the threshold moved as you asked: "
            "use this model if that recall or specificity is worth it."
        )
    if verdict == "worse":
        return f"Keep the source model: adapting took accuracy on held-out bags {change}."
    if after["balanced_accuracy"] < min(before["balanced_accuracy"], after["accuracy"]) - _NOTABLE:
        return (
            f"Accuracy on held-out bags went {change}, but rare classes are missed more often: "
            "if they matter, adapt again with class_weight 'balanced' or with min_recall."
        )
    if verdict == "helped":
        return f"Use the adapted model: it raised accuracy on held-out bags {change}."
    span = "{:+.0f} and {:+.0f} points".format(*(100 * gains["source"][k] for k in ("low", "high")))
    if "start" in gains and judge(gains["start"]) == "helped":
        return (
            f"Use the adapted model: over all rounds, accuracy on held-out bags rose from "
            f"{estimates['start']['accuracy']:.0%} to {after['accuracy']:.0%}. This round alone "
            f"made no clear difference (between {span})."
        )
    if verdict == "no_gain":
        return (
            f"Adapting made no clear difference (between {span} of accuracy), "
            "so keep the source model or label more bags."
        )
    return (
        f"The change in accuracy lies anywhere between {span}, "
        "so label more bags, from more groups if they have any, before you rely on this model."
    )
