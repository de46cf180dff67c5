"""DTC: adapting a source model with a domain-transfer dictionary."""

from dataclasses import dataclass, fields
from math import sqrt
from typing import Any

import numpy as np

from core.data.arrays import Floats, Ints
from core.errors import InputError, quote_some
from core.fit.estimator import BagEstimator
from core.fit.folds import calibration_folds, out_of_fold
from core.fit.parameters import Method
from core.fit.problem import Fit, Problem
from core.fit.progress import Progress
from core.fit.scaling import measure_scaling
from core.methods.dictionary.codewords import affordable
from core.methods.dictionary.parameters import DictionaryParameters, unconverged
from core.methods.dictionary.working_set import WorkingSet
from core.methods.dtc.descent import Descent
from core.methods.dtc.solver import Adaptation, DTCProblem
from core.methods.registry import METHODS
from core.model.blending import blend
from core.model.form import Model, row_scores

_TOLERANCE = 4.0
"""Columns whose spreads are this close keep their units, so that ‖Ψ‖ is the paper's."""
_STRENGTH = 0.07
"""The default penalty is this over the square root of the number of bags."""
_CODEWORDS = (16, 64)
"""The default for two classes, and for more."""
_MAX_ITER = 200  # a guard: rounds gain less than `_TOL` long before
_TOL = 0.003  # little is left to gain after this, as docs/benchmarks.md plots


@dataclass(eq=False, repr=False)
class DTC(DictionaryParameters, BagEstimator):
    """Adapt `source` by adding codewords Ψ and weights w that minimise objective (16).

    `n_codewords` is κ, `c1` and `c2` penalise w and Ψ, and `max_iter` and `tol` end the rounds.
    `qp` ("auto", "cd" or "cvxopt") solves each round's QP. A parameter left as None is chosen
    from the data.
    """

    source: Model | None = None

    def _method(self) -> Method:
        return METHODS["dtc"]

    def _solve(self, problem: Problem, progress: Progress) -> Fit:
        params = {entry.name: getattr(self, entry.name) for entry in fields(DictionaryParameters)}

        def solve(part: Problem, progress: Progress) -> Fit:
            return fit_dtc(part, progress, seed=self.random_state, **params)

        pool, pool_scores = problem.unlabelled, list[Floats]()

        def score(train: Ints, test: Ints, progress: Progress) -> Floats:
            model = solve(problem.take(train), progress).model
            if pool is not None:
                pool_scores.append(row_scores(model, pool[len(pool_scores) :: len(folds)]))
            return row_scores(model, problem.bags.take(test))

        folds = calibration_folds(problem, self.random_state)
        share = 1 / (len(folds) + 1)
        fit = solve(problem, progress.part(0, share, "adapting"))
        rest = progress.part(share, 1, "calibrating", objective=False)
        fit.held_out = out_of_fold(folds, problem.signs.shape, score, rest)
        fit.rivals, fit.n_folds = {}, len(folds)
        if pool is not None and folds:
            fit.held_out_pool = np.empty((len(pool), problem.signs.shape[1]))
            for fold, scores in enumerate(pool_scores):
                fit.held_out_pool[fold :: len(folds)] = scores
        return fit


def fit_dtc(problem: Problem, progress: Progress, *, seed: int, **params: Any) -> Fit:
    """Fit DTC once, without cross-validation. The model is the source plus the adaptation."""
    if problem.source is None:
        raise InputError("source: DTC needs a Model to adapt, got None", "invalid_parameter")
    settings = DictionaryParameters(**params)
    task = make_dtc_problem(problem, problem.source, settings)
    scaling, stretch = task.space.scaling, task.penalties.stretch
    used = settings.filled(task.space.n_codewords, task.penalties, _MAX_ITER, _TOL)
    found = task.run(task.start(seed), used["max_iter"], used["tol"], progress)
    change = Model(
        scaling.restore(found.point.codewords) * stretch,
        found.point.weights / stretch,
        intercept=found.point.intercept,
        classes=problem.classes,
        centre=scaling.model_centre,
    )
    return Fit(
        blend([(1.0, problem.source), (1.0, change)]),
        used,
        found.converged and found.point.solved,
        _warnings(problem, task, found, used["tol"]),
        {"objective": found.objective, "n_rescaled": int(np.count_nonzero(scaling.units != 1))},
    )


def make_dtc_problem(problem: Problem, source: Model, settings: DictionaryParameters) -> DTCProblem:
    """Score the bags with the source, and choose the dictionary's size and penalties."""
    bags, signs = problem.bags, problem.signs
    scaling = measure_scaling(bags, tolerance=_TOLERANCE)
    wanted = _CODEWORDS[signs.shape[1] > 1]
    count = settings.n_codewords or affordable(wanted, bags, scaling, signs.shape[1])
    return DTCProblem(
        WorkingSet(bags, scaling, int(count)),
        signs,
        row_scores(source, bags),
        problem.bag_weights / len(bags),
        settings.penalties(_STRENGTH / sqrt(len(bags)), scaling.radius),
        settings.qp or "auto",
    )


def _warnings(
    problem: Problem, task: DTCProblem, found: Descent[Adaptation], tol: float
) -> list[str]:
    warnings = [] if found.converged else [unconverged(found.objective, tol)]
    if not found.point.solved:
        warnings.append("the last QP stopped short of its optimum; try qp='auto' or a larger c1·c2")
    unadapted = float(task.shares @ task.source_shortfall.sum(axis=1))
    if not unadapted:
        warnings.append("nothing was changed: the source clears the margin on every labelled bag")
    elif found.converged and found.point.value > 0.99 * unadapted:
        warnings.append("next to nothing was changed; a smaller c1·c2 would let the model move")
    present = set(problem.targets.tolist())
    if absent := [label for place, label in enumerate(problem.classes) if place not in present]:
        warnings.append(
            f"no bag is labelled {quote_some(absent)}, so the model will predict that less often "
            "than the source did; label some if they occur at this site"
        )
    return warnings
