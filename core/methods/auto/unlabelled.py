"""Learning from unlabelled bags, by fitting them with the labels that the blend would give."""

import numpy as np
from scipy.special import softmax

from core.data.arrays import Floats
from core.data.bags import Bags
from core.fit.space import Space
from core.methods.auto.experts import Expert, Labels, significant_share, spread
from core.methods.auto.ridge import Smoother, dual_weights

MIN_BAGS = 20
_MAX_BAGS = 800
_MAX_VALUES = 1 << 27
_ROUNDS = 4
_PENALTY = 0.3
_SHARPNESS = 4.0
_SHARE = 0.75
_BALANCING_ROUNDS = 20


def draw_pool(bags: Bags | None, seed: int) -> Bags | None:
    """Return a sample of the unlabelled bags that is cheap to use in every fold."""
    if bags is None:
        return None
    order = np.random.default_rng(seed).permutation(len(bags))[:_MAX_BAGS]
    if not bags.is_sparse:
        order = order[np.cumsum(bags.sizes[order]) * bags.n_features <= _MAX_VALUES]
    return bags.take(np.sort(order)) if len(order) >= MIN_BAGS else None


def self_train(space: Space, labels: Labels, blend: Expert, source_scores: Floats) -> Expert:
    """Mix `blend` with a ridge on all bags. `source_scores` has a row for each unlabelled one.

    A bag's guessed label comes from the other bags' in each round, so none confirms itself.
    """
    n, rows = len(labels.targets), np.arange(len(labels.targets) + len(source_scores))
    first = space.scores(np.asarray(blend.weights))[n:] + blend.source * source_scores + blend.bias
    if not spread(first) > 0:
        return blend
    mix = space.mixes(with_source=True)[0]
    groups = np.concatenate([labels.groups, labels.groups.max() + 1 + rows[:-n]])
    smoother = Smoother(next(space.kernels([mix], rows)), groups)
    proportions, unlikeness = _proportions(first, blend, labels)
    share, scores = _SHARE * min(1.0, len(first) / (2 * n)) * (1 - unlikeness / 2), first
    for _ in range(_ROUNDS):
        guessed = _balanced(_SHARPNESS * scores / spread(scores), proportions)
        targets = np.vstack([np.eye(labels.n_classes)[labels.targets], guessed])
        held = smoother.held(targets, _PENALTY)
        if not spread(held[n:]) > 1e-9:
            return blend
        middle = np.mean(targets.T @ held / targets.sum(axis=0)[:, None], axis=0)
        gain = spread(first) / spread(held[n:])
        scores = (1 - share) * first + share * gain * (held[n:] - middle)
    weights = dual_weights(space, mix, rows, smoother, _PENALTY, targets)
    learnt = Expert(held[:n], -space.scores(weights).mean(axis=0), weights).shifted(-middle)
    return (blend * (1 - share) + learnt * (share * gain)).standardised()


def _proportions(scores: Floats, blend: Expert, labels: Labels) -> tuple[Floats, float]:
    """Estimate the classes' shares of the unlabelled bags, and how clearly they differ (0 to 1).

    They are the labelled bags' shares unless the two sets' mean scores differ beyond chance.
    """
    known = labels.counts / len(labels.targets)
    move = scores.mean(axis=0) - blend.held.mean(axis=0)
    chance = labels.noise(blend.held) / len(labels.targets) + spread(scores) ** 2 / len(scores)
    lift = np.mean(blend.held * labels.codes) / np.mean(labels.codes**2)
    unlikeness = significant_share(float(np.mean(move**2)), chance)
    shares = np.maximum(known + unlikeness * move / max(lift, 0.5), 0.1 * known)
    return shares / shares.sum(), unlikeness


def _balanced(logits: Floats, proportions: Floats) -> Floats:
    """Return probabilities near softmax(`logits`) whose means are `proportions`."""
    guessed = softmax(logits, axis=1) + 1e-12
    for _ in range(_BALANCING_ROUNDS):
        guessed *= proportions / guessed.mean(axis=0)
        guessed /= guessed.sum(axis=1, keepdims=True)
    return np.asarray(guessed)
