"""Codewords for a source model: objective (16) with f = 0, a mean term and an intercept."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.arrays import Array, Floats, Matrix
from core.bags import Bags
from core.dictionary.descent import Descent, descend
from core.dictionary.frame import respond, sum_winners
from core.progress import Progress

SMOOTHING = 1.0


@dataclass(frozen=True)
class Training:
    """The data and penalties of one fit, in a frame."""

    bags: Bags
    means: Matrix
    signs: Floats
    shares: Floats
    strength: float
    mean_strength: float

    def run(
        self, start: "Network", max_iter: int, tol: float, progress: Progress
    ) -> "Descent[Network]":
        def move(point: Network, position: Array) -> Network:
            return Network(self, position, point.n_codewords)

        return descend(move(start, start.position), move, max_iter, tol, progress)

    def start(self, codewords: Array) -> "Network":
        rest = self.signs.shape[1] * (len(codewords) + self.bags.n_features + 1)
        position = np.concatenate([codewords.ravel(), np.zeros(rest)], dtype=np.float32)
        return Network(self, position, len(codewords))


class Network:
    def __init__(self, task: Training, position: Array, n_codewords: int) -> None:
        self.task, self.position, self.n_codewords = task, position, n_codewords
        width, n_rows = task.bags.n_features, task.signs.shape[1]
        parts = np.split(
            position, np.cumsum([n_codewords * width, n_rows * n_codewords, n_rows * width])
        )
        self.codewords = parts[0].reshape(n_codewords, width)
        self.weights = parts[1].reshape(n_rows, n_codewords)
        self.mean_weights = parts[2].reshape(n_rows, width)
        self.level = parts[3]

    @cached_property
    def value(self) -> float:
        task = self.task
        pooled, self.winners = respond(task.bags, self.codewords)
        self.typical = pooled.mean(axis=0)
        self.pooled = pooled - self.typical
        scores = self.pooled @ self.weights.T + task.means @ self.mean_weights.T + self.level
        shortfall = np.maximum(1 - task.signs * scores, 0)
        slopes = np.minimum(shortfall / SMOOTHING, 1)
        self.pull = (-task.shares[:, None] * slopes * task.signs).astype(np.float32)
        loss = task.shares @ (slopes * (shortfall - SMOOTHING / 2 * slopes)).sum(axis=1)
        penalty = task.strength * (np.sum(self.codewords**2) + np.sum(self.weights**2))
        return float(loss + (penalty + task.mean_strength * np.sum(self.mean_weights**2)) / 2)

    @property
    def intercept(self) -> Array:
        return self.level - self.weights @ self.typical

    def gradient(self) -> Array:
        task, pull = self.task, self.pull
        shares = (pull - pull.mean(axis=0)) @ self.weights
        parts = [
            sum_winners(task.bags, self.winners, shares) + task.strength * self.codewords,
            pull.T @ self.pooled + task.strength * self.weights,
            (task.means.T @ pull).T + task.mean_strength * self.mean_weights,
            pull.sum(axis=0),
        ]
        return np.concatenate([part.ravel() for part in parts], dtype=np.float32)
