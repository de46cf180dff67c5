"""One ridge regression over all the bags of a fit, in time and memory linear in their number."""

import numpy as np
from scipy import linalg, sparse

from core.data.arrays import Array, Floats, Ints
from core.fit.space import Space
from core.methods.auto.experts import Expert

_MAX_ANCHORS = 1024  # the penalty leaves far fewer directions than this in use
_PENALTY = 0.5  # of a bag's own squared length
_PENALTY_BAGS = 1000  # beyond this the penalty grows with the bags, or it would smooth nothing
_JITTER = 1e-4  # keeps anchors that repeat from making a singular matrix


class Basis:
    """Coordinates for every bag, whose inner products are the broadest kernel. It reads no label.

    Features that are sparse, or wide, are projected on the span of some of the bags: the anchors.
    """

    def __init__(self, space: Space, seed: int) -> None:
        self.space, self._mix = space, space.mixes(with_source=True)[0]
        n_bags = space.blocks["mean"].values.shape[0]
        features = space.matrix(self._mix, np.arange(n_bags)).astype(np.float32)
        self.values: Array = features
        self._anchors = None
        if sparse.issparse(features) or features.shape[1] > min(n_bags, _MAX_ANCHORS):
            chosen = np.random.default_rng(seed).permutation(n_bags)[:_MAX_ANCHORS]
            self._anchors = features[chosen]
            kernel = features @ self._anchors.T
            kernel = kernel.toarray() if sparse.issparse(kernel) else kernel
            self._root = _root(kernel[chosen], _JITTER)
            self.values = linalg.solve_triangular(self._root, kernel.T, lower=True).T

    def weights(self, coefficients: Array) -> Floats:
        """Turn weights on the coordinates into weights on all the blocks."""
        if self._anchors is not None:
            dual = linalg.solve_triangular(self._root, coefficients, trans="T", lower=True)
            coefficients = self._anchors.T @ dual
        return self.space.spread_out(self._mix, coefficients)


class SiteRidge:
    """Predicts any targets for some `rows`, each from those of all the others."""

    def __init__(self, basis: Basis, rows: Ints) -> None:
        self._basis, self._rows = basis, rows
        values = basis.values[rows]
        values -= values.mean(axis=0)
        self._root = _root(values.T @ values, _PENALTY * max(1.0, len(rows) / _PENALTY_BAGS))
        self._white = linalg.solve_triangular(self._root, values.T, lower=True, overwrite_b=True).T
        own = np.einsum("ij,ij->i", self._white, self._white, dtype=np.float64) + 1 / len(rows)
        self._leverage = np.minimum(own, 0.999)[:, None]

    def held(self, targets: Floats) -> Floats:
        """Return each row's centred targets, as a fit without that row predicts them."""
        centred = targets - targets.mean(axis=0)
        fitted = self._white @ (self._white.T @ centred.astype(np.float32))
        return np.asarray((fitted - self._leverage * centred) / (1 - self._leverage))

    def expert(self, targets: Floats) -> Expert:
        projected = self._white.T @ (targets - targets.mean(axis=0)).astype(np.float32)
        solved = linalg.solve_triangular(self._root, projected, trans="T", lower=True)
        weights = self._basis.weights(solved.astype(np.float64))
        bias = -self._basis.space.scores(weights)[self._rows].mean(axis=0)
        return Expert(self.held(targets), bias, weights)


def _root(gram: Array, ridge: float) -> Array:
    """Return the Cholesky factor of `gram` + `ridge`·I, allowing for single-precision rounding."""
    rounding = np.finfo(np.float32).eps * float(np.trace(gram))
    padded = gram + np.diag(np.full(len(gram), ridge + rounding))
    return np.asarray(linalg.cholesky(padded, lower=True, overwrite_a=True), np.float32)
