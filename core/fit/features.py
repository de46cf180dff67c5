"""Blocks of pooled features, and the way back from linear weights on them to a `Model`.

A block is each bag's mean instance, or its max over some codewords, centred and scaled to unit
mean square norm. No step reads a label, so a block may be made once and shared by all folds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from core.data.arrays import Floats, Matrix
from core.data.bags import Bags
from core.data.labels import Label
from core.fit.directions import learn_directions
from core.fit.scaling import column_moments, inverse_spread
from core.model.form import Model
from core.model.parts import TaskTerms
from core.model.pooling import note_maxima, pool_max, pool_mean

_N_DIRECTIONS = 512  # each costs a product with every instance, in the fit and in each prediction


@dataclass(frozen=True)
class Block:
    """`values` = (pooled − `shift`) · `scale`, with one row for each bag.

    `codewords` is None for the bag mean. A sparse mean stays sparse, so its shift is zero.
    """

    values: Matrix
    shift: Floats
    scale: Floats
    codewords: Floats | None = None
    stretch: Floats | None = None
    """If each row was rescaled for the fit: the factors that give the rows that a model sees."""

    @property
    def width(self) -> int:
        return int(self.values.shape[1])


@dataclass(frozen=True)
class Pooled:
    """Unscaled features, with a row for each bag."""

    means: Matrix
    centre: Floats | None
    """The mean of `means`, about which the maxima are taken. Sparse bags are never centred."""
    maxima: dict[str, tuple[Matrix, Floats]]
    """For "directions" and "source", if they have codewords: the maxima, and those codewords."""


def pool_features(
    parts: Sequence[Bags], source: Model | None, seed: int, others: Sequence[Bags] = ()
) -> Pooled:
    """Pool `parts`, one below the other. `others` only help to place the directions."""
    pooled = pool_own(parts, seed, others)
    return pooled if source is None else _with_maxima(pooled, parts, "source", source.dictionary)


def pool_own(parts: Sequence[Bags], seed: int, others: Sequence[Bags] = ()) -> Pooled:
    """Return the means and the maxima over directions, which depend on no label and no model."""
    each = [pool_mean(bags) for bags in parts]
    means = sparse.vstack(each, format="csr") if parts[0].is_sparse else np.vstack(each)
    pooled = Pooled(means, None if parts[0].is_sparse else means.mean(axis=0), {})
    directions = learn_directions([*parts, *others], _N_DIRECTIONS, seed)
    return _with_maxima(pooled, parts, "directions", directions)


def _with_maxima(pooled: Pooled, parts: Sequence[Bags], name: str, codewords: Floats) -> Pooled:
    if not len(codewords):
        return pooled
    note_maxima(parts[0], codewords)
    maxima = np.vstack([pool_max(bags, codewords, pooled.centre) for bags in parts])
    return replace(pooled, maxima=pooled.maxima | {name: (maxima, codewords)})


def scaled_block(
    pooled: Matrix, codewords: Floats | None, standardise: float = 0.0, floor: float = 0.0
) -> Block:
    """Centre and scale pooled features. A column that varies only by rounding gets scale zero.

    Each column is divided by its spread to the power `standardise`. `floor` times the median
    variance is first added to its own, so that quiet columns are not blown up.
    """
    mean, variance = column_moments(pooled)
    spread = np.sqrt(variance)
    alive = inverse_spread(spread, mean, 4 * np.finfo(pooled.dtype).eps) > 0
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


def centred_kernel(gram: Floats) -> Floats:
    """Return the inner products that the same vectors have about their mean."""
    return np.asarray(gram - gram.mean(axis=0) - gram.mean(axis=1, keepdims=True) + gram.mean())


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

    The maxima must have been pooled about `centre`.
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
