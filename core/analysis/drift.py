"""Whether new bags look like those that a model was fitted on.

A bag's profile is, for each feature, its level (the mean over its instances) and its spread (their
mean distance from the training level). Two tests compare the mean profiles of the two sets: one
for a small move of many features, and one for a large move of a single feature. Neither reads a
label or a score, since a model scores its own training bags unlike any others.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import chdtri

from core.data.arrays import Floats, Ints, Matrix
from core.data.bags import Bags, replace
from core.fit.features import centred_kernel, column_moments
from core.fit.folds import group_codes
from core.model.form import Model
from core.model.parts import DriftReference
from core.model.pooling import pool_mean

MIN_BAGS = 5
_MAX_BAGS = 4096
_MAX_INSTANCES = 1024
_GRAM_ROWS = 400
_FALSE_ALARMS = 0.001
_OVERALL_TOLERANCE = 0.05
_FEATURE_TOLERANCE = 0.3
_FEW_BAGS = 30
_SHOWN = 10
_THRESHOLD = 1.0
_NO_STATISTICS = (
    "This model has no statistics of its training bags, so drift cannot be measured. "
    f"A model gets them when it is trained or adapted on {MIN_BAGS} different bags or more."
)


def summarise(model: Model, bags: Bags) -> DriftReference | None:
    """Return the statistics to keep with `model`, or None if they might give away a bag."""
    bags = _at_most(bags)
    copies = group_codes(replace(bags, groups=None))
    if copies.max() + 1 < MIN_BAGS:
        return None
    level = column_moments(pool_mean(bags))[0]
    profiles, groups = _profiles(bags, level), group_codes(bags) if bags.groups else copies
    mean, variance = column_moments(profiles)
    scale = _inverse(np.sqrt(variance), mean)
    freedom, kurtosis = _shape(profiles, scale)
    if MIN_BAGS <= groups.max() + 1 < len(bags):
        freedom = min(freedom, _shape(_group_means(profiles, groups), scale)[0])
    arrays = (mean, variance, _group_share(profiles, groups, mean, variance))
    per_feature = (array.reshape(2, -1) for array in arrays)
    return DriftReference(float(len(bags)), _n_groups(groups), freedom, kurtosis, *per_feature)


def measure_drift(model: Model, bags: Bags) -> dict[str, Any]:
    """Compare aligned bags with the model's statistics; the result is plain JSON values."""
    if model.drift is None:
        unknown = dict.fromkeys(("drifted", "score"))
        return unknown | {"threshold": _THRESHOLD, "features": [], "message": _NO_STATISTICS}
    score, shifts = _compare(model.drift, _at_most(bags))
    # A feature's level moves its spread too, so the spread is named only when it clearly leads.
    kinds = (np.abs(shifts[1]) > 2 * np.abs(shifts[0])).astype(int)
    largest = np.choose(kinds, shifts)
    features = [
        {
            "index": index,
            "name": model.feature_names[index] if model.feature_names else None,
            "shift": float(largest[index]),
            "kind": ("level", "spread")[kinds[index]],
        }
        for index in np.argsort(-np.abs(largest), kind="stable")[:_SHOWN].tolist()
        if largest[index]
    ]
    drifted = score > _THRESHOLD
    return {
        "drifted": drifted,
        "score": score,
        "threshold": _THRESHOLD,
        "features": features,
        "message": _message(drifted, len(bags), int(model.drift.n_bags)),
    }


def _compare(known: DriftReference, bags: Bags) -> tuple[float, Floats]:
    """Return the larger of the two tests over its limit, and each move in standard deviations."""
    profiles, groups = _profiles(bags, known.mean[0]), group_codes(bags)
    mean, variance = column_moments(profiles)
    n, m = known.n_bags, len(bags)
    move, old_variance = mean - known.mean.ravel(), known.variance.ravel()
    within = (n * old_variance + m * variance) / (n + m - 1)
    # The variance of both sets together is the same however the bags are dealt between them.
    total = within + move**2 * n * m / ((n + m) * (n + m - 1))
    scale = _inverse(np.sqrt(total), np.abs(mean) + np.tile(np.abs(known.mean[0]), 2))
    alive = scale > 0
    if not alive.any():
        return 0.0, np.zeros(known.mean.shape)
    share = np.maximum(known.group_share.ravel(), _group_share(profiles, groups, mean, variance))
    share = np.maximum(share, share[alive].mean())
    old_noise = share / known.n_groups + (1 - share) / n
    new_noise = share / _n_groups(groups) + (1 - share) / m
    squares, noise = (move * scale) ** 2, old_noise + new_noise

    # The sum of squares is taken as a scaled χ² with the same mean and variance.
    freedom = 2 / (2 / known.freedom + known.kurtosis * (n**-3 + m**-3) / (1 / n + 1 / m) ** 2)
    chance = noise[alive].mean() * chdtri(freedom, _FALSE_ALARMS) / freedom * (1 + 2 / n)
    overall = squares[alive].mean() / (chance + _OVERALL_TOLERANCE**2)
    # Each set's own variance keeps one rare value from passing for a move.
    noise = np.maximum(noise, (old_noise * old_variance + new_noise * variance) * scale**2)
    limits = noise * chdtri(1, _FALSE_ALARMS / alive.sum()) + _FEATURE_TOLERANCE**2
    single = (squares / limits).max() if m >= MIN_BAGS else 0.0

    spread = np.sqrt(np.maximum((old_variance + variance) / 2, total * 1e-6))
    shifts = np.divide(move, spread, out=np.zeros(len(move)), where=alive)
    return float(np.sqrt(max(overall, single))), shifts.reshape(2, -1)


