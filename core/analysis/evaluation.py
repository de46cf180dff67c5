"""How well a model does on labelled bags."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support, roc_curve

from core.data.arrays import Array, Floats, Ints
from core.data.bags import Bags, class_indices, unknown_labels
from core.data.fingerprints import first_copies
from core.data.labels import Label
from core.data.pooled import Pooled, as_stacked
from core.errors import InputError, quote, quote_some
from core.fit.estimates import by_shares, estimate, one_against_rest, order_warnings
from core.fit.folds import group_codes
from core.fit.goals import place_of_class, site_shares
from core.fit.history import History, blind_spots
from core.model.decisions import Decisions, decide
from core.model.model import Model, adopt_classes

_ROC_POINTS = 101  # a plot shows no more
_NOTABLE_SHARE = 0.005  # less would be shown as 0%
_CONFIDENCE_BINS = 10  # the usual number for the expected calibration error


def evaluate(
    model: Model, bags: Bags, class_shares: Mapping[Any, float] | None = None, by: str | None = None
) -> dict[str, Any]:
    """Score the labelled ones among aligned bags; the result is plain JSON values.

    Bags that the model was fitted on are left out, unless there are no others.
    """
    if not bags.labelled.any():
        raise InputError(f"none of the {len(bags)} bags has a label", "no_labelled_bags")
    model = adopt_classes(model, bags, "the model")
    classes, unknown = model.classes, unknown_labels(bags, model.classes)
    pooled = Pooled(as_stacked(bags))
    overlap, decisions = History(pooled).overlap(model, bags.labelled), decide(model, bags, by)
    targets, is_seen = class_indices(bags, classes + unknown), overlap.is_seen
    n_seen = int(np.sum(is_seen & bags.labelled))
    is_counted, units = first_copies(pooled.copy_codes(), targets), np.arange(len(bags))
    n_copies = int(np.sum(~is_counted & bags.labelled)) if by is None else 0
    if decisions.members is not None:
        units = np.array([_labelled_member(bags, targets, own) for own in decisions.members])
    is_tested = targets[units] >= 0
    if (is_tested & ~is_seen[units]).any():
        is_tested &= ~is_seen[units]
    rows, tested = np.flatnonzero(is_tested), units[is_tested]
    scores, chosen, targets = decisions.scores[rows], decisions.chosen[rows], targets[tested]
    shares = _shares(class_shares, classes, unknown, targets)
    weights = by_shares(targets, shares)
    n_pooled = int(np.sum((overlap.entries >= 0)[tested] & ~is_seen[tested]))
    warnings = _warnings(n_seen, bool(is_seen[tested].any()), n_pooled, n_copies, unknown)
    warnings += blind_spots(model, bags)
    if (untested := 1 - weights.sum()) > _NOTABLE_SHARE:
        warnings.append(
            f"class_shares gives {untested:.0%} of the site to classes that no tested bag has: "
            "the figures are for the other classes, and only the interval is for the whole site"
        )
    if model.external is not None:
        given = model.external.values(pooled, None)
        warnings += order_warnings(given[tested], targets, classes)
    places = np.arange(len(classes) + len(unknown))
    return {
        "n_bags": len(targets),
        "n_seen": n_seen,
        "classes": list(classes),
        "unknown_labels": [
            {"label": label, "count": int(np.sum(targets == place))}
            for place, label in enumerate(unknown, len(classes))
        ],
        **estimate(scores, targets, group_codes(pooled)[tested], weights, classes),
        "confusion_matrix": confusion_matrix(targets, chosen, labels=places)[
            : len(classes), : len(classes)
        ].tolist(),
        "per_class": _per_class(classes, targets, chosen, weights / weights.max()),
        "roc": [_roc(model, *curve) for curve in one_against_rest(scores, targets)],
        **_probabilities(decisions, rows, chosen == targets, weights),
        "warnings": warnings,
    }


def reliability(
    confidence: Floats, hits: Array, weights: Floats
) -> tuple[list[dict[str, float]], float]:
    """Return the filled bins of a reliability diagram, and the expected calibration error."""
    places = np.minimum((confidence * _CONFIDENCE_BINS).astype(int), _CONFIDENCE_BINS - 1)
    bins = [
        {
            "confidence": float(np.average(confidence[members], weights=weights[members])),
            "accuracy": float(np.average(hits[members], weights=weights[members])),
            "count": int(members.sum()),
        }
        for members in (places == place for place in np.unique(places))
    ]
    error = np.abs(np.bincount(places, weights * (confidence - hits))).sum()
    return bins, float(error / weights.sum())


def _shares(
    given: Mapping[Any, float] | None,
    classes: tuple[Label, ...],
    unknown: tuple[Label, ...],
    targets: Ints,
) -> Floats | None:
    """Unknown labels of which `given` says nothing keep the share that they have among the bags."""
    if given is None:
        return None
    named = {place_of_class(label, classes + unknown, "class_shares") for label in given}
    shares = np.bincount(targets, minlength=len(classes + unknown)) / len(targets)
    places = sorted({*range(len(classes)), *named})
    stated = site_shares(given, tuple((classes + unknown)[place] for place in places))
    assert stated is not None
    shares[places] = stated * shares[places].sum()
    return shares


def _labelled_member(bags: Bags, targets: Ints, members: Ints) -> int:
    """Return the bag that speaks for a group, whose labelled bags must agree."""
    if len(set(targets[members].tolist()) - {-1}) > 1:
        group = quote(bags.groups[members[0]] if bags.groups else None)
        raise InputError(f"by: the bags of group {group} differ in their labels", "mixed_labels")
    return int(members[targets[members].argmax()])


def _probabilities(
    decisions: Decisions, rows: Ints, hits: Array, weights: Floats
) -> dict[str, Any]:
    found: dict[str, Any] = dict.fromkeys(("calibration", "ece", "review"))
    if decisions.probabilities is not None:
        confidence = decisions.probabilities[rows, decisions.chosen[rows]]
        found["calibration"], found["ece"] = reliability(confidence, hits, weights)
    if decisions.review is not None:
        kept = weights * ~decisions.review[rows]
        error = float(np.average(~hits, weights=kept)) if kept.any() else None
        found["review"] = {"kept": float(kept.sum() / weights.sum()), "error": error}
    return found


def _roc(model: Model, place: int, leads: Floats, members: Array) -> dict[str, Any]:
    """A point calls the bags whose score for the class leads the next by its threshold or more."""
    fpr, tpr, thresholds = roc_curve(members, leads)
    thresholds[0] = np.nextafter(leads.max(), np.inf)
    kept = np.arange(len(fpr))
    if len(fpr) > _ROC_POINTS:
        kept = np.unique(np.searchsorted(fpr + tpr, np.linspace(0, 2, _ROC_POINTS)))
    # With two classes a lead is twice the score, and a threshold is given as the score.
    thresholds, chances = thresholds[kept] / (1 + (len(model.classes) == 2)), None
    if len(model.classes) == 2 and model.head.is_calibrated:
        chances = model.head.probabilities(np.outer(thresholds, [-1, 1]))[:, 1].tolist()
    points = {"fpr": fpr[kept].tolist(), "tpr": tpr[kept].tolist()}
    limits = {"thresholds": thresholds.tolist(), "probabilities": chances}
    return {"label": model.classes[place], **points, **limits}


def _per_class(
    classes: tuple[Label, ...], targets: Ints, chosen: Ints, weights: Floats
) -> list[dict[str, Any]]:
    precisions, recalls, *_ = precision_recall_fscore_support(
        targets, chosen, labels=range(len(classes)), sample_weight=weights, zero_division=np.nan
    )
    counts = np.bincount(targets, minlength=len(classes))
    return [
        {"label": label, "count": int(count)}
        | {name: None if np.isnan(v) else float(v) for name, v in (("recall", r), ("precision", p))}
        for label, count, r, p in zip(classes, counts, recalls, precisions, strict=False)
    ]


def _warnings(
    n_seen: int, all_seen: bool, n_pooled: int, n_copies: int, unknown: tuple[Label, ...]
) -> list[str]:
    fitted = (
        f"the model was fitted on {'all ' * all_seen}{n_seen} of the labelled bags or their groups"
    )
    texts = {
        f"{fitted}, so these figures overstate how it does on new bags": all_seen,
        f"{fitted}, so they are left out of these figures": n_seen and not all_seen,
        f"the model learnt from {n_pooled} of these bags without their labels; "
        "it may do slightly worse on new ones": n_pooled,
        f"{n_copies} labelled bags are copies of others, and do not narrow the interval": n_copies,
        f"the model does not know {quote_some(unknown)}, so those bags count as wrong; "
        "adapt it with new_classes to add them": unknown,
    }
    return [text for text, applies in texts.items() if applies]
