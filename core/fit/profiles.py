"""The statistics that a model keeps of its bags, so that drift can be measured later.

A bag's profile is, for each feature, its level (the mean over its instances) and its spread (their
mean distance from the training level).
"""

import numpy as np
from scipy import sparse

from core.data.arrays import Array, Floats, Ints, Matrix
from core.data.bags import Bags, replace
from core.data.fingerprints import exact_hashes, first_copies
from core.data.notes import noted
from core.fit.features import centred_kernel
from core.fit.folds import group_codes
from core.fit.scaling import column_moments, inverse_spread
from core.model.parts import DriftReference
from core.model.pooling import pool_mean

MIN_BAGS = 5  # the means of fewer bags could give one away
_MAX_BAGS = 4096  # by then the tests' tolerances outweigh chance
_MAX_INSTANCES = 1024  # a bag's spread is known well enough from these
_GRAM_ROWS = 400  # 80,000 pairs settle the two shape parameters


def summarise(bags: Bags) -> DriftReference | None:
    """Return the statistics to keep with a model, or None if they might give away a bag."""
    if len(bags := at_most(bags)) < MIN_BAGS:
        return None
    level = column_moments(pool_mean(bags))[0]
    profiles, groups = profiles_of(bags, level), group_codes(bags)
    mean, variance = column_moments(profiles)
    scale = inverse_spread(np.sqrt(variance), mean)
    freedom, kurtosis = _shape(profiles, scale)
    if MIN_BAGS <= groups.max() + 1 < len(bags):
        freedom = min(freedom, _shape(_group_means(profiles, groups), scale)[0])
    arrays = (mean, variance, group_share(profiles, groups, mean, variance))
    per_feature = (array.reshape(2, -1) for array in arrays)
    return DriftReference(
        float(len(bags)), effective_groups(groups), freedom, kurtosis, *per_feature
    )


def at_most(bags: Bags) -> Bags:
    """Return a sample of the bags, without copies."""
    if len(bags) > _MAX_BAGS:
        bags = bags.take(np.sort(np.random.default_rng(0).choice(len(bags), _MAX_BAGS, False)))
    return bags.take(first_copies(exact_hashes(bags)))


def profiles_of(bags: Bags, level: Floats) -> Matrix:
    """Return levels and spreads side by side. Spreads are less |level|, so that zeros stay zero."""
    if bags.is_sparse:
        distances = bags.instances.astype(np.float64)
        levels = level[distances.indices]
        distances.data = np.abs(distances.data - levels) - np.abs(levels)
        halves = [pool_mean(bags), pool_mean(replace(bags, instances=distances))]
        return sparse.hstack(halves, format="csr")
    return np.hstack([pool_mean(bags), _spreads(bags, level) - np.abs(level)])


@noted
def _spreads(bags: Bags, level: Floats) -> Array:
    thinned = (bag[:: 1 + (len(bag) - 1) // _MAX_INSTANCES] for bag in bags)
    origin = level.astype(bags.dtype)
    return np.array([np.abs(bag - origin).mean(axis=0, dtype=np.float64) for bag in thinned])


def effective_groups(groups: Ints) -> float:
    return float(len(groups) ** 2 / (np.bincount(groups) ** 2).sum())


def _group_means(profiles: Matrix, groups: Ints) -> Matrix:
    shares = 1 / np.bincount(groups)[groups]
    return sparse.csr_array((shares, (groups, np.arange(len(groups))))) @ profiles


def group_share(profiles: Matrix, groups: Ints, mean: Floats, variance: Floats) -> Floats:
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
