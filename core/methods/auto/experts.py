"""Scorers that can be added together, and the labels that judge them.

An expert scores only the classes that have a labelled bag, and a bag's scores add up to zero.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.data.arrays import Array, Floats, Ints

_TEMPERING = 0.75
_SIGNIFICANCE = 2.0
_NOTHING = 1e-9


@dataclass(frozen=True)
class Expert:
    """scores = blocks @ `weights` + `source` · the source's + `dtc` · DTC's + `bias`."""

    held: Floats
    """Its scores for labelled bags that it has not seen; NaN for those that it always saw."""
    bias: Floats
    weights: Floats | float = 0.0
    source: float = 0.0
    dtc: float = 0.0

    def __add__(self, other: "Expert") -> "Expert":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Expert(*(mine + theirs for mine, theirs in pairs))

    def __mul__(self, factor: float) -> "Expert":
        return Expert(*(factor * value for value in vars(self).values()))

    @property
    def scored(self) -> Array:
        """A mask of the bags that have held-out scores."""
        return np.asarray(np.isfinite(self.held[:, 0]))

    def shifted(self, shift: Floats) -> "Expert":
        return replace(self, held=self.held + shift, bias=self.bias + shift)

    def standardised(self) -> "Expert":
        """Scale the held-out scores to unit spread, if they have any."""
        size = spread(self.held[self.scored])
        return self * (1 / size) if size > _NOTHING else self


@dataclass(frozen=True)
class Labels:
    """Each labelled bag's place among the classes that have one, and its group."""

    targets: Ints
    groups: Ints
    n_classes: int

    def take(self, rows: Array) -> "Labels":
        return Labels(self.targets[rows], self.groups[rows], self.n_classes)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.targets, minlength=self.n_classes)

    @cached_property
    def codes(self) -> Floats:
        """One column for each class: its indicator, centred."""
        return np.asarray(np.eye(self.n_classes)[self.targets] - self.counts / len(self.targets))

    @cached_property
    def n_independent(self) -> int:
        """Bags of one class and one group count as one."""
        return len(np.unique(self.groups * self.n_classes + self.targets))

    def correlation(self, scores: Floats) -> float:
        sizes = spread(scores) * spread(self.codes)
        return float(np.mean(scores * self.codes) / sizes) if sizes > 0 else 0.0

    def evidence(self, correlations: Floats) -> Floats:
        """Return the log-likelihood ratio, against chance, of scores that correlate so well."""
        return -self.n_independent / 2 * np.log1p(-(np.clip(correlations, 0, 0.999) ** 2))

    def posterior(self, correlations: Floats, prior: Floats | float = 1.0) -> Floats:
        """Weigh candidates. The evidence is tempered, as held-out scores are not independent."""
        evidence = _TEMPERING * self.evidence(correlations)
        weights = prior * np.exp(evidence - evidence.max())
        return np.asarray(weights / weights.sum())

    def class_means(self, scores: Floats) -> Floats:
        """Return the mean scores of each class; a class without bags gets the overall mean."""
        centre = scores.mean(axis=0)
        sums = np.eye(self.n_classes)[self.targets].T @ (scores - centre)
        return np.asarray(centre + sums / np.maximum(self.counts, 1)[:, None])

    def noise(self, scores: Floats) -> float:
        """Return the variance within classes, drawn towards the total as if by one more bag."""
        errors = scores - self.class_means(scores)[self.targets]
        freedom = len(scores) - np.count_nonzero(self.counts)
        return float(((errors**2).sum() / self.n_classes + spread(scores) ** 2) / (freedom + 1))


def spread(scores: Floats) -> float:
    return float(np.sqrt(scores.var(axis=0).mean())) if len(scores) else 0.0


def significant_share(size: float, noise: float) -> float:
    """Return how much of a squared deviation to believe, given what chance alone would give."""
    return max(0.0, 1 - _SIGNIFICANCE * noise / size) if size > 0 else 0.0


def recentred(expert: Expert, labels: Labels) -> Expert:
    """Move an expert's zero to midway between the classes, as far as it is clearly elsewhere."""
    held, labels = expert.held[expert.scored], labels.take(expert.scored)
    offset = labels.class_means(held).mean(axis=0)
    noise = labels.noise(held) * np.mean(1 / np.maximum(labels.counts, 1)) / labels.n_classes
    return expert.shifted(-offset * significant_share(float(np.mean(offset**2)), float(noise)))
