"""The hinge QP, and the products that its solvers need."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from core.arrays import Array, Floats, Ints, Matrix
from core.qp import kernels

MAX_SIDE = 2500
"""The side of the largest square matrix that is ever built."""
_MAX_COPIED_VALUES = 1 << 24
_DENSE = (np.empty(0, np.uint32), np.empty(0, np.int64))


@dataclass(frozen=True)
class Iterate:
    """Weights, a feasible dual vector, the weights' objective and the gap between the two."""

    weights: Floats
    dual: Floats
    objective: float
    gap: float

    def within(self, tol: float) -> bool:
        return self.gap <= tol * self.objective

    def merged(self, other: "Iterate") -> "Iterate":
        """Keep the better weights and the better dual vector."""
        upper = other if other.objective < self.objective else self
        lower = other if other.objective - other.gap > self.objective - self.gap else self
        gap = upper.objective - lower.objective + lower.gap
        return Iterate(upper.weights, lower.dual, upper.objective, gap)


@dataclass(frozen=True)
class HingeProblem:
    """With z_i = signs_i · (features[rows_i], 1) and V the diagonal matrix of `variances`:

        primal  min_w  ½·wᵀV⁻¹w + Σ costs_i · max(0, needed_i − w·z_i)
        dual    max_a  a·needed − ½·aᵀZVZᵀa  over 0 ≤ a ≤ costs,  linked by w = VZᵀa

    Weights come in blocks, the rows of `variances`. Example i is scored by block 0 plus, where
    `blocks[i]` is not 0, by that block: a shared term and a term for each site.
    """

    features: Matrix
    rows: Ints
    blocks: Ints
    signs: Floats
    needed: Floats
    costs: Floats
    variances: Floats

    @cached_property
    def examples(self) -> tuple[Array, Array, Ints, Ints, Ints]:
        """The first arguments of every kernel."""
        matrix = self.features
        if isinstance(matrix, np.ndarray):
            return matrix.reshape(-1), *_DENSE, self.rows, self.blocks
        indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
        return matrix.data, indices, np.asarray(matrix.indptr, np.int64), self.rows, self.blocks

    @property
    def row_length(self) -> float:
        """The mean number of stored values in an example."""
        return float(1 + self.features.size / max(1, self.features.shape[0]))

    def take(self, chosen: Array) -> "HingeProblem":
        """The problem on some of its examples; the features are not copied."""
        kept = (self.rows, self.blocks, self.signs, self.needed, self.costs)
        rows, blocks, signs, needed, costs = (values[chosen] for values in kept)
        return HingeProblem(self.features, rows, blocks, signs, needed, costs, self.variances)

    def margins(self, weights: Floats) -> Floats:
        """Zw."""
        return kernels.margins(*self.examples, self.signs, weights)

    def weights_of(self, dual: Floats) -> Floats:
        """VZᵀa."""
        return kernels.combine(*self.examples, self.signs * dual, self.variances)

    def inner(self, left: Floats, right: Floats) -> float:
        """leftᵀV⁻¹right."""
        return float(np.vdot(left * self._precisions, right))

    def loss(self, weights: Floats) -> float:
        return float(self.costs @ np.maximum(self.needed - self.margins(weights), 0))

    def judge(self, weights: Floats, dual: Floats) -> Iterate:
        """Measure the objective and the duality gap."""
        objective = 0.5 * self.inner(weights, weights) + self.loss(weights)
        implied = self.weights_of(dual)
        bound = float(dual @ self.needed) - 0.5 * self.inner(implied, implied)
        return Iterate(weights, dual, objective, objective - bound)

    def shifted_solver(self, shift: Floats) -> Callable[[Floats], Floats]:
        """Return a function that solves (diag(shift) + ZVZᵀ)·x = y.

        It factors over the examples or the features, whichever are fewer, and turns to conjugate
        gradients where both are many. Raises `LinAlgError` if rounding leaves no factor.
        """
        n, width = len(self.rows), self.variances.shape[1]
        if n * self.row_length <= _MAX_COPIED_VALUES:
            if width < min(n, MAX_SIDE) and len(self.variances) == 1:
                return self._solver_over_features(shift)
            if n <= MAX_SIDE:
                return _cholesky_solver(self._gram(), shift)
        operator = LinearOperator(
            (n, n), lambda x: shift * x + self.margins(self.weights_of(x)), dtype=float
        )
        return lambda y: cg(operator, y, rtol=1e-8, maxiter=500)[0]

    @cached_property
    def _precisions(self) -> Floats:
        return 1 / np.where(self.variances > 0, self.variances, np.inf)

    def _scaled(self, members: Array | slice, block: int) -> Matrix:
        """The rows of Z·√V, for some examples and one block."""
        rows, signs = self.features[self.rows[members]], self.signs[members, None]
        root = np.sqrt(self.variances[block])
        if isinstance(rows, np.ndarray):
            return np.concatenate([rows * signs, signs], axis=1) * root
        return (sparse.hstack([rows * signs, sparse.csr_array(signs)]) * root).tocsr()

    def _gram(self) -> Floats:
        gram = _times_transpose(self._scaled(slice(None), 0))
        for block in np.unique(self.blocks[self.blocks > 0]):
            members = np.flatnonzero(self.blocks == block)
            gram[np.ix_(members, members)] += _times_transpose(self._scaled(members, block))
        return gram

    def _solver_over_features(self, shift: Floats) -> Callable[[Floats], Floats]:
        root = shift**-0.5
        scaled = self._scaled(slice(None), 0) * root[:, None]
        solve = _cholesky_solver(_times_transpose(scaled.T), 1.0)
        return lambda y: root * (root * y - scaled @ solve(scaled.T @ (root * y)))


def _times_transpose(matrix: Matrix) -> Floats:
    product = matrix @ matrix.T
    return np.asarray(product if isinstance(product, np.ndarray) else product.toarray())


def _cholesky_solver(square: Floats, shift: Floats | float) -> Callable[[Floats], Floats]:
    square.flat[:: len(square) + 1] += shift
    factor, failed = lapack.dpotrf(square.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite to working precision")
    return lambda y: lapack.dpotrs(factor, y, lower=True)[0]
