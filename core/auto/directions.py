"""Codewords that need no label: directions to small clusters of the target's instances."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from core.arrays import Array, Floats
from core.features import column_moments

_MIN_CLUSTER = 3
_ROUNDS = 4
_COMPONENTS = 64
_WHITENING = 0.5
_FLOOR = 0.05
_BAND = 2.0
_TINY = 1e-11


def learn_directions(points: Floats, count: int, seed: int) -> Floats:
    """Return up to `count` codewords for instances like `points`.

    Each comes from the mean of several distinct points, so none is an instance. They are found
    after partial whitening, without which nearly all would follow the few strongest components.
    """
    rng = np.random.default_rng(seed)
    mean, variance = column_moments(points)
    spread = np.sqrt(variance)
    alive = spread > np.maximum(_TINY, np.finfo(np.float32).eps * np.abs(mean))
    if not alive.any():
        return np.empty((0, len(mean)))
    typical = np.median(spread[alive])
    scale = np.zeros(len(mean))
    scale[alive] = np.minimum(1 / typical, _BAND / spread[alive])
    scale[alive] = np.maximum(
        scale[alive], np.where(_is_faint(spread[alive]), 1 / spread[alive], 0)
    )
    scaled = ((points - mean) * scale).astype(np.float32)
    distinct = scaled[np.unique(scaled @ rng.standard_normal(len(mean)), return_index=True)[1]]
    if len(distinct) < _MIN_CLUSTER:
        return np.empty((0, len(mean)))
    axes, gains = _whitening(distinct, seed)

    def whiten(rows: Array) -> Array:
        return np.asarray(rows + (rows @ axes.T * (gains - 1)) @ axes)

    centres = _cluster(_unit(whiten(distinct)), min(count, len(distinct) // _MIN_CLUSTER), rng)
    return np.asarray(whiten(centres) * scale)


def _is_faint(spread: Floats) -> Array:
    """Mark the columns so much narrower than the rest that they must be in other units."""
    return np.asarray(spread < np.median(spread) / 100)


def _whitening(points: Array, seed: int) -> tuple[Array, Array]:
    """Return the leading axes, and the gain along each; along all others it is 1."""
    _, lengths, axes = randomized_svd(points, _COMPONENTS, n_iter=1, random_state=seed)
    energy = float(np.einsum("ij,ij->", points, points, dtype=np.float64))
    padded = lengths**2 + _FLOOR * energy / points.shape[1]
    return axes, (padded / padded[-1]) ** (-_WHITENING / 2)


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
