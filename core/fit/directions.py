"""Codewords that need no label: directions to small clusters of instances."""

import numpy as np
from scipy import sparse

from core.data.arrays import Array, Floats
from core.data.bags import Bags
from core.fit.scaling import column_units, inverse_spread

_INSTANCES_PER_DIRECTION = 12  # enough to average out one instance's noise
_MIN_CLUSTER = 3  # a smaller cluster's centre could give an instance away
_ROUNDS = 4  # directions need to spread over the instances, not to converge
_SAME_UNITS = (0.01, 2.0)  # a quiet column is left quiet, unless it is so faint as to be lost


def learn_directions(bags: Bags, count: int, seed: int) -> Floats:
    """Return up to `count` codewords, each from several distinct instances, so none is one.

    There are none for sparse bags, where they would be dense, or for bags of one, whose max is
    only their mean again.
    """
    none = np.empty((0, bags.n_features))
    if bags.is_sparse or bags.n_instances == len(bags):
        return none
    rng = np.random.default_rng(seed)
    points = _sample(bags, _INSTANCES_PER_DIRECTION * count, rng)
    scale = _column_scale(points)
    points = (points - points.mean(axis=0)) * scale
    fingerprints = (points * rng.standard_normal(len(scale))).sum(axis=1)
    distinct = np.unique(fingerprints, return_index=True)[1]
    count = min(count, len(distinct) // _MIN_CLUSTER)
    if count == 0:
        return none
    return np.asarray(_cluster(_unit(points[distinct].astype(np.float32)), count, rng) * scale)


def _sample(bags: Bags, count: int, rng: np.random.Generator) -> Floats:
    """Copy up to `count` instances, a small bag weighing as much as a large one."""
    if bags.n_instances <= count:
        return np.array(bags.instances, np.float64)
    owners = rng.integers(len(bags), size=count)
    rows = np.unique(bags.offsets[owners] + rng.integers(bags.sizes[owners]))
    return np.array(bags.instances[rows], np.float64)


def _column_scale(points: Floats) -> Floats:
    """Divide by the typical spread, or by a column's own where it seems to be in other units."""
    spread = points.std(axis=0)
    alive = inverse_spread(spread, points.mean(axis=0)) > 0
    typical = np.median(spread[alive]) if alive.any() else 1.0
    units = typical * column_units(spread / typical, _SAME_UNITS, 1.0)
    return np.asarray(np.divide(1, units, out=np.zeros(len(units)), where=alive))


def _cluster(points: Array, count: int, rng: np.random.Generator) -> Array:
    """Run k-means on the unit sphere, and return the centres of the clusters that are not tiny."""
    centres = points[rng.choice(len(points), count, replace=False)]
    for _ in range(_ROUNDS):
        owners = (points @ centres.T).argmax(axis=1)
        marks = (np.ones(len(points), np.float32), (owners, np.arange(len(points))))
        centres = _unit(sparse.csr_array(marks, (count, len(points))) @ points)
    return np.asarray(centres[np.bincount(owners, minlength=count) >= _MIN_CLUSTER])


def _unit(rows: Array) -> Array:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-20))
