"""Weighing the ridge regressions, the source and DTC by their held-out scores.

Candidates are scaled to unit spread and judged by their correlation with the labels. Squared
error would do worse: ridge scores on few bags are small however well they rank.
"""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np
from scipy.special import expit

from core.data.arrays import Floats
from core.fit.space import Space
from core.methods.auto.experts import Expert, Labels, recentred, spread
from core.methods.auto.ridge import MAX_EXACT, Ridge, exact_ridges, large_ridge

_SOURCE_RATIOS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0)
_DOUBT_ODDS = 2.0
_DTC_SHARES = np.array([0.0, 0.25, 0.5, 0.75, 1.0])
_DTC_PRIOR = np.array([2.0, 3.0, 2.0, 1.0, 2.0])
_NOTHING = 1e-7


def regress(space: Space, labels: Labels, source: Expert | None, seed: int) -> Expert:
    """Average the ridge regressions, each with several shares of the standardised `source`."""
    given = np.zeros_like(labels.codes) if source is None else source.held
    ridges = _fit_ridges(space, labels, given, source is not None, seed)
    shares, coefficients, signal = _weigh(ridges, labels, given)
    parts = (
        _ridge_expert(space, ridge, labels, given, on_labels, on_source)
        for ridge, share, (on_labels, on_source, _) in zip(
            ridges, shares, coefficients, strict=True
        )
        if share >= shares.max() / 1000
    )
    learnt: Expert = reduce(add, parts)
    if source is None:
        return learnt.standardised()
    # Labels that teach nothing beyond chance only add noise, so the source keeps that share.
    n_scores = labels.n_classes - 1
    doubt = float(expit(np.log(_DOUBT_ODDS / n_scores) - n_scores * signal))
    blend = (learnt + source * float(coefficients[:, 2].sum())) * (1 - doubt) + source * doubt
    return blend.standardised()


def add_dtc(blend: Expert, dtc: Expert, labels: Labels) -> Expert:
    """Mix in DTC, at the share that the bags held out from both support."""
    both = blend.scored & dtc.scored
    judge = labels.take(both)
    if np.count_nonzero(judge.counts) < 2 or spread(dtc.held[both]) == 0:
        return blend
    dtc = recentred(dtc * (1 / spread(dtc.held[both])), labels)
    mixed = ((1 - share) * blend.held[both] + share * dtc.held[both] for share in _DTC_SHARES)
    weights = judge.posterior(np.array(list(map(judge.correlation, mixed))), _DTC_PRIOR)
    share = float(weights @ _DTC_SHARES)
    return (blend * (1 - share) + dtc * share).standardised()


def _fit_ridges(
    space: Space, labels: Labels, given: Floats, with_source: bool, seed: int
) -> list[Ridge]:
    """Fit all candidates; with many bags, find the best on a sample and fit that one."""
    mixes, targets = space.mixes(with_source=with_source), np.hstack([labels.codes, given])
    if len(targets) <= MAX_EXACT:
        return list(exact_ridges(space, mixes, np.arange(len(targets)), targets, labels.groups))
    rng = np.random.default_rng(seed)
    rarity = 1 / np.sqrt(labels.counts[labels.targets])
    rows = rng.choice(len(targets), MAX_EXACT, replace=False, p=rarity / rarity.sum())
    ridges = list(exact_ridges(space, mixes, rows, targets[rows], labels.groups[rows]))
    best = ridges[int(_weigh(ridges, labels.take(rows), given[rows])[0].argmax())]
    groups = labels.groups if np.ptp(labels.groups) else np.arange(len(targets))
    return [large_ridge(space, best, targets, groups, rng)]


def _weigh(ridges: Sequence[Ridge], labels: Labels, given: Floats) -> tuple[Floats, Floats, float]:
    """Return each ridge's weight, its weighted `_candidates`, and the evidence without a source."""
    scored = np.isfinite(ridges[0].held[:, 0])
    judge = labels.take(scored)
    candidates, correlations = [], []
    for ridge in ridges:
        terms = np.array([*np.hsplit(ridge.held[scored], 2), given[scored]])
        terms = (terms - terms.mean(axis=1, keepdims=True)).reshape(3, -1)
        candidates.append(_candidates(terms @ terms.T / terms.shape[1]))
        agreement = terms @ judge.codes.ravel() / terms.shape[1] / (spread(judge.codes) or 1.0)
        correlations.append(candidates[-1] @ agreement)
    weights = judge.posterior(np.array(correlations))
    signal = judge.evidence(np.maximum(correlations, 0)[:, 0].mean())
    return weights.sum(axis=1), np.einsum("rc,rck->rk", weights, candidates), float(signal)


def _candidates(gram: Floats) -> Floats:
    """List sums of unit spread over three terms: a ridge's fit of the labels, its fit of the
    source's scores, and those scores. The source enters whole, or less what the ridge explains.
    """

    def unit(vector: Floats) -> Floats:
        size = float(np.sqrt(np.maximum(vector @ gram @ vector, 0)))
        return vector / size if size > _NOTHING else 0 * vector

    learnt, whole, rest = map(unit, np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 1]]))
    sums = (learnt + ratio * form for form in (whole, rest) for ratio in _SOURCE_RATIOS)
    return np.array(list(map(unit, sums)))


def _ridge_expert(
    space: Space, ridge: Ridge, labels: Labels, given: Floats, on_labels: float, on_source: float
) -> Expert:
    """Return a sum of a ridge's two fits, with its zero midway between the classes."""
    weights = ridge.solve(on_labels * labels.codes + on_source * given)
    of_labels, of_source = np.hsplit(ridge.held, 2)
    held = on_labels * of_labels + on_source * of_source
    expert = Expert(held, -space.scores(weights)[: len(held)].mean(axis=0), weights)
    seen = held[expert.scored]
    middle = labels.take(expert.scored).class_means(seen).mean(axis=0)
    return expert.shifted(seen.mean(axis=0) - middle)
