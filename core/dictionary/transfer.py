"""DTC's solver: objective (16), as a function of the codewords alone.

For fixed Ψ, the QP (32) gives the best w and its dual β. At that β, equation (30) is a subgradient
of (16) in Ψ, so each round is one step along it, accepted only if the objective falls.
"""

from dataclasses import dataclass

import numpy as np

from core.arrays import Array, Floats, Ints
from core.bags import Bags
from core.dictionary.descent import Descent, descend
from core.dictionary.codewords import sum_winners
from core.pooling import pool_argmax
from core.progress import Progress
from core.qp.hinge import solve_hinge

BIAS = 1.0
GAP = 1e-3


@dataclass(frozen=True)
class Transfer:
    """The data of one fit, in a frame, where C1 = C2 = `strength`."""

    bags: Bags
    signs: Floats
    """y, for each bag and row of weights."""
    offsets: Floats
    """f, likewise."""
    shares: Floats
    """Each bag's share of the loss: 1/n without class weights."""
    strength: float
    qp: str

    def run(
        self, codewords: Array, max_iter: int, tol: float, progress: Progress
    ) -> "Descent[Adaptation]":
        def move(point: Adaptation, position: Array) -> Adaptation:
            return self.at(position.reshape(codewords.shape), point.dual)

        return descend(self.at(codewords, None), move, max_iter, tol, progress)

    def at(self, codewords: Array, start: Floats | None) -> "Adaptation":
        """Solve the QP of each row of weights, from the dual `start`."""
        pooled, winners = pool_argmax(self.bags, codewords)
        pooled, costs = pooled.astype(np.float64), self.shares / self.strength
        solutions = [
            solve_hinge(
                pooled,
                self.signs[:, row],
                costs,
                offsets=self.offsets[:, row],
                bias=BIAS,
                start=None if start is None else start[row],
                tol=GAP,
                qp=self.qp,
            )
            for row in range(self.signs.shape[1])
        ]
        value = (
            sum(solution.objective for solution in solutions)
            + np.sum(codewords**2, dtype=np.float64) / 2
        )
        return Adaptation(
            self,
            codewords,
            winners,
            np.array([solution.weights for solution in solutions]),
            np.array([solution.intercept for solution in solutions]),
            np.array([solution.dual for solution in solutions]),
            float(self.strength * value),
            all(solution.converged for solution in solutions),
        )


@dataclass(frozen=True)
class Adaptation:
    """Codewords Ψ with their best weights w. The paper's β is `strength` times `dual`."""

    task: Transfer
    codewords: Array
    winners: Ints
    weights: Floats
    intercept: Floats
    dual: Floats
    value: float
    solved: bool
    """Whether every QP reached its duality gap."""

    @property
    def position(self) -> Array:
        return self.codewords.ravel()

    def gradient(self) -> Array:
        """Equation (30), summed over the rows of weights."""
        pull = (self.dual.T * self.task.signs) @ self.weights
        drawn = sum_winners(self.task.bags, self.winners, pull)
        gradient: Array = self.task.strength * (self.codewords - drawn)
        return gradient.ravel()
