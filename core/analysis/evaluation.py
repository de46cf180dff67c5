"""How well a model does on labelled bags."""

from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit
from sklearn.metrics import roc_curve

from core.data.arrays import Array, Floats, Ints
from core.data.bags import Bags, class_indices
from core.data.labels import Label
from core.errors import InputError
from core.fit.folds import group_codes
from core.fit.metrics import auc
from core.model.form import Model, adopt_classes, class_scores

Z_95 = float(ndtri(0.975))
_ROC_POINTS = 101  # a plot shows no more
_CONFIDENCE_BINS = 10  # the usual number for the expected calibration error


def evaluate(model: Model, bags: Bags) -> dict[str, Any]:
    """Score the labelled ones among aligned bags; the result is plain JSON values."""
    known = bags.labelled
    if not known.any():
        raise InputError(f"none of the {len(bags)} bags has a label", "no_labelled_bags")
    model = adopt_classes(model, bags, "the model")
    targets = class_indices(bags, model.classes)[known]
    scores = class_scores(model, bags)[known]
    predicted = scores.argmax(axis=1)
    confusion = np.zeros((len(model.classes),) * 2, np.int64)
    np.add.at(confusion, (targets, predicted), 1)
    bins, ece = None, None
    if model.calibration is not None:
        confidence = model.calibration.probabilities(scores)[np.arange(len(scores)), predicted]
        bins, ece = reliability(confidence, predicted == targets)
    return {
        "n_bags": len(targets),
        "classes": list(model.classes),
        **estimate(scores, targets, group_codes(bags)[known]),
        "confusion_matrix": confusion.tolist(),
        "per_class": _per_class(confusion, model.classes),
        "roc": [
            _roc(model.classes[place], margins, members)
            for place, margins, members in _one_against_rest(scores, targets)
        ],
        "calibration": bins,
        "ece": ece,
    }


def estimate(scores: Floats, targets: Ints, groups: Ints) -> dict[str, float | None]:
    """Summarise class scores: accuracy with its 95% interval, balanced accuracy and AUC."""
    hits = scores.argmax(axis=1) == targets
    low, high = wilson_interval(float(hits.mean()), effective_size(hits.astype(float), groups))
    counts = np.bincount(targets)
    areas = [auc(margins, members) for _, margins, members in _one_against_rest(scores, targets)]
    return {
        "accuracy": float(hits.mean()),
        "low": low,
        "high": high,
        "balanced_accuracy": float(
            np.mean(np.bincount(targets, hits)[counts > 0] / counts[counts > 0])
        ),
        "auc": float(np.mean(areas)) if areas else None,
    }


def wilson_interval(share: float, size: float) -> tuple[float, float]:
    """Return Wilson's 95% interval for a share seen in `size` independent trials."""
    pull = Z_95**2 / size
    middle = (share + pull / 2) / (1 + pull)
    half = float(np.sqrt(pull * share * (1 - share) + pull**2 / 4)) / (1 + pull)
    return min(max(middle - half, 0.0), share), max(min(middle + half, 1.0), share)


def effective_size(values: Floats, groups: Ints) -> float:
    """Return how many independent bags would give the mean of `values` the same variance.

    It is at most the number of bags, and at least what wholly alike groups would give.
    """
    codes = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(codes)
    least = float(sizes.sum() ** 2 / (sizes**2).sum())
    deviations = values - values.mean()
    if len(sizes) in (1, len(values)) or not deviations.any():
        return least
    between = (np.bincount(codes, deviations) ** 2).sum() * len(sizes) / (len(sizes) - 1)
    # The variance between few groups is itself a guess, so widen as Student's t would.
    inflation = (stdtrit(len(sizes) - 1, 0.975) / Z_95) ** 2 * between / (deviations**2).sum()
    return max(least, len(values) / max(float(inflation), 1.0))


def reliability(confidence: Floats, hits: Array) -> tuple[list[dict[str, float]], float]:
    """Return the filled bins of a reliability diagram, and the expected calibration error."""
    places = np.minimum((confidence * _CONFIDENCE_BINS).astype(int), _CONFIDENCE_BINS - 1)
    bins = [
        {
            "confidence": float(confidence[members].mean()),
            "accuracy": float(hits[members].mean()),
            "count": int(members.sum()),
        }
        for members in (places == place for place in np.unique(places))
    ]
    error = sum(row["count"] * abs(row["confidence"] - row["accuracy"]) for row in bins)
    return bins, error / len(hits)


def _one_against_rest(scores: Floats, targets: Ints) -> list[tuple[int, Floats, Array]]:
    """List (class, its lead over the best other class, its members) where a ROC curve exists."""
    present = np.unique(targets).tolist()
    if len(present) < 2:
        return []
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    leads = scores - np.where(scores == first[:, None], second[:, None], first[:, None])
    places = [1] if scores.shape[1] == 2 else present
    return [(place, leads[:, place], targets == place) for place in places]


def _roc(label: Label, margins: Floats, members: Array) -> dict[str, Any]:
    fpr, tpr, _ = roc_curve(members, margins)
    if len(fpr) > _ROC_POINTS:
        kept = np.unique(np.searchsorted(fpr + tpr, np.linspace(0, 2, _ROC_POINTS)))
        fpr, tpr = fpr[kept], tpr[kept]
    return {"label": label, "fpr": fpr.tolist(), "tpr": tpr.tolist()}


def _per_class(confusion: Ints, classes: tuple[Label, ...]) -> list[dict[str, Any]]:
    totals = (np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0))
    return [
        {
            "label": label,
            "count": count,
            "recall": hits / count if count else None,
            "precision": hits / called if called else None,
        }
        for label, hits, count, called in zip(classes, *(t.tolist() for t in totals), strict=True)
    ]
