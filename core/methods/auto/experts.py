"""Scorers that can be added together, and the labels that judge them.

The bags of one fit are its labelled ones, followed by its unlabelled ones. A scorer has a column
for each class, and a bag's scores add up to zero.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.data.arrays import Array, Floats, Ints

NOTHING = 1e-7
"""Scores that should be of about unit spread, and vary less than this, vary only by rounding."""
_TEMPERING = 0.5  # held-out scores share their training bags, so they count as half as many
_SIGNIFICANCE = 2.0  # a squared deviation is believed from twice what chance gives


@dataclass(frozen=True)
class Expert:
    """scores = blocks @ `weights` + `source` · the source's + `dtc` · DTC's change + `bias`."""

    held: Floats
    """Its scores for the bags of the fit, each made without that bag's own label."""
    bias: Floats | float = 0.0
    weights: Floats | float = 0.0
    source: float = 0.0
    dtc: float = 0.0

    def __add__(self, other: "Expert") -> "Expert":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Expert(*(mine + theirs for mine, theirs in pairs))

    def __mul__(self, factor: float) -> "Expert":
        return Expert(*(factor * value for value in vars(self).values()))

    def shifted(self, shift: Floats) -> "Expert":
        return replace(self, held=self.held + shift, bias=self.bias + shift)

    def standardised(self) -> "Expert":
        """Scale the scores to unit spread, if they have any."""
        return self * unit_factor(self.held)


@dataclass(frozen=True)
class Labels:
    """Each labelled bag's class and group. Some classes, or all, may have no bag."""

    targets: Ints
    groups: Ints
    n_classes: int

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Array) -> "Labels":
        return Labels(self.targets[rows], self.groups[rows], self.n_classes)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.targets, minlength=self.n_classes)

    @cached_property
    def present(self) -> Array:
        """A mask of the classes that have a bag."""
        return np.asarray(self.counts > 0)

    @property
    def tell_apart(self) -> bool:
        """Whether there are two classes to compare."""
        return bool(self.present.sum() > 1)

    @cached_property
    def indicators(self) -> Floats:
        return np.asarray(self.targets[:, None] == np.arange(self.n_classes), np.float64)

    @cached_property
    def codes(self) -> Floats:
        """One column for each class: its indicator, centred."""
        return np.asarray(self.indicators - self.counts / len(self))

    @cached_property
    def n_independent(self) -> int:
        """Bags of one class and one group count as one."""
        return len(np.unique(self.groups * self.n_classes + self.targets))

    def correlation(self, scores: Floats) -> float:
        scores = scores[: len(self)]
        sizes = spread(scores) * spread(self.codes)
        return float(np.mean(scores * self.codes) / sizes) if sizes > NOTHING else 0.0

    def evidence(self, correlations: Floats) -> Floats:
        """Return the log-likelihood ratio, against chance, of scores that correlate so well."""
        return -self.n_independent / 2 * np.log1p(-(np.clip(correlations, 0, 0.999) ** 2))

    def posterior(self, correlations: Floats, prior: Floats) -> Floats:
        """Weigh candidates by their tempered evidence. A label among many classes says more."""
        count = max(2, self.present.sum())
        evidence = _TEMPERING * np.sqrt(np.log2(count)) * self.evidence(correlations)
        weights = prior ** (1 / (count - 1)) * np.exp(evidence - evidence.max())
        return np.asarray(weights / weights.sum())

    def class_means(self, scores: Floats) -> Floats:
        """Return the mean scores of each class; zeros for a class without bags."""
        sums = self.indicators.T @ scores[: len(self)]
        return np.asarray(sums / np.maximum(self.counts, 1)[:, None])

    def midpoint(self, scores: Floats) -> Floats:
        """Return the point midway between the classes that have bags; zero for the others."""
        middle = self.class_means(scores)[self.present].mean(axis=0)
        return np.asarray((middle - middle[self.present].mean()) * self.present)

    def noise(self, scores: Floats) -> float:
        """Return the variance within classes, drawn towards the total as if by one more bag."""
        scores = scores[: len(self)]
        errors = scores - self.class_means(scores)[self.targets]
        freedom = len(self) - self.present.sum()
        return float(((errors**2).sum() / self.n_classes + spread(scores) ** 2) / (freedom + 1))


def spread(scores: Floats) -> float:
    """Return the root of the columns' mean variance."""
    if not len(scores):
        return 0.0
    centred = scores - np.ones(len(scores)) @ scores / len(scores)
    return float(np.sqrt(np.vdot(centred, centred) / centred.size))


def unit_factor(scores: Floats) -> float:
    """Return what brings `scores` to unit spread; 1 if they have none."""
    size = spread(scores)
    return 1 / size if size > NOTHING else 1.0


def significant_share(size: float, noise: float) -> float:
    """Return how much of a squared deviation to believe, given what chance alone would give."""
    return max(0.0, 1 - _SIGNIFICANCE * noise / size) if size > 0 else 0.0


def recentred(expert: Expert, labels: Labels) -> Expert:
    """Move an expert's zero to midway between the classes, as far as it is clearly elsewhere."""
    offset, counts = labels.midpoint(expert.held), labels.counts[labels.present]
    noise = labels.noise(expert.held) * np.mean(1 / counts) / len(counts)
    size = float(np.mean(offset[labels.present] ** 2))
    return expert.shifted(-offset * significant_share(size, float(noise)))
