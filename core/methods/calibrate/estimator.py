"""The method that keeps the scorer, and leaves all the work to the calibration."""

from dataclasses import dataclass

from core.errors import InputError
from core.fit.estimator import BagEstimator
from core.fit.goals import used_params
from core.fit.parameters import Method
from core.fit.problem import Fit, Problem
from core.fit.progress import Progress
from core.methods.registry import METHODS
from core.model.form import Model, replace, row_scores


@dataclass(eq=False, repr=False)
class Calibrator(BagEstimator):
    """Fit only the probabilities, the threshold and the review band of `source`."""

    source: Model | None = None

    def _method(self) -> Method:
        return METHODS["calibrate"]

    def _solve(self, problem: Problem, progress: Progress) -> Fit:
        if (model := problem.source) is None:
            raise InputError("source: there is no model to calibrate", "invalid_parameter")
        if model.calibration and used_params(model).keys() & {"min_recall", "min_specificity"}:
            # The old threshold goes, so that the new one can lie on either side of it.
            back = model.calibration.shift / (2 * model.calibration.scale)
            model = replace(model, intercept=model.intercept + back)
        pool = None if problem.unlabelled is None else row_scores(model, problem.unlabelled)
        return Fit(model, {}, held_out=row_scores(model, problem.bags), held_out_pool=pool)
