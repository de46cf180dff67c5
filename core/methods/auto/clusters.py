"""What the unlabelled bags teach: moving the boundaries between classes into the gaps.

In each round, the bags get their current scores as soft labels, and a ridge regression predicts
each bag's from all the others'. Its scores, added to those of the start, are the next ones.

A first pass lets the classes find their own sizes. That is right where they form clusters, and
wrong where it only cuts one cloud in half. So a second pass takes from the first only as much as
its classes stand apart, and otherwise keeps the start's class sizes and most of its scores.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from core.data.arrays import Floats, Ints
from core.methods.auto.decision import fit_logistic, fit_shift, match_shares
from core.methods.auto.experts import Expert, Labels, unit_factor
from core.methods.auto.smoothing import SiteRidge

_FREE_ROUNDS = 12  # a class that the start seldom names takes about this long to grow
_FINAL_ROUNDS = 6
_SETTLED = 0.01  # of the scores' spread: a round that moves them less changes next to no answer
_SHARPNESS = 3.0  # soft labels are nearly hard a spread away from a boundary
_FREE_ANCHOR = 0.5  # the start's weight; with less, clusters that are not classes take over
_SMALL_CLASS = 0.1  # of an even share: a smaller class may be absent, so is not helped to grow

_SEPARATION = (0.73, 0.81)
"""From no clusters to clear ones. Halving one normal cloud gives 2/π, self-training adds a little
to that, and even a flat distribution gives 0.75."""
_ANCHOR = (1.25, 0.4)  # the start's weight, from no clusters to clear ones
_CONFIDENCE = (1.2, 4.0)  # the spread of the log-odds, likewise
_LABELS_AS_POOL = 1000  # this many labels teach as much as the unlabelled bags can

_LABEL_SCALE = 1.5  # log-odds for each unit of spread, when labels move a threshold
_SHIFT_SPREAD = 0.6  # how far off, in log-odds, a threshold may well be
_SHARES_WORTH = 12.0  # bags; so little that clear clusters overrule shares that are a guess
_SHARES_SPREAD = 0.4  # of the scores' spread: how far shares may well move a threshold


@dataclass(frozen=True)
class Clusters:
    """Self-training on the bags of one fit. `shares` are the site's classes', if they are known."""

    ridge: SiteRidge
    labels: Labels
    shares: Floats | None

    def learn(self, start: Expert) -> tuple[Expert, float]:
        """Return log-odds from a standardised `start`, and the clusters' clarity from 0 to 1."""
        n, given = len(self.labels), start.held
        taught = n / min(len(given) - n, _LABELS_AS_POOL)
        free, smooth = self._roam(given, _FREE_ANCHOR + taught)
        belief = _belief(given, free, smooth)
        clarity = float(belief.mean())
        anchor = float(np.interp(clarity, (0, 1), _ANCHOR)) + taught

        def sizes(scale: float) -> Floats:
            both = belief * softmax(scale * free, 1) + (1 - belief) * softmax(scale * given, 1)
            return np.asarray(both.mean(axis=0))

        scores, wanted = given + belief * (free - given), sizes(_SHARPNESS)
        for _ in range(_FINAL_ROUNDS):
            scores = scores + match_shares(_SHARPNESS * scores, wanted) / _SHARPNESS
            targets = self._targets(scores + self._pull(scores, clarity))
            scores = _unit(anchor * given + _unit(self.ridge.held(targets)))
        scale = float(np.interp(clarity, (0, 1), _CONFIDENCE))
        logits = (start * anchor + self.ridge.expert(targets).standardised()).standardised() * scale
        logits = logits.shifted(match_shares(logits.held, sizes(scale)))
        return self._settled(logits, clarity), clarity

    def _roam(self, given: Floats, anchor: float) -> tuple[Floats, Floats]:
        """Keep each boundary midway between its classes; return the scores and the ridge's part."""
        scores = given + self._pull(given, 1.0)
        for _ in range(_FREE_ROUNDS):
            before = scores
            members = softmax(log_softmax(_SHARPNESS * scores, axis=1), axis=0)
            targets = self._targets(scores)
            sizes = targets.mean(axis=0)
            # A regression shrinks small classes most, which would starve them round by round.
            evening = 1 / np.sqrt(sizes * (1 - sizes) + _SMALL_CLASS / len(sizes))
            smooth = _unit(self.ridge.held(targets) * evening)
            scores = _unit(anchor * given + smooth)
            scores -= (members.T @ scores).mean(axis=0)
            scores += self._pull(scores, 1.0)
            if np.mean((scores - before) ** 2) < _SETTLED**2:
                break
        return scores, smooth

    def _targets(self, scores: Floats) -> Floats:
        targets: Floats = softmax(_SHARPNESS * scores, axis=1)
        targets[: len(self.labels)] = self.labels.indicators
        return targets

    def _pull(self, scores: Floats, clarity: float) -> Floats:
        """Return the move of the thresholds that the shares, or else the labels, ask for."""
        if self.shares is not None:
            return self._to_shares(_SHARPNESS * scores, clarity) / _SHARPNESS
        labels, shift = self.labels, np.zeros(scores.shape[1])
        if labels.tell_apart:
            logits = _LABEL_SCALE * scores[: len(labels), labels.present]
            mix = labels.counts[labels.present] / len(labels)
            shift[labels.present] = fit_shift(logits, mix, len(labels) * _SHIFT_SPREAD**2)
        return shift / _LABEL_SCALE

    def _to_shares(self, logits: Floats, clarity: float) -> Floats:
        assert self.shares is not None
        worth = _SHARES_WORTH / max(clarity, 1e-2)
        return fit_shift(logits, self.shares, worth * (_SHARES_SPREAD / unit_factor(logits)) ** 2)

    def _settled(self, logits: Expert, clarity: float) -> Expert:
        """Let the labels set the scale, and they or the shares the thresholds."""
        if self.labels.tell_apart:
            scale, shift = fit_logistic(logits.held, self.labels, 0.0, _SHIFT_SPREAD)
            logits = logits * scale
            if self.shares is None:
                return logits.shifted(shift)
        if self.shares is None:
            return logits
        return logits.shifted(self._to_shares(logits.held, clarity))


def separation(scores: Floats, classes: Ints) -> Floats:
    """For each two classes: the share of the variance of their scores' difference, among their
    bags, that would lie between the two if they were equally large.
    """
    members = np.asarray(classes[:, None] == np.arange(scores.shape[1]), np.float64)
    counts = members.sum(axis=0)
    leads = scores[np.arange(len(scores)), classes][:, None] - scores
    means = members.T @ leads / np.maximum(counts, 1)[:, None]
    squares = members.T @ (leads - means[classes]) ** 2
    between = ((means + means.T) / 2) ** 2
    within = (squares + squares.T) / np.maximum(counts + counts[:, None], 1)
    both = np.outer(counts > 1, counts > 1)
    return np.asarray(both * between / np.maximum(between + within, 1e-30))


def _belief(given: Floats, free: Floats, smooth: Floats) -> Floats:
    """For each bag, from 0 to 1: how clearly its new class stands apart from the one that the
    start gave it, or, if that is the same, from the runner-up.
    """
    *_, second, first = np.argsort(free, axis=1).T
    before = given.argmax(axis=1)
    apart = separation(smooth, first)[first, np.where(before == first, second, before)]
    return np.asarray(np.interp(apart, _SEPARATION, (0, 1))[:, None])


def _unit(scores: Floats) -> Floats:
    return scores * unit_factor(scores)