def _message(drifted: bool, n_new: int, n_known: int) -> str:
    if drifted:
        return (
            "These bags differ from those the model was fitted on by more than chance: "
            "label some, evaluate the model on them, and adapt it if it has slipped."
        )
    found = "These bags look like those the model was fitted on"
    if min(n_new, n_known) < _FEW_BAGS:
        return f"{found}, but with {n_new} against {n_known} only a large change would show."
    return f"{found}."


def _at_most(bags: Bags) -> Bags:
    if len(bags) <= _MAX_BAGS:
        return bags
    return bags.take(np.sort(np.random.default_rng(0).choice(len(bags), _MAX_BAGS, replace=False)))


def _profiles(bags: Bags, level: Floats) -> Matrix:
    """Return levels and spreads side by side. Spreads are less |level|, so that zeros stay zero."""
    if bags.is_sparse:
        distances = bags.instances.astype(np.float64)
        levels = level[distances.indices]
        distances.data = np.abs(distances.data - levels) - np.abs(levels)
        halves = [pool_mean(bags), pool_mean(replace(bags, instances=distances))]
        return sparse.hstack(halves, format="csr")
    thinned = (bag[:: 1 + (len(bag) - 1) // _MAX_INSTANCES] for bag in bags)
    spreads = np.array([np.abs(bag - level).mean(axis=0) for bag in thinned])
    return np.hstack([pool_mean(bags), spreads - np.abs(level)])


def _inverse(spread: Floats, magnitude: Floats) -> Floats:
    """Return 1 / spread, or zero where it is no more than float32's rounding."""
    alive = spread > np.finfo(np.float32).eps * np.abs(magnitude)
    return np.asarray(np.divide(1, spread, out=np.zeros(len(spread)), where=alive))


def _n_groups(groups: Ints) -> float:
    return float(len(groups) ** 2 / (np.bincount(groups) ** 2).sum())


def _group_means(profiles: Matrix, groups: Ints) -> Matrix:
    shares = 1 / np.bincount(groups)[groups]
    return sparse.csr_array((shares, (groups, np.arange(len(groups))))) @ profiles


def _group_share(profiles: Matrix, groups: Ints, mean: Floats, variance: Floats) -> Floats:
    """Estimate each column's intraclass correlation by analysis of variance; zero if unknown."""
    sizes, count = np.bincount(groups), len(groups)
    if len(sizes) in (1, count):
        return np.zeros(len(mean))
    means = _group_means(profiles, groups)
    if sparse.issparse(means):
        explained = sizes @ means.power(2) - count * mean**2
    else:
        explained = sizes @ (means - mean) ** 2
    between = explained / (len(sizes) - 1)
    within = (count * variance - explained) / (count - len(sizes))
    typical_size = (count - sizes @ sizes / count) / (len(sizes) - 1)
    whole = between + (typical_size - 1) * within
    share = np.divide(between - within, whole, out=np.zeros(len(mean)), where=whole > 0)
    return np.asarray(np.clip(share, 0, 1))


def _shape(profiles: Matrix, scale: Floats) -> tuple[float, float]:
    """Return the `freedom` and `kurtosis` of scaled profiles, from their inner products."""
    rows = profiles[:: 1 + (profiles.shape[0] - 1) // _GRAM_ROWS]
    if sparse.issparse(rows):
        rows = rows @ sparse.diags_array(scale)
        gram = centred_kernel((rows @ rows.T).toarray())
    else:
        rows = (rows - rows.mean(axis=0)) * scale
        gram = rows @ rows.T
    lengths = np.diag(gram)
    if not lengths.mean() > 0:
        return 1.0, 0.0
    overlap = np.mean(gram[np.triu_indices(len(gram), 1)] ** 2) / lengths.mean() ** 2
    kurtosis = lengths.var() / lengths.mean() ** 2 - 2 * overlap
    return float(max(1 / overlap, 1)), float(max(kurtosis, 0))
