"""Training a source model from labelled bags."""

import numpy as np

from core.dictionary.frame import draw_codewords, make_frame
from core.dictionary.settings import QP
from core.dictionary.training import Training
from core.estimator import BagEstimator
from core.fitting import ClassWeight, Fit, Problem
from core.model import Model
from core.pooling import pool_mean
from core.progress import Progress


class DictionaryClassifier(BagEstimator):
    """A dictionary of codewords and a classifier on it, learnt together."""

    def __init__(
        self,
        *,
        n_codewords: int | None = None,
        c1: float | None = None,
        c2: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        qp: QP | None = None,
        class_weight: ClassWeight = None,
        min_recall: float | None = None,
        positive_label: object = None,
        random_state: int = 0,
    ) -> None:
        self.n_codewords = n_codewords
        self.c1 = c1
        self.c2 = c2
        self.max_iter = max_iter
        self.tol = tol
        self.qp = qp
        self.class_weight = class_weight
        self.min_recall = min_recall
        self.positive_label = positive_label
        self.random_state = random_state

    def _solve(self, problem: Problem, progress: Progress) -> Fit:
        frame = make_frame(problem.bags, 2.0)
        signs, n = problem.signs, len(problem.bags)
        means = pool_mean(frame.bags).astype(np.float32)
        size = float((means * means).sum() / n) ** 0.5 or 1.0
        task = Training(frame.bags, means / size, signs, problem.bag_weights / n, 1e-3, 1e-3)
        count = self.n_codewords or (16 if signs.shape[1] == 1 else 128)
        start = task.start(
            draw_codewords(frame.bags, count, np.random.default_rng(self.random_state))
        )
        found = task.run(start, self.max_iter or 100, 1e-3, progress)
        net = found.point
        model = Model(
            frame.restore(net.codewords),
            net.weights,
            mean_weights=frame.restore(net.mean_weights / size),
            intercept=net.intercept,
            classes=problem.classes,
            centre=frame.centre,
        )
        return Fit(
            model, {"n_codewords": count}, found.converged, [], {"objective": found.objective}
        )
