"""Pooling: from bags of instances to one vector for each bag.

The instances go through BLAS in cache-sized blocks, and a compiled loop folds each block into
its bags, so scratch memory does not grow with the input. Sparse input stays sparse.
"""

from collections.abc import Iterator

import numba
import numpy as np
from scipy import sparse

from core.compiled import kernel, read_only, writable
from core.data.arrays import Array, Floats, Ints, Matrix
from core.data.bags import Bags
from core.data.notes import NotedBags, noted, noted_rows

_BLOCK_BYTES = 2 << 20  # a block of products stays in the cache until it is folded
_MIN_BLOCK_ROWS = 256  # BLAS is inefficient on fewer rows
_FLOATS = ("float32", "float64")
_OFFSETS = read_only("int64", 1)


def pool_max(bags: Bags, codewords: Array, centre: Floats | None = None) -> Array:
    """Return max_j codeword_k · (x_j − centre) as bags × codewords, in the bags' precision."""
    return pool(bags, codewords.T, len(codewords), centre)[0]


def pool_argmax(bags: Bags, codewords: Array, centre: Floats | None = None) -> tuple[Array, Ints]:
    """Return `pool_max`, and the row of `bags.instances` that won each max: the first on a tie."""
    maxima = np.full((len(bags), len(codewords)), -np.inf, bags.instances.dtype)
    winners = np.zeros(maxima.shape, np.int64)
    for start, block in products(bags.instances, codewords.T, centre):
        _fold_argmax(block, start, bags.offsets, maxima, winners)
    return maxima, winners


def pool(bags: Bags, columns: Array, n_max: int, centre: Floats | None) -> tuple[Array, Floats]:
    """Project on `columns`; return each bag's max over the first `n_max` and mean over the rest."""
    if (own := noted_rows(bags)) is not None:
        levels = pool_mean(bags) - (0 if centre is None else centre)
        return _noted_maxima(own, columns[:, :n_max], centre), levels @ columns[:, n_max:]
    maxima = np.full((len(bags), n_max), -np.inf, bags.instances.dtype)
    means = np.zeros((len(bags), columns.shape[1] - n_max))
    for start, block in products(bags.instances, columns, centre):
        _fold(block, start, bags.offsets, maxima, means)
    return maxima, means


@noted
def pool_mean(bags: Bags) -> Matrix:
    """Return each bag's mean instance in float64: sparse for sparse bags."""
    if bags.is_sparse:
        shares = np.repeat(1 / bags.sizes, bags.sizes)
        return (
            sparse.csr_array((shares, np.arange(bags.n_instances), bags.offsets)) @ bags.instances
        )
    means = np.zeros(bags.shape)
    _fold(bags.instances, 0, bags.offsets, np.empty((len(bags), 0), bags.instances.dtype), means)
    return means


def note_maxima(bags: Bags, codewords: Array) -> None:
    """If the bags have notes, add these codewords' maxima, for any model that has some of them."""
    if (own := noted_rows(bags)) is not None:
        codewords = codewords.astype(bags.dtype)
        table = own.notes.recall(pool_max, codewords, _middle(own))
        own.notes.maxima.update(zip(map(np.ndarray.tobytes, codewords), table.T, strict=True))


def _middle(bags: NotedBags) -> Floats:
    return np.asarray(bags.notes.recall(pool_mean).mean(axis=0).astype(bags.dtype), np.float64)


def _noted_maxima(bags: NotedBags, columns: Array, centre: Floats | None) -> Array:
    codewords, middle = columns.T.astype(bags.dtype), _middle(bags)
    known = [bags.notes.maxima.get(codeword.tobytes()) for codeword in codewords]
    maxima = np.empty((len(bags), len(known)), bags.dtype)
    for place, column in enumerate(known):
        maxima[:, place] = 0 if column is None else column[bags.rows]
    if any(is_new := [column is None for column in known]):
        new = codewords[is_new]
        maxima[:, is_new] = np.vstack([pool_max(run, new, middle) for run in bags.runs()])
    maxima += codewords @ (middle if centre is None else middle - centre)
    return maxima


