"""The last step of every method: probabilities, the threshold and the review band."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from core.data.arrays import Floats
from core.fit.calibration import calibrate
from core.fit.evidence import LEAST_POOL, Evidence
from core.fit.goals import Goals
from core.fit.problem import Fit, Problem
from core.fit.thresholds import choose_band, choose_threshold
from core.model.form import Model, replace, row_scores, to_rows
from core.model.parts import Calibration, Review


@dataclass(frozen=True)
class OperatingPoint:
    model: Model
    move: Floats
    """What was added to each row's intercept."""
    entries: dict[str, Any]
    warnings: list[str]


def set_operating_point(
    fit: Fit, problem: Problem, evidence: Evidence, goals: Goals, *, keeps_scorer: bool = False
) -> OperatingPoint:
    """Calibrate, then move the threshold for the site's shares, then for a required recall."""
    model, pool, shares = fit.model, problem.unlabelled, problem.class_shares
    has_pool = pool is not None and (len(pool) >= LEAST_POOL or not len(problem.bags))
    site = pool if pool is not None and has_pool else problem.bags
    has_classes = len(np.unique(evidence.targets)) == len(problem.classes)
    warnings = []
    if shares is not None and not (has_pool or has_classes):
        shares = None
        warnings.append(
            "class_shares did not move the probabilities: that takes unlabelled bags, or held-out "
            "bags of every class"
        )
    scale, bias, rough = calibrate(
        evidence, lambda: row_scores(model, site), shares, shifted=keeps_scorer
    )
    move = np.zeros(len(model.intercept))
    if shares is not None and not fit.minds_shares and goals.class_weight is None:
        move, bias = bias @ to_rows(len(bias)) / scale, 0 * bias
    shift = float(bias[1]) if len(bias) == 2 else 0.0
    entries: dict[str, Any] = {"calibration": {"n_bags": len(evidence.targets)}}
    if (positive := goals.positive_class(problem.classes)) is not None:
        further, entries["threshold"], doubts = choose_threshold(
            evidence.moved(move), goals, positive
        )
        move, shift, warnings = move + further, shift - 2 * scale * further, warnings + doubts
        at_threshold = Calibration(scale, shift).probabilities(np.zeros((1, 2)))
        entries["threshold"]["probability"] = float(at_threshold[0, positive])
    calibration, review = Calibration(scale, shift), None
    if goals.max_error is not None:
        cut, entries["review"], doubts = choose_band(
            evidence.moved(move), calibration, goals.max_error
        )
        review, warnings = Review(cut), warnings + doubts
    model = replace(model, intercept=model.intercept + move, calibration=calibration, review=review)
    return OperatingPoint(model, move, entries, rough + warnings)
