"""The AUC, and each bag's part in it, which scikit-learn does not give."""

import numpy as np
from scipy.stats import rankdata

from core.data.arrays import Array, Floats


def misranked(scores: Floats, positive: Array) -> Floats:
    """Count, for each bag, the bags of the other sign that it is on the wrong side of.

    A tie counts as half.
    """
    others_below: Floats = rankdata(scores)
    for side in (positive, ~positive):
        others_below[side] -= rankdata(scores[side])
    return np.where(positive, np.sum(~positive) - others_below, others_below)


def n_pairs(positive: Array) -> int:
    return int(positive.sum()) * int(np.sum(~positive))


def auc(scores: Floats, positive: Array) -> float:
    return float(1 - misranked(scores, positive)[positive].sum() / n_pairs(positive))
