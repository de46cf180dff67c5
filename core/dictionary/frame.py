"""The coordinates in which codewords are learnt: centred, of unit size, without dead columns."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from core import bags as bag_tools
from core.arrays import Array, Floats, Ints, Matrix, allocate, row_steps
from core.bags import Bags
from core.compiled import kernel, read_only, writable
from core.pooling import pool_argmax

_SMALLEST_SPREAD = 1e-11
"""Weights for a narrower column would pass the largest magnitude that a model may hold."""


@dataclass(frozen=True)
class Frame:
    """`bags` holds (x − centre)[columns] / (units · radius), in float32, with mean square norm 1.

    `units` is 1 but for the columns whose spread is out of line with the others'.
    """

    bags: Bags
    width: int
    centre: Floats | None
    columns: Ints
    units: Floats
    radius: float

    def take(self, indices: Array) -> "Frame":
        return replace(self, bags=self.bags.take(indices))

    def restore(self, directions: Array) -> Floats:
        """Return rows that give, on centred raw instances, what `directions` give in the frame."""
        restored = np.zeros((len(directions), self.width))
        restored[:, self.columns] = directions / (self.units * self.radius)
        return restored


def make_frame(bags: Bags, band: float) -> Frame:
    """Standardise `bags`, rescaling the columns more than `band` times off the typical spread."""
    centre, spreads, squares = _sparse_moments(bags) if bags.is_sparse else _dense_moments(bags)
    columns = np.flatnonzero(spreads) if spreads.any() else np.zeros(1, np.int64)
    spreads = np.maximum(spreads[columns], _SMALLEST_SPREAD)
    typical = np.median(spreads)
    units = spreads / np.clip(spreads, typical / band, typical * band)
    radius = float(np.sqrt(np.sum(squares[columns] / units**2))) or 1.0
    radius = max(radius, _SMALLEST_SPREAD)
    instances = _standardised(bags.instances, centre, columns, 1 / (units * radius))
    plain = bag_tools.replace(bags, instances=instances, feature_names=None, imputed=None)
    return Frame(plain, bags.n_features, centre, columns, units, radius)


def draw_codewords(bags: Bags, count: int, rng: np.random.Generator) -> Array:
    """Return `count` unit directions: instances of different bags, blurred so that none repeats."""
    owners = np.resize(rng.permutation(len(bags)), count)
    drawn = bags.instances[bags.offsets[owners] + rng.integers(bags.sizes[owners])]
    drawn = _unit_rows(drawn.toarray() if bags.is_sparse else drawn)
    return _unit_rows(drawn + 0.3 * _unit_rows(rng.standard_normal(drawn.shape, np.float32)))


def respond(bags: Bags, codewords: Array) -> tuple[Array, Ints]:
    """Return equation (4) for all bags, and the winning instances of equation (24)."""
    return pool_argmax(bags, codewords)


def sum_winners(bags: Bags, winners: Ints, shares: Array) -> Array:
    """Return Σ_i shares[i, k] · instances[winners[i, k]] for each codeword k."""
    total = np.zeros((winners.shape[1], bags.n_features), np.float32)
    shares, matrix = np.ascontiguousarray(shares, np.float32), bags.instances
    if bags.is_sparse:
        _sum_sparse(matrix.data, matrix.indices, matrix.indptr, winners, shares, total)
    else:
        _sum_dense(matrix, winners, shares, total)
    return total


def _unit_rows(rows: Array) -> Array:
    unit: Array = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-20)
    return unit


def _dense_moments(bags: Bags) -> tuple[Floats | None, Floats, Floats]:
    matrix = bags.instances
    # Measuring from the first row keeps the variance exact under a large mean.
    origin = matrix[0].astype(np.float64)
    sums, squares = np.zeros((2, bags.n_features))
    for rows in row_steps(matrix):
        block = matrix[rows] - origin
        sums += block.sum(axis=0)
        squares += np.einsum("ij,ij->j", block, block)
    shift = sums / len(matrix)
    variances = np.maximum(squares / len(matrix) - shift**2, 0)
    return origin + shift, np.sqrt(variances), variances


def _sparse_moments(bags: Bags) -> tuple[Floats | None, Floats, Floats]:
    """A sparse column's spread is the size of its entries, however rare they are."""
    matrix = bags.instances
    squares = np.bincount(matrix.indices, matrix.data.astype(np.float64) ** 2, bags.n_features)
    counts = np.bincount(matrix.indices, matrix.data != 0, bags.n_features)
    return None, np.sqrt(squares / np.maximum(counts, 1)), squares / bags.n_instances


def _standardised(matrix: Matrix, centre: Floats | None, columns: Ints, factors: Floats) -> Matrix:
    if centre is None:
        kept = matrix[:, columns]
        data = (kept.data * factors[kept.indices]).astype(np.float32)
        return sparse.csr_array((data, kept.indices, kept.indptr), kept.shape)
    result = allocate((len(matrix), len(columns)), np.float32)
    kept = slice(None) if len(columns) == len(centre) else columns
    for rows in row_steps(matrix):
        result[rows] = (matrix[rows][:, kept] - centre[kept]) * factors
    return result


_SUM_ARGUMENTS = (read_only("int64", 2), read_only("float32", 2), writable("float32", 2))


@kernel([(read_only("float32", 2), *_SUM_ARGUMENTS)])
def _sum_dense(instances: Array, winners: Ints, shares: Array, total: Array) -> None:
    for bag in range(len(winners)):
        for k in range(len(total)):
            share = shares[bag, k]
            if share != 0:
                instance, target = instances[winners[bag, k]], total[k]
                for j in range(len(target)):
                    target[j] += share * instance[j]


@kernel(
    [
        (read_only("float32", 1), read_only(index, 1), read_only(index, 1), *_SUM_ARGUMENTS)
        for index in ("int32", "int64")
    ]
)
def _sum_sparse(
    data: Array, indices: Array, indptr: Array, winners: Ints, shares: Array, total: Array
) -> None:
    for k in range(len(total)):
        for bag in range(len(winners)):
            share = shares[bag, k]
            if share != 0:
                row = winners[bag, k]
                for entry in range(indptr[row], indptr[row + 1]):
                    total[k, indices[entry]] += share * data[entry]
