"""Probabilities, and the threshold for a required recall, from out-of-fold scores."""

import math
from typing import Any

import numpy as np
from scipy import optimize, special, stats

from core.data.arrays import Array, Floats, Ints
from core.fit.problem import Problem
from core.model.form import Model, replace, row_scores
from core.model.parts import Calibration

RECALL_CONFIDENCE = 0.9
"""How sure it must be that new bags reach `min_recall`."""

_CAUTIOUS_ODDS = 2.0
"""Without evidence, a typical bag's class is this many times as likely as all the others."""
_PRIOR_SPREAD = 1.0  # of the scale's logarithm: a factor of e either way is no surprise
_FEW_BAGS = 20  # with fewer, the prior still decides much of the scale


def calibrate(
    model: Model,
    problem: Problem,
    held_out: Floats | None,
    min_recall: float | None = None,
    positive: int | None = None,
) -> tuple[Model, dict[str, Any], list[str]]:
    """Return the model with probabilities and its threshold, entries for the report, and warnings.

    `held_out` has a row of NaN for each bag that no fold scored. `positive` comes from
    `core.fit.problem.recall_class`.
    """
    scores = np.full(problem.signs.shape, np.nan) if held_out is None else held_out
    scores = np.asarray(scores, np.float64).reshape(len(problem.targets), -1)
    scored = np.isfinite(scores).all(axis=1)
    count = int(scored.sum())
    if count:
        scores, targets = scores[scored], problem.targets[scored]
        scale = fit_scale(scores, targets)
    else:
        scores, targets = row_scores(model, problem.bags), problem.targets
        scale = _cautious_scale(_by_class(scores))
    report: dict[str, Any] = {"calibration": {"n_bags": count}}
    warnings, move = _calibration_warnings(count), 0.0
    if min_recall is not None and positive is not None:
        side = 1.0 if positive else -1.0
        move, outcome = _reach_recall(
            side * scores[:, 0], targets == positive, min_recall, count > 0
        )
        report["threshold"] = outcome
        warnings += _recall_warnings(outcome, min_recall)
        move *= side
    calibration = Calibration(scale, -2 * scale * move if move else 0.0)
    return (
        replace(model, intercept=model.intercept + move, calibration=calibration),
        report,
        warnings,
    )


def fit_scale(scores: Floats, targets: Ints) -> float:
    """Return the s for which softmax(s · scores) best predicts the targets.

    One imaginary mistake, spread over all the bags, keeps s finite on separable scores, and a
    log-normal prior around the cautious scale steadies it when the bags are few.
    """
    scores = _by_class(scores)
    cautious, (n, n_classes) = _cautious_scale(scores), scores.shape
    scores = cautious * (scores - scores.max(axis=1, keepdims=True))
    doubt = 1 / (n + 2)
    wanted = np.full(scores.shape, doubt / (n_classes - 1))
    wanted[np.arange(n), targets] = 1 - doubt

    def cost(log_ratio: float) -> float:
        logs = special.log_softmax(math.exp(log_ratio) * scores, axis=1)
        return float((log_ratio / _PRIOR_SPREAD) ** 2 / 2 - np.sum(wanted * logs))

    best = optimize.minimize_scalar(cost, bounds=(-10, 10), method="bounded")
    return cautious * math.exp(best.x)


def brier_scores(scores: Floats, targets: Ints) -> Floats:
    """Return each bag's Brier score once held-out scores are calibrated, whatever their scale."""
    errors = special.softmax(fit_scale(scores, targets) * _by_class(scores), axis=1)
    errors[np.arange(len(targets)), targets] -= 1
    return np.asarray(np.sum(errors**2, axis=1))


def _by_class(scores: Floats) -> Floats:
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def _cautious_scale(scores: Floats) -> float:
    n_classes = scores.shape[1]
    leads = (scores.max(axis=1) - scores.mean(axis=1)) * n_classes / (n_classes - 1)
    typical = float(np.mean(leads))
    return math.log(_CAUTIOUS_ODDS * (n_classes - 1)) / (typical if typical > 1e-100 else 1.0)


def _reach_recall(
    scores: Floats, is_positive: Array, recall: float, out_of_fold: bool
) -> tuple[float, dict[str, Any]]:
    """Return what to add to `scores`, which rise with the positive class, and what that gives."""
    positives, negatives = np.sort(scores[is_positive]), scores[~is_positive]
    move, assured = 0.0, False
    if len(positives):
        threshold, assured = _lower_bound(positives, recall)
        # The hair's breadth keeps bags that tie with the threshold on the positive side.
        move = max(0.0, 1e-4 * (float(np.abs(scores).mean()) or 1.0) - threshold)
    return move, {
        "moved_by": move,
        "recall": float(np.mean(positives + move > 0)) if len(positives) else None,
        "specificity": float(np.mean(negatives + move <= 0)) if len(negatives) else None,
        "n_positives": len(positives),
        "assured": assured and out_of_fold,
    }


def _lower_bound(ordered: Floats, recall: float) -> tuple[float, bool]:
    """Return a score that the share `recall` of new positives pass, and whether that is assured.

    The k-th lowest of n scores will do if, with the required confidence, k or more of them lie
    below the true quantile. Where not even the lowest will do, a normal tail stands in.
    """
    n = len(ordered)
    rank = np.count_nonzero(stats.binom.sf(np.arange(n), n, 1 - recall) >= RECALL_CONFIDENCE)
    if rank:
        return float(ordered[rank - 1]), True
    if n == 1:
        return float(ordered[0]), False
    reach = stats.norm.ppf(min(recall, 0.999)) * math.sqrt(n)
    spreads = stats.nct.ppf(RECALL_CONFIDENCE, n - 1, reach) / math.sqrt(n)
    return float(min(ordered[0], ordered.mean() - spreads * ordered.std(ddof=1))), False


def _calibration_warnings(count: int) -> list[str]:
    if not count:
        return [
            "no bag could be held out, so the probabilities are a cautious guess and not "
            "calibrated; label more bags, from more than one group"
        ]
    if count < _FEW_BAGS:
        return [f"the probabilities are rough: they rest on only {count} held-out bags"]
    return []


def _recall_warnings(outcome: dict[str, Any], recall: float) -> list[str]:
    if outcome["assured"]:
        return []
    if not outcome["n_positives"]:
        return ["min_recall was not applied: no positive bag could be scored; label some"]
    if recall == 1:
        return ["min_recall: no number of labels can assure a recall of 1 on new bags"]
    needed = math.ceil(math.log(1 - RECALL_CONFIDENCE) / math.log(recall))
    return [
        f"min_recall: the threshold is an estimate from {outcome['n_positives']} positive bags; "
        f"to assure a recall of {recall:g} on new bags takes {needed} or more, held out"
    ]
