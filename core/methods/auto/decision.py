"""From scores to log-odds: their scale, and thresholds that mind the classes' sizes."""

import numpy as np
from scipy import optimize, special

from core.data.arrays import Floats
from core.methods.auto.experts import Expert, Labels, significant_share

_MIDWAY_SPREAD = 0.2  # in log-odds: a zero that the same labels have placed is not far off
_SCALE_SPREAD = 1.0  # of the scale's logarithm
_PRIOR_POWERS = (1.0, 0.75, 0.5)
_RARE_CALLED = 0.8  # rare classes should be named nearly as often as they occur
_FIRM = 1e4  # leaves shares off by about its inverse
_NEWTON_ROUNDS = 30
_LONGEST_STEP = 1.5  # in log-odds; Newton's method overshoots where a softmax is flat


def to_logits(expert: Expert, labels: Labels, shares: Floats | None) -> tuple[Expert, Floats]:
    """Turn scores whose zero lies midway between the classes into log-odds, by the labels alone.

    Also returns the class shares that they assume: `shares`, or else about those of the labels.
    """
    prior = _log_prior(labels)
    scale, shift = fit_logistic(expert.held, labels, prior, _MIDWAY_SPREAD)
    prior = prior if shares is None else log_shares(shares)
    return (expert * scale).shifted(shift + prior), special.softmax(prior)


def favour_rare(logits: Expert, labels: Labels, shares: Floats) -> Floats:
    """Return a shift, often zero, that keeps a weak model from never naming a rare class."""
    prior = log_shares(shares)
    is_rare = labels.present & (prior < -np.log(2) / 2)
    wanted = _RARE_CALLED * is_rare[labels.targets].sum()
    for power in _PRIOR_POWERS:
        shift = (power - 1) * prior
        if is_rare[(logits.held[: len(labels)] + shift).argmax(axis=1)].sum() >= wanted:
            break
    return shift


def log_shares(shares: Floats) -> Floats:
    """Return centred logarithms. A share of zero is taken as very small."""
    logs = np.log(np.maximum(shares, 1 / _FIRM))
    return np.asarray(logs - logs.mean())


def fit_logistic(
    scores: Floats, labels: Labels, prior: Floats | float, shift_spread: float
) -> tuple[float, Floats]:
    """Fit softmax(scale · scores + shift + `prior`), with both drawn to 1 and 0 by few bags.

    Only classes with a label take part, so labelling only some says nothing against the others.
    """
    present = labels.present
    truth, scores = labels.indicators[:, present], scores[: len(labels), present]
    offset = np.broadcast_to(prior, present.shape)[present]

    def cost(point: Floats) -> tuple[float, Floats]:
        scaled, shift = np.exp(point[0]) * scores, point[1:]
        logs = special.log_softmax(scaled + shift + offset, axis=1)
        errors = np.exp(logs) - truth
        pull = np.concatenate([[point[0] / _SCALE_SPREAD**2], shift / shift_spread**2])
        slope = np.concatenate([[np.sum(errors * scaled)], errors.sum(axis=0)])
        return float(point @ pull / 2 - np.sum(truth * logs)), slope + pull

    start, shift = np.zeros(1 + len(offset)), np.zeros(len(present))
    best = optimize.minimize(
        cost, start, jac=True, method="L-BFGS-B", bounds=optimize.Bounds(-5, 5)
    )
    shift[present] = best.x[1:] - best.x[1:].mean()
    return float(np.exp(best.x[0])), shift


def fit_shift(logits: Floats, shares: Floats, firmness: float) -> Floats:
    """Return the b for which `firmness` · (`shares` − mean softmax(`logits` + b)) = b.

    That is the most likely shift under a normal prior, if `firmness` is the prior's variance times
    the number of bags that the shares were counted on.
    """
    shift, ridge = np.zeros(len(shares)), np.eye(len(shares)) / firmness
    for _ in range(_NEWTON_ROUNDS):
        chances = special.softmax(logits + shift, axis=1)
        means = chances.mean(axis=0)
        curvature = np.diag(means) - chances.T @ chances / len(chances) + ridge
        step = np.linalg.solve(curvature, shares - means - shift / firmness)
        size = np.abs(step).max()
        shift += step / max(1.0, size / _LONGEST_STEP)
        if size < 0.05:
            break
    return shift


def match_shares(logits: Floats, shares: Floats) -> Floats:
    """Return the shift of `logits` that makes the mean probabilities equal `shares`."""
    return fit_shift(logits, shares, _FIRM)


def _log_prior(labels: Labels) -> Floats:
    """Return the centred log sizes of the classes, as far as they differ by more than chance."""
    counts, prior = labels.counts[labels.present], np.zeros(labels.n_classes)
    chi_square = float(np.sum((counts - counts.mean()) ** 2) / counts.mean())
    logs = np.log(counts) - np.log(counts).mean()
    prior[labels.present] = logs * significant_share(chi_square, len(counts) - 1)
    return prior
