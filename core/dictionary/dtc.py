"""DTC: adapting a source model with a domain-transfer dictionary."""

from typing import Any

import numpy as np

from core.blending import blend
from core.dictionary.frame import draw_codewords, make_frame
from core.dictionary.settings import QP, Settings, strength_of
from core.dictionary.transfer import Transfer
from core.estimator import BagEstimator
from core.fitting import ClassWeight, Fit, Problem
from core.model import Model, row_scores
from core.progress import Progress


class DTC(BagEstimator):
    """Adapt `source` by adding codewords Ψ and weights w that minimise objective (16)."""

    def __init__(
        self,
        source: Model | None = None,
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
        self.source = source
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
        names = ("n_codewords", "c1", "c2", "max_iter", "tol", "qp")
        params = {name: getattr(self, name) for name in names}
        return fit_dtc(problem, progress, seed=self.random_state, **params)


def fit_dtc(problem: Problem, progress: Progress, *, seed: int, **params: Any) -> Fit:
    """Fit DTC once, without cross-validation. The model is the source plus the adaptation."""
    assert problem.source is not None
    settings, n = Settings(**params), len(problem.bags)
    frame = make_frame(problem.bags, 2.0)
    c1, c2 = settings.penalties(0.03 / n**0.5, frame.radius)
    offsets = row_scores(problem.source, problem.bags)
    strength = strength_of(c1, c2, frame.radius)
    task = Transfer(frame.bags, problem.signs, offsets, problem.bag_weights / n, strength, "auto")
    start = draw_codewords(frame.bags, settings.n_codewords or 32, np.random.default_rng(seed))
    found = task.run(start, settings.max_iter or 20, 1e-3, progress)
    point = found.point
    change = Model(
        frame.restore(point.codewords),
        point.weights,
        intercept=point.intercept,
        classes=problem.classes,
        centre=frame.centre,
    )
    model = blend([(1.0, problem.source), (1.0, change)])
    return Fit(model, {"c1": c1, "c2": c2}, found.converged, [], {"objective": found.objective})
