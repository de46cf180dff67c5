"""The method that keeps the scorer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from core.fit.aims import Aim
from core.fit.estimator import BagEstimator
from core.fit.parameters import Method
from core.fit.plan import Circumstances, make_plans
from core.fit.progress import Progress
from core.fit.recalibrate import recalibrate
from core.fit.round import Result
from core.methods.registry import METHODS
from core.model.model import Model


@dataclass(eq=False, repr=False)
class Calibrator(BagEstimator):
    """Fit only the probabilities, the threshold and the review band of `source`."""

    source: Model | None = None

    def _method(self) -> Method:
        return METHODS["calibrate"]

    def _run(
        self,
        aims: Sequence[Aim],
        ancestors: Iterable[Model],
        given: Circumstances,
        progress: Progress,
    ) -> list[Result]:
        return [recalibrate(plan) for plan in make_plans(aims, None, given)]