def products(
    instances: Matrix, columns: Array, centre: Floats | None
) -> Iterator[tuple[int, Array]]:
    """Yield (first row, (rows − centre) @ columns) by blocks; the next block overwrites each."""
    dtype = instances.dtype
    n_rows, width = instances.shape
    is_dense = isinstance(instances, np.ndarray)
    copied = width if is_dense and centre is not None else 0
    step = max(_MIN_BLOCK_ROWS, _BLOCK_BYTES // (dtype.itemsize * max(1, columns.shape[1], copied)))
    if is_dense:
        return _dense_products(instances, columns.astype(dtype, copy=False), centre, step)
    return _sparse_products(instances, np.ascontiguousarray(columns, dtype), centre, step, n_rows)


def _dense_products(
    instances: Array, columns: Array, centre: Floats | None, step: int
) -> Iterator[tuple[int, Array]]:
    scratch = np.empty((min(step, len(instances)), columns.shape[1]), instances.dtype)
    if centre is not None:
        # Centring before the product keeps the digits that a large mean would cancel.
        rounded = centre.astype(instances.dtype, copy=False)
        centred = np.empty((len(scratch), instances.shape[1]), instances.dtype)
    for start in range(0, len(instances), step):
        rows = instances[start : start + step]
        if centre is not None:
            rows = np.subtract(rows, rounded, out=centred[: len(rows)])
        yield start, np.matmul(rows, columns, out=scratch[: len(rows)])


def _sparse_products(
    instances: Matrix, columns: Array, centre: Floats | None, step: int, n_rows: int
) -> Iterator[tuple[int, Array]]:
    shift = None if centre is None else (centre @ columns).astype(columns.dtype)
    for start in range(0, n_rows, step):
        block = (instances if n_rows <= step else instances[start : start + step]) @ columns
        if shift is not None:
            block -= shift
        yield start, block


@kernel()
def _first_bag(offsets: Ints, row: int) -> int:
    low, high = 0, len(offsets) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if offsets[middle] <= row else (low, middle)
    return low


@kernel(
    [
        (read_only(f, 2), numba.int64, _OFFSETS, writable(f, 2), writable("float64", 2))
        for f in _FLOATS
    ]
)
def _fold(block: Array, start: int, offsets: Ints, maxima: Array, means: Floats) -> None:
    n_max, n_mean = maxima.shape[1], means.shape[1]
    bag, row = _first_bag(offsets, start), 0
    while row < len(block):
        end = min(len(block), offsets[bag + 1] - start)
        best = maxima[bag]
        # Four rows a pass quarter the stores; a row that is met twice changes no max.
        for first in range(row, end if n_max else row, 4):
            a, b = block[first], block[min(first + 1, end - 1)]
            c, d = block[min(first + 2, end - 1)], block[min(first + 3, end - 1)]
            for k in range(n_max):
                best[k] = max(max(max(a[k], b[k]), max(c[k], d[k])), best[k])
        if n_mean:
            total = means[bag]
            for each in range(row, end):
                rest = block[each, n_max:]
                for k in range(n_mean):
                    total[k] += rest[k]
            if start + end == offsets[bag + 1]:
                for k in range(n_mean):
                    total[k] /= offsets[bag + 1] - offsets[bag]
        bag, row = bag + 1, end


@kernel(
    [
        (read_only(f, 2), numba.int64, _OFFSETS, writable(f, 2), writable("int64", 2))
        for f in _FLOATS
    ]
)
def _fold_argmax(block: Array, start: int, offsets: Ints, maxima: Array, winners: Ints) -> None:
    bag = _first_bag(offsets, start)
    for row in range(len(block)):
        if start + row == offsets[bag + 1]:
            bag += 1
        values, best, winner = block[row], maxima[bag], winners[bag]
        for k in range(len(best)):
            wins = values[k] > best[k]
            best[k] = values[k] if wins else best[k]
            winner[k] = start + row if wins else winner[k]
