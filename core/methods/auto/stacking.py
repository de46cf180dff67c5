"""What the labels teach: weighing the ridge regressions, the source and DTC by held-out scores.

Candidates are scaled to unit spread and judged by their correlation with the labels. Squared
error would do worse: ridge scores on few bags are small however well they rank.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, softmax

from core.data.arrays import Floats, Ints
from core.fit.space import Space
from core.methods.auto.experts import NOTHING, Expert, Labels, recentred, spread
from core.methods.auto.ridge import MAX_EXACT, Ridge, exact_ridges, large_ridge

_SOURCE_RATIOS = np.array([0.0, 0.25, 0.5, 1.0, 2.0, 4.0])
_RATIO_PRIOR = np.tile(np.sqrt(0.25 + _SOURCE_RATIOS), 2)  # a tie goes to the source
_DOUBT_ODDS = 2.0  # before the labels are seen, that they teach nothing
_SHARES = np.array([0.0, 0.25, 0.5, 0.75, 1.0])
_SHARE_PRIOR = np.array([6.0, 3.0, 1.0, 0.5, 1.0])  # as a rule it adds little, or it wins alone
_FLATTERY = 2.0  # standard errors: the blend was picked from many candidates by these labels


def regress(space: Space, rows: Ints, labels: Labels, source: Expert | None, seed: int) -> Expert:
    """Average the ridge regressions, each with several shares of the standardised `source`.

    The labels, of two classes or more, are those of the first of `rows`.
    """
    n = len(labels)
    source = None if source is None else recentred(source, labels)
    given = np.zeros_like(labels.codes) if source is None else source.held[:n]
    ridges = _fit_ridges(space, rows[:n], labels, given, source is not None, seed)
    _, coefficients, signal = _weigh(ridges, labels, given)
    terms = list(zip(ridges, coefficients, strict=True))
    weights = np.asarray(sum(r.solve(c[0] * labels.codes + c[1] * given) for r, c in terms))
    scores = space.scores(weights)[rows]
    bias = -scores[:n].mean(axis=0)
    scores += bias
    scores[:n] = sum(c[:2] @ np.stack(np.hsplit(r.held, 2), axis=1) for r, c in terms)
    learnt = Expert(scores, bias, weights).shifted(-labels.midpoint(scores))
    if source is None:
        return learnt.standardised()
    trust = _trust(labels, given, signal)
    blend = (learnt + source * float(coefficients[:, 2].sum())) * trust + source * (1 - trust)
    return blend.standardised()


def mix_in(blend: Expert, other: Expert, labels: Labels) -> Expert:
    """Add another expert, at the share that the labels support."""
    other = recentred(other.standardised(), labels)
    mixed = ((1 - share) * blend.held + share * other.held for share in _SHARES)
    fits = np.array(list(map(labels.correlation, mixed)))
    luck = (1 - fits) / np.sqrt(labels.n_independent) / (labels.present.sum() - 1)
    fits -= _FLATTERY * luck * (1 - _SHARES)
    weights = softmax(labels.evidence(fits) + np.log(_SHARE_PRIOR))
    share = float(weights @ _SHARES)
    return (blend * (1 - share) + other * share).standardised()


def coverage(labels: Labels, source: Floats) -> float:
    """Return how far what is learnt from the labels may outvote the source, from 0 to 1.

    It would claim the bags of classes without a label, which a good source gets right.
    """
    accuracy = np.mean(source[: len(labels)].argmax(axis=1) == labels.targets)
    return float((1 - np.mean(~labels.present) * accuracy) ** 2)


def _trust(labels: Labels, given: Floats, signal: float) -> float:
    """Labels that teach nothing beyond chance only add noise, so the source keeps that share."""
    n_scores = labels.present.sum() - 1
    doubt = expit(np.log(_DOUBT_ODDS / n_scores) - n_scores * signal)
    return float(1 - doubt) * coverage(labels, given)


def _fit_ridges(
    space: Space, rows: Ints, labels: Labels, given: Floats, with_source: bool, seed: int
) -> list[Ridge]:
    """Fit all candidates; with many bags, find the best on a sample and fit that one."""
    mixes, targets = space.mixes(with_source=with_source), np.hstack([labels.codes, given])
    if len(rows) <= MAX_EXACT:
        return list(exact_ridges(space, mixes, rows, targets, labels.groups))
    rng, rarity = np.random.default_rng(seed), 1 / np.sqrt(labels.counts[labels.targets])
    some = rng.choice(len(rows), MAX_EXACT, replace=False, p=rarity / rarity.sum())
    ridges = list(exact_ridges(space, mixes, rows[some], targets[some], labels.groups[some]))
    best = ridges[int(_weigh(ridges, labels.take(some), given[some])[0].argmax())]
    return [large_ridge(space, best, rows, targets, labels.groups, seed)]


def _weigh(ridges: Sequence[Ridge], labels: Labels, given: Floats) -> tuple[Floats, Floats, float]:
    """Return each ridge's weight, its weighted `_candidates`, and the evidence without a source."""
    candidates, correlations = [], []
    codes = labels.codes.ravel() / (spread(labels.codes) or 1.0)
    for ridge in ridges:
        terms = np.array([*np.hsplit(ridge.held, 2), given])
        terms = (terms - terms.mean(axis=1, keepdims=True)).reshape(3, -1)
        candidates.append(_candidates(terms @ terms.T / len(codes)))
        correlations.append(candidates[-1] @ (terms @ codes / len(codes)))
    weights = labels.posterior(np.array(correlations), _RATIO_PRIOR)
    signal = labels.evidence(np.maximum(correlations, 0)[:, 0].mean())
    return weights.sum(axis=1), np.einsum("rc,rck->rk", weights, candidates), float(signal)


def _candidates(gram: Floats) -> Floats:
    """List sums of unit spread over three terms: a ridge's fit of the labels, its fit of the
    source's scores, and those scores. The source enters whole, or less what the ridge explains.
    """

    def unit(rows: Floats) -> Floats:
        sizes = np.sqrt(np.maximum(np.sum(rows @ gram * rows, axis=1, keepdims=True), 0))
        return np.asarray(rows / np.where(sizes > NOTHING, sizes, np.inf))

    learnt, *forms = unit(np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 1]]))
    return unit(np.vstack([learnt + np.outer(_SOURCE_RATIOS, form) for form in forms]))
