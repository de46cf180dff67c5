"""The AUC, and each bag's part in it, which scikit-learn does not give."""

import numpy as np

from core.data.arrays import Array, Floats


def misranked(scores: Floats, positive: Array, weights: Floats | float = 1.0) -> Floats:
    """Count, for each bag, the bags of the other sign that it is on the wrong side of.

    A tie counts as half.
    """
    levels = np.unique(scores, return_inverse=True)[1]
    positives, negatives = (np.bincount(levels, weights * side) for side in (positive, ~positive))
    above = negatives.sum() - np.cumsum(negatives) + negatives / 2
    below = np.cumsum(positives) - positives / 2
    return np.where(positive, above[levels], below[levels])


def n_pairs(positive: Array, weights: Floats | float = 1.0) -> float:
    return float(np.sum(weights * positive) * np.sum(weights * ~positive))


def auc(scores: Floats, positive: Array, weights: Floats | float = 1.0) -> float:
    wrong = np.sum(misranked(scores, positive, weights) * weights * positive)
    return float(1 - wrong / n_pairs(positive, weights))
