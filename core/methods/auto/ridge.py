"""Ridge regressions with a free intercept, and what each predicts for bags that it has not seen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn import linear_model

from core.data.arrays import Floats, Ints
from core.fit.features import centred_kernel
from core.fit.space import Mix, Space

PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0)
MAX_EXACT = 800
"""No matrix of bags × bags is built for more labelled bags than this."""
_CG_ROUNDS = 200


@dataclass(frozen=True)
class Ridge:
    """One kernel and penalty, fitted to some columns of targets."""

    mix: Mix
    penalty: float
    held: Floats
    """Each bag's targets as predicted without its group; NaN for the bags never held out."""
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
            held[members] = own - np.linalg.solve(block, dual[members]) + tilt
        return held


def exact_ridges(
    space: Space, mixes: Sequence[Mix], rows: Ints, targets: Floats, groups: Ints
) -> Iterator[Ridge]:
    """Fit every kernel and penalty on `rows`, leaving out each group in closed form."""
    for mix, kernel in zip(mixes, space.kernels(mixes, rows), strict=True):
        smoother = Smoother(kernel, groups)
        for penalty in PENALTIES:
            solve = partial(dual_weights, space, mix, rows, smoother, penalty)
            yield Ridge(mix, penalty, smoother.held(targets, penalty), solve)


def dual_weights(
    space: Space, mix: Mix, rows: Ints, smoother: Smoother, penalty: float, targets: Floats
) -> Floats:
    """Return the weights on all the blocks that a smoother of `rows` gives for `targets`."""
    return space.spread_out(mix, space.matrix(mix, rows).T @ smoother.dual(targets, penalty))


def large_ridge(
    space: Space, like: Ridge, targets: Floats, groups: Ints, rng: np.random.Generator
) -> Ridge:
    """Fit one kernel and penalty in time linear in the bags, holding out a fifth of them."""

    def solve(rows: Ints, wanted: Floats) -> Floats:
        ridge = linear_model.Ridge(like.penalty, copy_X=False, max_iter=_CG_ROUNDS)
        weights = ridge.fit(space.matrix(like.mix, rows), wanted[rows]).coef_
        return space.spread_out(like.mix, weights.T)

    ranks = rng.permutation(groups.max() + 1)[groups]
    is_held = ranks <= np.quantile(ranks, 0.2, method="lower")
    if is_held.all():
        is_held = ranks < ranks.max()
    scores = space.scores(solve(np.flatnonzero(~is_held), targets))[: len(targets)]
    held = np.where(is_held[:, None], scores - scores.mean(axis=0), np.nan)
    return Ridge(like.mix, like.penalty, held, partial(solve, np.arange(len(targets))))


def _members_by_size(groups: Ints) -> list[Ints]:
    """Return a matrix of groups × members for each size. A lone group counts as single bags."""
    codes = np.unique(groups, return_inverse=True)[1] if np.ptp(groups) else np.arange(len(groups))
    order = np.argsort(codes, kind="stable")
    sizes = np.bincount(codes)[codes[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]
