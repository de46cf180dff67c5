"""The optional parts of a `Model`.

A part is a dataclass of numbers, arrays and tuples of text, and is exported field by field. A
field marked `PER_FEATURE` has the features on its last axis, and follows their order.
"""

from dataclasses import dataclass, field

import numpy as np

from core.data.arrays import Floats
from core.errors import InputError

PER_FEATURE = {"per_feature": True}


@dataclass(frozen=True, eq=False)
class Calibration:
    """Probabilities are softmax(`scale` · scores), so the top score is the most probable class.

    With two classes the second has probability sigmoid(2 · `scale` · g + `shift`). `shift` is zero
    unless a threshold was folded into the intercept, and then undoes that move.
    """

    scale: float
    shift: float = 0.0

    def __post_init__(self) -> None:
        if not self.scale > 0:
            raise InputError(f"calibration: the scale must be positive, got {self.scale}")

    def probabilities(self, scores: Floats) -> Floats:
        logits = self.scale * scores
        logits[:, -1] += self.shift
        odds: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds


@dataclass(frozen=True, eq=False)
class TaskTerms:
    """What each task adds to the shared weights, mean weights and intercept (tasks first)."""

    names: tuple[str, ...]
    weights: Floats
    intercept: Floats
    mean_weights: Floats = field(metadata=PER_FEATURE)


@dataclass(frozen=True, eq=False)
class Covariance:
    """D-SVM's dictionary B (pooled features × atoms) and α (binary tasks × atoms).

    It is a record of the fit, in the fit's own feature order; scoring does not use it.
    """

    atoms: Floats
    alpha: Floats
    floor: float


@dataclass(frozen=True, eq=False)
class DriftReference:
    """Statistics of the bags that a model was fitted on; `core.analysis.drift` explains them.

    Each array has two rows: one for the bags' levels and one for their spreads.
    """

    n_bags: float
    n_groups: float
    """The effective number: (Σ sizes)² / Σ sizes²."""
    freedom: float
    """How many independent features would vary as these do together."""
    kurtosis: float
    """How much more than that a single bag's squared distance varies, relative to its mean."""
    mean: Floats = field(metadata=PER_FEATURE)
    variance: Floats = field(metadata=PER_FEATURE)
    group_share: Floats = field(metadata=PER_FEATURE)
    """The share of the variance that lies between groups."""

    def __post_init__(self) -> None:
        arrays = (self.mean, self.variance, self.group_share)
        if any(np.shape(array) != (2, *np.shape(self.mean)[-1:]) for array in arrays):
            raise InputError("drift: expected arrays of two rows", "invalid_model")
        counts_fit = min(self.n_bags, self.n_groups, self.freedom) >= 1
        if not (
            counts_fit and min(self.kurtosis, self.variance.min(), self.group_share.min()) >= 0
        ):
            raise InputError("drift: a count or a variance is out of range", "invalid_model")


PARTS: dict[str, type] = {
    "calibration": Calibration,
    "tasks": TaskTerms,
    "covariance": Covariance,
    "drift": DriftReference,
}
