"""Ridge regressions on the labelled bags, and what each predicts for bags that it has not seen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn import linear_model

from core.data.arrays import Floats, Ints, Matrix
from core.fit.features import centred_kernel
from core.fit.folds import make_folds
from core.fit.space import Mix, Space

PENALTIES = (0.03, 0.2, 1.0)  # of a bag's own squared length; finer steps changed nothing
MAX_EXACT = 800
"""No matrix of bags × bags is built for more labelled bags than this."""
_CG_ROUNDS = 200
_LARGE_FOLDS = 3  # with that many bags, a third fewer changes little


@dataclass(frozen=True)
class Ridge:
    """One kernel and penalty, fitted to some columns of targets."""

    mix: Mix
    penalty: float
    held: Floats
    """Each bag's targets as predicted without its group."""
    solve: Callable[[Floats], Floats]
    """From other targets for the same bags to weights on all the blocks."""


class Smoother:
    """Kernel ridge regression at any penalty λ, from one eigendecomposition.

    With H = (K + λI)⁻¹ and a = H·y, the errors with a group G left out are (H_GG)⁻¹·a_G.
    """

    def __init__(self, gram: Floats, groups: Ints) -> None:
        # Moving the constant vector below the spectrum makes it the first axis. Dropping that
        # axis gives it infinite variance, which is a free intercept.
        values, axes = np.linalg.eigh(centred_kernel(gram) - 1)
        self._values, self._axes = np.maximum(values[1:], 0), axes[:, 1:]
        self._members = _members_by_size(groups)

    def dual(self, targets: Floats, penalty: float) -> Floats:
        shrunk = self._axes.T @ targets / (self._values + penalty)[:, None]
        return np.asarray(self._axes @ shrunk)

    def held(self, targets: Floats, penalty: float) -> Floats:
        """Predict the centred targets of each group from all the other groups."""
        targets = targets - targets.mean(axis=0)
        dual, held = self.dual(targets, penalty), np.empty(targets.shape)
        for members in self._members:
            axes, own = self._axes[members], targets[members]
            block = axes / (self._values + penalty) @ axes.transpose(0, 2, 1)
            # Leaving a group out tilts the mean against it, which would read as a wrong answer.
            tilt = own.sum(axis=1, keepdims=True) / (len(targets) - members.shape[1])
            is_single = members.shape[1] == 1
            errors = dual[members] / block if is_single else np.linalg.solve(block, dual[members])
            held[members] = own - errors + tilt
        return held


def exact_ridges(
    space: Space, mixes: Sequence[Mix], rows: Ints, targets: Floats, groups: Ints
) -> Iterator[Ridge]:
    """Fit every kernel and penalty on `rows`, leaving out each group in closed form."""

    def solve(mix: Mix, matrix: Matrix, smoother: Smoother, penalty: float, of: Floats) -> Floats:
        return space.spread_out(mix, matrix.T @ smoother.dual(of, penalty))

    for mix, kernel in zip(mixes, space.kernels(mixes, rows), strict=True):
        smoother, matrix = Smoother(kernel, groups), space.matrix(mix, rows)
        for penalty in PENALTIES:
            held = smoother.held(targets, penalty)
            yield Ridge(mix, penalty, held, partial(solve, mix, matrix, smoother, penalty))


def large_ridge(
    space: Space, like: Ridge, rows: Ints, targets: Floats, groups: Ints, seed: int
) -> Ridge:
    """Fit one kernel and penalty on `rows`, in time linear in their number."""

    def solve(among: Ints, wanted: Floats) -> Floats:
        ridge = linear_model.Ridge(like.penalty, copy_X=False, max_iter=_CG_ROUNDS)
        weights = ridge.fit(space.matrix(like.mix, rows[among]), wanted[among]).coef_
        return space.spread_out(like.mix, weights.T)

    held, units = np.empty(targets.shape), groups if np.ptp(groups) else np.arange(len(rows))
    for train, test in make_folds(np.zeros(len(rows), np.int64), units, _LARGE_FOLDS, seed):
        scores = space.scores(solve(train, targets))[rows]
        held[test] = scores[test] - scores.mean(axis=0)
    return Ridge(like.mix, like.penalty, held, partial(solve, np.arange(len(rows))))


def _members_by_size(groups: Ints) -> list[Ints]:
    """Return a matrix of groups × members for each size. A lone group counts as single bags."""
    codes = np.unique(groups, return_inverse=True)[1] if np.ptp(groups) else np.arange(len(groups))
    order = np.argsort(codes, kind="stable")
    sizes = np.bincount(codes)[codes[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]
