"""Probabilities for a site's bags, from held-out scores."""

import math
from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from core.data.arrays import Floats, Ints
from core.fit.evidence import Evidence
from core.model.form import by_class

_CAUTIOUS_ODDS = 2.0
"""Without evidence, a typical bag's class is this many times as likely as all the others."""
_PRIOR_SPREAD = 1.0  # of the scale's logarithm: a factor of e either way is no surprise
_SHIFT_SPREAD = 2.0  # of the log-odds at a score of zero, where they are fitted
_FEW_BAGS = 20  # with fewer, the prior still decides much of the scale


def calibrate(
    evidence: Evidence, own_scores: Callable[[], Floats], shares: Floats | None, *, shifted: bool
) -> tuple[float, Floats, list[str]]:
    """Return s and b for which softmax(s · class scores + b) are the probabilities, and warnings.

    b is zero unless there are `shares`, or two classes may be `shifted`. Without evidence it falls
    back on the model's `own_scores` for the site's bags.
    """
    count = len(evidence.targets)
    scores = by_class(evidence.scores if count else own_scores())
    bias = np.zeros(scores.shape[1])
    if not count:
        scale = _cautious_scale(scores)
    elif len(bias) == 2 and np.ptp(evidence.targets) and (shifted or shares is not None):
        scale, bias[1] = _fit_scale_and_shift(scores, evidence.targets)
    else:
        scale = fit_scale(scores, evidence.targets)
    if shares is not None:
        is_whole = count and len(np.unique(evidence.targets)) == len(shares)
        if evidence.pool is not None or not is_whole:
            site = by_class(own_scores() if evidence.pool is None else evidence.pool)
            bias = _matching_bias(scale * site, np.ones(len(site)), shares)
        else:
            bias = _matching_bias(scale * scores, evidence.weights, shares)
    return scale, bias, _calibration_warnings(count)


def fit_scale(scores: Floats, targets: Ints) -> float:
    """Return the s for which softmax(s · scores) best predicts the targets.

    One imaginary mistake, spread over all the bags, keeps s finite on separable scores, and a
    log-normal prior around the cautious scale steadies it when the bags are few.
    """
    cautious, cost = _likelihood(by_class(scores), targets)
    best = optimize.minimize_scalar(cost, bounds=(-10, 10), method="bounded")
    return cautious * math.exp(best.x)


def _fit_scale_and_shift(scores: Floats, targets: Ints) -> tuple[float, float]:
    cautious, cost = _likelihood(scores, targets)
    best = optimize.minimize(lambda point: cost(*point), [0, 0], bounds=[(-10, 10), (-30, 30)]).x
    return cautious * math.exp(best[0]), float(best[1])


def _likelihood(scores: Floats, targets: Ints) -> tuple[float, Callable[..., float]]:
    """Return the cautious scale, and the cost of a scale relative to it with a shift."""
    cautious, (n, n_classes) = _cautious_scale(scores), scores.shape
    scores = cautious * (scores - scores.max(axis=1, keepdims=True))
    doubt, last = 1 / (n + 2), np.eye(n_classes)[-1]
    wanted = np.full(scores.shape, doubt / (n_classes - 1))
    wanted[np.arange(n), targets] = 1 - doubt

    def cost(log_ratio: float, shift: float = 0.0) -> float:
        logs = special.log_softmax(math.exp(log_ratio) * scores + shift * last, axis=1)
        prior = (log_ratio / _PRIOR_SPREAD) ** 2 + (shift / _SHIFT_SPREAD) ** 2
        return float(prior / 2 - np.sum(wanted * logs))

    return cautious, cost


def _matching_bias(logits: Floats, weights: Floats, shares: Floats) -> Floats:
    """Return the bias under which the bags' mean probabilities are `shares`."""

    def cost(bias: Floats) -> tuple[float, Floats]:
        totals = special.logsumexp(logits + bias, axis=1)
        means = np.average(np.exp(logits + bias - totals[:, None]), axis=0, weights=weights)
        return float(np.average(totals, weights=weights) - shares @ bias), means - shares

    bias = optimize.minimize(cost, np.log(shares), jac=True, method="L-BFGS-B", tol=1e-10).x
    return np.asarray(bias - bias[0])


def brier_scores(scores: Floats, targets: Ints) -> Floats:
    """Return each bag's Brier score once held-out scores are calibrated, whatever their scale."""
    errors = special.softmax(fit_scale(scores, targets) * by_class(scores), axis=1)
    errors[np.arange(len(targets)), targets] -= 1
    return np.asarray(np.sum(errors**2, axis=1))


def _cautious_scale(scores: Floats) -> float:
    n_classes = scores.shape[1]
    leads = (scores.max(axis=1) - scores.mean(axis=1)) * n_classes / (n_classes - 1)
    typical = float(np.mean(leads))
    return math.log(_CAUTIOUS_ODDS * (n_classes - 1)) / (typical if typical > 1e-100 else 1.0)


def _calibration_warnings(count: int) -> list[str]:
    if not count:
        return [
            "the probabilities are a cautious guess and not calibrated: that takes labelled bags, "
            "of more than one group if they have groups"
        ]
    if count < _FEW_BAGS:
        return [f"the probabilities are rough: they rest on only {count} held-out bags"]
    return []
