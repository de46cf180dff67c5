"""Blocks of pooled features, and the way back from linear weights on them to a `Model`.

A block is each bag's mean instance, or its max over some codewords, centred and scaled to unit
mean square norm. No step reads a label, so a block may be made once and shared by all folds.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from core.arrays import Floats, Matrix
from core.bags import Bags
from core.labels import Label
from core.model import Model
from core.model_parts import TaskTerms
from core.pooling import pool_max, pool_mean

_INSTANCES_PER_CODEWORD = 16
_MIN_CLUSTER = 3
_LLOYD_ROUNDS = 5


@dataclass(frozen=True)
class Block:
    """`values` = (pooled − `shift`) · `scale`, with one row for each bag.

    `codewords` is None for the bag mean. A sparse mean stays sparse, so its shift is zero.
    """

    values: Matrix
    shift: Floats
    scale: Floats
    codewords: Floats | None = None

    @property
    def width(self) -> int:
        return int(self.values.shape[1])


def instance_centre(bags: Bags) -> Floats | None:
    """Return the mean of the bags' means, or None for sparse bags, which are never centred."""
    return None if bags.is_sparse else np.asarray(pool_mean(bags).mean(axis=0))


def mean_block(bags: Bags, *, standardise: float = 0.0) -> Block:
    """Pool by the mean. Each column is divided by its spread to the power `standardise`."""
    return scaled_block(pool_mean(bags), None, standardise)


def max_block(
    bags: Bags, codewords: Floats, centre: Floats | None, *, standardise: float = 0.0
) -> Block:
    """Pool by the max over `codewords`; `centre` must be the one later given to `to_model`."""
    return scaled_block(pool_max(bags, codewords, centre), codewords, standardise)


def scaled_block(
    pooled: Matrix, codewords: Floats | None, standardise: float = 0.0, floor: float = 0.0
) -> Block:
    """Centre and scale pooled features. A column that varies only by rounding gets scale zero.

    `floor` times the median variance is added to each, so that quiet columns are not blown up.
    """
    mean, variance = column_moments(pooled)
    spread = np.sqrt(variance)
    alive = spread > 16 * np.finfo(pooled.dtype).eps * np.abs(mean)
    scale = np.zeros(len(mean))
    if alive.any():
        padded = variance[alive] + floor * np.median(variance[alive])
        scale[alive] = padded ** (-standardise / 2)
        scale /= np.linalg.norm(scale * spread)
    if sparse.issparse(pooled):
        values = sparse.csr_array(pooled @ sparse.diags_array(scale))
        return Block(values, np.zeros(len(mean)), scale, codewords)
    values = pooled - mean
    values *= scale
    return Block(values, mean, scale, codewords)


def column_moments(matrix: Matrix) -> tuple[Floats, Floats]:
    """Return the mean and the variance of each column of a dense or CSR matrix, in float64."""
    if not sparse.issparse(matrix):
        return matrix.mean(axis=0, dtype=np.float64), matrix.var(axis=0, dtype=np.float64)
    height, width = matrix.shape
    mean = np.bincount(matrix.indices, matrix.data, width) / height
    squares = np.bincount(matrix.indices, (matrix.data - mean[matrix.indices]) ** 2, width)
    zeros = height - np.bincount(matrix.indices, minlength=width)
    return mean, (squares + zeros * mean**2) / height


def sample_instances(bags: Bags, count: int, rng: np.random.Generator) -> Floats:
    """Copy up to `count` distinct rows of dense bags, a small bag weighing as much as a large."""
    if bags.n_instances <= count:
        return np.array(bags.instances, np.float64)
    owners = rng.integers(len(bags), size=count)
    rows = np.unique(bags.offsets[owners] + rng.integers(bags.sizes[owners]))
    return np.array(bags.instances[rows], np.float64)


def cluster_centres(points: Floats, count: int, seed: int) -> Floats:
    """Return up to `count` k-means centres, each the mean of several distinct points."""
    count = min(count, len(points) // _MIN_CLUSTER)
    reach = np.abs(points).max(initial=0)
    if count == 0 or reach == 0:
        return np.empty((0, points.shape[1]))
    search = KMeans(count, init="random", n_init=1, max_iter=_LLOYD_ROUNDS, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        owners = search.fit((points / reach).astype(np.float32)).labels_
    distinct = np.unique(points @ np.cos(np.arange(points.shape[1])), return_index=True)[1]
    members = sparse.csr_array((np.ones(len(distinct)), (owners[distinct], distinct)))
    members.resize(count, len(points))
    sizes = members.sum(axis=1)
    kept = sizes >= _MIN_CLUSTER
    return np.asarray((members @ points)[kept] / sizes[kept, None])


def learn_codewords(bags: Bags, count: int, centre: Floats | None, seed: int) -> Floats:
    """Return up to `count` unit directions, from `centre` to clusters of the instances.

    There are none for sparse bags, or for bags of one, whose max is only their mean again.
    """
    if bags.is_sparse or bags.n_instances == len(bags):
        return np.empty((0, bags.n_features))
    points = sample_instances(bags, _INSTANCES_PER_CODEWORD * count, np.random.default_rng(seed))
    directions = cluster_centres(points if centre is None else points - centre, count, seed)
    lengths = np.linalg.norm(directions, axis=1)
    return np.asarray(directions[lengths > 0] / lengths[lengths > 0, None])


def stack(blocks: Sequence[Block]) -> Matrix:
    """Put the blocks' values side by side: CSR if any is sparse."""
    values = [block.values for block in blocks]
    if any(map(sparse.issparse, values)):
        return sparse.hstack([sparse.csr_array(part) for part in values], format="csr")
    return np.hstack(values)


def to_model(
    blocks: Sequence[Block],
    weights: Floats,
    intercept: Floats,
    classes: Sequence[Label],
    centre: Floats | None,
    *,
    tasks: tuple[Sequence[str], Floats, Floats] | None = None,
) -> Model:
    """Return the model that scores `stack(blocks) @ weights.T + intercept`.

    `tasks` is (names, weights, intercepts): what each task adds, with the tasks on a first axis.
    """
    first = blocks[0]
    n_features = first.width if first.codewords is None else first.codewords.shape[1]
    codewords = [block.codewords for block in blocks if block.codewords is not None]
    own = None
    if tasks is not None:
        maxima, means, offset = _unscaled(blocks, tasks[1], n_features, centre)
        own = TaskTerms(tuple(tasks[0]), maxima, tasks[2] + offset, means)
    maxima, means, offset = _unscaled(blocks, weights, n_features, centre)
    return Model(
        np.vstack([np.empty((0, n_features)), *codewords]),
        maxima,
        mean_weights=means,
        intercept=intercept + offset,
        classes=classes,
        centre=centre,
        tasks=own,
    )


def _unscaled(
    blocks: Sequence[Block], weights: Floats, n_features: int, centre: Floats | None
) -> tuple[Floats, Floats, Floats]:
    """Turn weights on the blocks into weights on maxima and on the mean, and an offset."""
    rows = weights.shape[:-1]
    maxima, means, offset = [np.empty((*rows, 0))], np.zeros((*rows, n_features)), np.zeros(rows)
    cuts = np.cumsum([block.width for block in blocks])[:-1]
    for block, part in zip(blocks, np.split(weights, cuts, axis=-1), strict=True):
        raw = part * block.scale
        if block.codewords is None:
            means += raw
            offset -= raw @ (block.shift if centre is None else block.shift - centre)
        else:
            maxima.append(raw)
            offset -= raw @ block.shift
    return np.concatenate(maxima, axis=-1), means, offset
