"""DTC: adapting a source model with a domain-transfer dictionary."""

from dataclasses import asdict, replace
from math import sqrt
from typing import Any

import numpy as np

from core.arrays import Array, Floats
from core.blending import blend
from core.dictionary.codewords import affordable
from core.dictionary.descent import Descent
from core.dictionary.frame import make_frame
from core.dictionary.settings import Settings, unconverged
from core.dictionary.transfer import Adaptation, Transfer
from core.dictionary.workspace import Workspace
from core.errors import InputError
from core.estimator import BagEstimator
from core.fitting import ClassWeight, Fit, Problem
from core.folds import calibration_folds
from core.model import Model, row_scores
from core.progress import Progress

_BAND = 4.0
_RARITY = 0.0
_STRENGTH = 0.03
"""The default penalty is this over the square root of the number of bags."""
_POWER = 0.5
_FIRST_LENGTH = 1.0
_CODEWORDS = (16, 64)
_MAX_ITER = 100
_TOL = 0.005
_WORKING_SETS = 3


class DTC(BagEstimator):
    """Adapt `source` by adding codewords Ψ and weights w that minimise objective (16).

    `n_codewords` is κ, `c1` and `c2` penalise w and Ψ, and `max_iter` and `tol` end the rounds.
    `qp` ("auto", "cd" or "cvxopt") solves each round's QP. A parameter left as None is chosen
    from the data.
    """

    def __init__(
        self,
        source: Model | None = None,
        *,
        n_codewords: int | None = None,
        c1: float | None = None,
        c2: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        qp: str | None = None,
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
        params, seed = asdict(Settings.of(self)), self.random_state
        folds = calibration_folds(problem, seed)
        cuts = np.linspace(0, 1, len(folds) + 2).tolist()
        fit = fit_dtc(problem, progress.part(0, cuts[1], "adapting"), seed=seed, **params)
        fit.held_out = np.full(problem.signs.shape, np.nan)
        for place, (train, test) in enumerate(folds, 1):
            part = progress.part(cuts[place], cuts[place + 1], "calibrating", objective=False)
            model = fit_dtc(problem.take(train), part, seed=seed, **params).model
            fit.held_out[test] = row_scores(model, problem.bags.take(test))
        return fit


def fit_dtc(problem: Problem, progress: Progress, *, seed: int, **params: Any) -> Fit:
    """Fit DTC once, without cross-validation. The model is the source plus the adaptation."""
    if problem.source is None:
        raise InputError("source: DTC needs a Model to adapt, got None", "invalid_parameter")
    settings, bags, signs = Settings(**params), problem.bags, problem.signs
    frame = make_frame(bags, band=_BAND, rarity=_RARITY)
    wanted = _CODEWORDS[signs.shape[1] > 1]
    space = Workspace(
        bags, frame, int(settings.n_codewords or affordable(wanted, len(frame.columns)))
    )
    penalties = settings.penalties(_STRENGTH / sqrt(50) * (50 / len(bags)) ** _POWER, frame.radius)
    max_iter, tol = (
        int(settings.max_iter or _MAX_ITER),
        _TOL if settings.tol is None else float(settings.tol),
    )
    offsets, shares = row_scores(problem.source, bags), problem.bag_weights / len(bags)
    shortfall = np.maximum(1 - signs * offsets, 0)
    start = _FIRST_LENGTH * space.start(
        np.arange(len(bags)), signs * shortfall, np.random.default_rng(seed)
    )
    task = Transfer(
        space.view(start), signs, offsets, shares, penalties.strength, settings.qp or "auto"
    )
    found = task.run(start, max_iter, tol, progress)
    point = found.point
    change = Model(
        frame.restore(point.codewords) * penalties.stretch,
        point.weights / penalties.stretch,
        intercept=point.intercept,
        classes=problem.classes,
        centre=frame.model_centre,
    )
    model = blend([(1.0, problem.source), (1.0, change)])
    return Fit(
        model,
        {"c1": penalties.c1, "c2": penalties.c2},
        found.converged,
        [],
        {"objective": found.objective},
    )
