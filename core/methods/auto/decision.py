"""From scores whose zero lies midway between the classes to log-odds that mind their sizes."""

import numpy as np
from scipy import optimize, special

from core.data.arrays import Floats
from core.methods.auto.experts import Expert, Labels, significant_share

_SHIFT_SPREAD = 0.2
_SCALE_SPREAD = 1.0
_PRIOR_POWERS = (1.0, 0.75, 0.5)
_RARE_CALLED = 0.8


def to_logits(expert: Expert, labels: Labels, class_weights: Floats) -> tuple[Expert, bool]:
    """Return the expert as log-odds, and whether they were tilted towards the rare classes.

    Unless `class_weights` differ, a tilt keeps a weak model from never naming a rare class.
    """
    prior = _log_prior(labels)
    scale, shift = fit_logistic(expert.held[expert.scored], labels.take(expert.scored), prior)
    logits = (expert * scale).shifted(shift)
    if np.ptp(class_weights):
        weighted = np.log(labels.counts * class_weights)
        return logits.shifted(weighted - weighted.mean()), False
    is_rare = prior < -np.log(2) / 2
    wanted = _RARE_CALLED * is_rare[labels.targets[expert.scored]].sum()
    for power in _PRIOR_POWERS:
        if is_rare[(logits.held[expert.scored] + power * prior).argmax(axis=1)].sum() >= wanted:
            break
    return logits.shifted(power * prior), power < 1


def fit_logistic(scores: Floats, labels: Labels, prior: Floats) -> tuple[float, Floats]:
    """Fit softmax(scale · scores + shift + `prior`), with both drawn to 1 and 0 by few bags."""
    truth = np.eye(labels.n_classes)[labels.targets]

    def cost(point: Floats) -> tuple[float, Floats]:
        scaled, shift = np.exp(point[0]) * scores, point[1:]
        logs = special.log_softmax(scaled + shift + prior, axis=1)
        errors = np.exp(logs) - truth
        pull = np.concatenate([[point[0] / _SCALE_SPREAD**2], shift / _SHIFT_SPREAD**2])
        slope = np.concatenate([[np.sum(errors * scaled)], errors.sum(axis=0)])
        return float(point @ pull / 2 - np.sum(truth * logs)), slope + pull

    start, bounds = np.zeros(1 + labels.n_classes), [(-5, 5)] * (1 + labels.n_classes)
    best = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(np.exp(best[0])), best[1:] - best[1:].mean()


def _log_prior(labels: Labels) -> Floats:
    """Return the centred log sizes of the classes, as far as they differ by more than chance."""
    counts, logs = labels.counts, np.log(labels.counts)
    chi_square = float(np.sum((counts - counts.mean()) ** 2) / counts.mean())
    return np.asarray((logs - logs.mean()) * significant_share(chi_square, labels.n_classes - 1))
