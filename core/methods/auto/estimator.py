"""The default adaptation: a blend that takes no tuning, with a report on whether it helped."""

import dataclasses
from dataclasses import KW_ONLY, dataclass

import numpy as np

from core.errors import InputError, quote_some
from core.fit.estimator import BagEstimator
from core.fit.parameters import Method
from core.fit.problem import Fit, Problem
from core.fit.progress import Progress
from core.methods.auto.learner import DTCPart, Learner
from core.methods.auto.pruning import prune
from core.methods.auto.unlabelled import draw_pool
from core.methods.auto.validation import Validation
from core.methods.dsvm.sites import fit_sites
from core.methods.dtc.estimator import fit_dtc
from core.methods.registry import METHODS
from core.model.form import Model


@dataclass(eq=False, repr=False)
class AutoAdapter(BagEstimator):
    """Adapt `source` with a blend of itself, ridge regressions on pooled features, and DTC.

    Unlabelled bags are used too. Bags of several tasks get the many-site adaptation instead.
    `report_` compares the result with the source, DTC and a target-only model, on the same folds.
    """

    source: Model | None = None
    _: KW_ONLY
    new_classes: bool | None = None
    standalone: bool | None = None

    def _method(self) -> Method:
        return METHODS["auto"]

    def _solve(self, problem: Problem, progress: Progress) -> Fit:
        if problem.source is None:
            raise InputError("source: an adaptation needs a source model", "invalid_parameter")
        seed = self.random_state
        problem = dataclasses.replace(problem, unlabelled=draw_pool(problem.unlabelled, seed))
        validation = Validation(problem, seed)
        first = progress.part(0.0, 0.15, "adapting")
        fit = (fit_sites if validation.has_sites else fit_dtc)(problem, first, seed=seed)
        scores = validation.run(progress.part(0.15, 0.95, "validating"))
        if validation.has_sites:
            assert problem.source is not None
            fit.model = prune(fit.model, problem.source, problem.bags)
        else:
            progress.part(0.95, 1.0, "blending").update(0.0)
            dtc, objective = DTCPart(fit.model, scores["dtc"]), fit.details["objective"]
            fit = Learner(problem, validation.groups, seed).adapted(dtc)
            fit.details["objective"] = objective
            fit.warnings += _warnings(problem, fit)
        fit.params["class_weight"] = None
        fit.n_folds = len(validation.folds)
        fit.rivals = {name: scores[name] for name in ("target_only", "dtc")}
        if validation.folds:
            fit.held_out = scores["adapted"][:, -problem.signs.shape[1] :]
        return fit


def _warnings(problem: Problem, fit: Fit) -> list[str]:
    counts = np.bincount(problem.targets, minlength=len(problem.classes))
    absent = [label for label, count in zip(problem.classes, counts, strict=True) if not count]
    if np.count_nonzero(counts) == 1:
        return ["all labelled bags are of one class, so the source's answers are kept"]
    warnings = []
    if absent:
        warnings.append(
            f"no labelled bag is of {quote_some(absent)}: "
            "the model knows these classes from the source alone, and the report does not test them"
        )
    if fit.details["blend"]["favours_rare_classes"]:
        warnings.append(
            "the most accurate threshold would seldom name the rare classes, so it was moved "
            "towards them, which also raises their probabilities; "
            "class_weight or min_recall sets that balance"
        )
    return warnings
