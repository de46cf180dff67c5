"""The optional parts of a `Model`.

A part is a dataclass of numbers, arrays and tuples of text, and is exported field by field. A
field marked `PER_FEATURE` has the features on its last axis, and follows their order.
"""

from dataclasses import dataclass, field

import numpy as np

from core.data.arrays import Array, Floats, Ints
from core.errors import InputError, quote, quote_some

PER_FEATURE = {"per_feature": True}
EXTERNAL_KINDS = ("probabilities", "scores")


@dataclass(frozen=True, eq=False)
class Calibration:
    """Probabilities are softmax(`scale` · scores), so the top score is the most probable class.

    With two classes the second has probability sigmoid(2 · `scale` · g + `shift`). `shift` is zero
    unless the label changes at another probability than one half.
    """

    scale: float
    shift: float = 0.0
    task_shifts: Floats | None = None
    """What each of the model's tasks adds to `shift`, if they were not calibrated together."""

    def __post_init__(self) -> None:
        if not self.scale > 0:
            raise InputError(f"calibration: the scale must be positive, got {self.scale}")

    def shifts(self, places: Ints | None) -> Floats | float:
        """Return the shift of bags with these places among the tasks, where -1 is no task."""
        if self.task_shifts is None or places is None:
            return self.shift
        return np.asarray(self.shift + np.append(self.task_shifts, 0.0)[places])

    def probabilities(self, scores: Floats, places: Ints | None = None) -> Floats:
        logits = self.scale * scores
        logits[:, -1] += self.shifts(places)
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
    external_weights: Floats | None = None


@dataclass(frozen=True, eq=False)
class External:
    """The term on another model's output, which the bags carry as `external_scores`."""

    kind: str
    """One of `EXTERNAL_KINDS`."""
    weights: Floats
    """Rows of weights × that model's classes, which are the first of this model's."""

    def __post_init__(self) -> None:
        if self.kind not in EXTERNAL_KINDS or np.ndim(self.weights) != 2:
            cause = f"expected one of {quote_some(EXTERNAL_KINDS)}, got {quote(self.kind)}"
            raise InputError(f"external: {cause}", "invalid_model")


@dataclass(frozen=True, eq=False)
class Review:
    """A bag goes to a person if its label's probability is below `confidence`."""

    confidence: float
    task_confidences: Floats | None = None
    """What each of the model's tasks has instead, if their bands were not chosen together."""

    def confidences(self, places: Ints | None) -> Floats | float:
        """Return the limit for bags with these places among the tasks, where -1 is no task."""
        if self.task_confidences is None or places is None:
            return self.confidence
        return np.asarray(np.append(self.task_confidences, self.confidence)[places])


@dataclass(frozen=True, eq=False)
class Columns:
    """The features that a model of very wide bags reads. Its weights cover only these."""

    indices: Ints
    width: int

    def __post_init__(self) -> None:
        kept = self.indices
        is_list = kept.ndim == 1 and kept.dtype.kind == "i" and len(np.unique(kept)) == len(kept)
        if not (is_list and len(kept) and kept.min() >= 0 and kept.max() < self.width):
            raise InputError("columns: expected distinct indices below the width", "invalid_model")


@dataclass(frozen=True, eq=False)
class Seen:
    """Short hashes of the bags that a model or an ancestor was fitted on, an entry for each."""

    exact: Ints
    near: Ints
    """See `core.data.fingerprints`."""
    targets: Ints
    """The place of its label among the classes, or -1 if it was used without one."""
    groups: Ints
    tasks: Ints
    """Hashes of the names; zero where there is none."""
    held_rows: Ints
    held_out: Floats
    """Row `held_rows[i]`, unless that is -1, has this model's scores as if without bag i."""
    feature_names: tuple[str, ...] = ()
    """The order of the features in the hashes."""
    is_whole: bool = True
    """False if an ancestor was adapted on bags of which there is no record."""

    def __post_init__(self) -> None:
        lists = (self.exact, self.near, self.targets, self.groups, self.tasks, self.held_rows)
        is_even = all(a.dtype == np.int64 and a.shape == (self.exact.size,) for a in lists)
        if not is_even or self.held_rows.max(initial=-1) >= len(self.held_out):
            raise InputError("seen: expected lists of integers of one length", "invalid_model")

    def scores(self) -> Floats:
        """Return the held-out scores with a row for each entry, which is NaN if it has none."""
        none = np.full((1, self.held_out.shape[1]), np.nan)
        return np.asarray(np.vstack([self.held_out, none])[self.held_rows.clip(min=-1)])


@dataclass(frozen=True, eq=False)
class Start:
    """The file of the model that a fit started from, so that a later round can start there too."""

    file: Array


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
    "external": External,
    "review": Review,
    "columns": Columns,
    "seen": Seen,
    "start": Start,
}
