"""Never worse than the source: what was learnt keeps only the say that it has earned.

Self-training on a few hundred bags always finds some clusters, and a regression on a few labels
always fits something. A source that was trained on thousands of bags, at a site like its own, is
better than either. So both are checked against it, and drawn back as far as they fail.
"""

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from core.data.arrays import Floats
from core.methods.auto.clusters import separation
from core.methods.auto.decision import log_shares, match_shares
from core.methods.auto.experts import Expert, Labels, spread, unit_factor
from core.methods.auto.smoothing import SiteRidge

_CLEARER = (0.0, 0.7)  # log ratios: from classes as far apart as the source's, to twice as far
_SAY = (0.2, 1.0)  # even a poorer scorer helps a little, as its errors are other ones
_LUCK = 2.0  # over the root of the number of bags: about one standard error of that log ratio

_SHARES = np.linspace(0, 1, 6)
_LEANING = (-1.0, 3.0)  # prior log-odds of all against none: from no clusters to clear ones
_SMALL_ERROR = 0.15  # a source that errs less has more to lose than to gain
_ROOM = 30.0  # prior log-odds for each unit of its error: ten points of it are worth three
_LOG_SCALES = np.linspace(-1.5, 1.5, 9)  # about `_USUAL_SPREAD`, under a standard normal prior
_USUAL_SPREAD = 2.0  # of log-odds
_WRONG_LABELS = 0.02  # so that no single bag decides


def earned_say(clustered: Floats, source: Floats, ridge: SiteRidge) -> float:
    """Return how much to believe the clusters: as far as they are clearer than the source's.

    Votes and saturated probabilities fall into clusters wherever the bags lie, so the source
    counts only as far as the features bear it out.
    """
    before = min(_clearness(source), _clearness(ridge.held(source) + source.mean(axis=0)))
    gain = _clearness(clustered) - before - _LUCK / np.sqrt(len(source))
    return float(np.interp(gain, _CLEARER, _SAY))


def drawn_back(logits: Expert, other: Expert, share: float, shares: Floats | None) -> Expert:
    """Keep `share` of `logits`; known class `shares` keep the class sizes where they are."""
    other = other.standardised() * spread(logits.held)
    mixed = logits * share + other * (1 - share)
    if shares is None:
        return mixed
    return mixed.shifted(match_shares(mixed.held, softmax(logits.held, axis=1).mean(axis=0)))


def tested_share(
    logits: Expert, source: Expert, labels: Labels, shares: Floats | None, say: float
) -> float:
    """Return the share of `logits`, against the source, that the labels' held-out scores support.

    Only classes with a label take part, so labelling only some says nothing against the others.
    """
    n, present = len(labels), labels.present
    offset = 0.0 if shares is None else np.log(labels.counts[present]) - log_shares(shares)[present]
    evidence = []
    for share in _SHARES:
        mixed = drawn_back(_scores_only(logits), _scores_only(source), share, shares).held
        scores = _USUAL_SPREAD * unit_factor(mixed) * mixed[:n, present]
        logs = log_softmax(np.exp(_LOG_SCALES)[:, None, None] * scores + offset, axis=2)
        chances = np.exp(np.sum(logs * labels.indicators[:, present], axis=2))
        fits = np.log(chances + _WRONG_LABELS * (1 / present.sum() - chances)).mean(axis=1)
        evidence.append(logsumexp(labels.n_independent * fits - _LOG_SCALES**2 / 2))
    error = np.mean(source.held[:n].argmax(axis=1) != labels.targets)
    leaning = np.interp(say, _SAY, _LEANING) + _ROOM * (error - _SMALL_ERROR)
    return float(softmax(evidence + leaning * _SHARES) @ _SHARES)


def _scores_only(expert: Expert) -> Expert:
    return Expert(expert.held)


def _clearness(scores: Floats) -> float:
    """Return the log ratio of the variance between neighbouring classes to that within them."""
    *_, second, first = np.argsort(scores, axis=1).T
    apart = np.clip(separation(scores, first)[first, second].mean(), 0.5, 0.999)
    return float(np.log(apart / (1 - apart)))
