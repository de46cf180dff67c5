"""Exact explanations: a bag's score, split among its instances."""

from collections.abc import Iterator

import numpy as np

from core.data.arrays import Floats, Ints
from core.data.bags import Bags
from core.model.external import external_inputs
from core.model.form import Model, as_read, task_places
from core.model.pooling import pool_argmax, products

_BAGS_AT_ONCE = 256  # bounds the memory of the winners' indices


def explain(model: Model, bags: Bags, chosen: Ints) -> Iterator[tuple[Floats, float]]:
    """Yield, for each aligned bag, its instances' contributions and the baseline.

    Together they add up to the bag's score for its `chosen` class. A codeword's term goes to the
    instance that won its max, the first on a tie; the mean term goes to each by its share.
    The external term belongs to no instance, and so to the baseline.
    """
    places, bags = task_places(model, bags), as_read(model, bags)
    given = np.empty((len(bags), 0))
    if model.external is not None:
        given = external_inputs(model.external, model.classes, bags)
    for first in range(0, len(bags), _BAGS_AT_ONCE):
        some = bags[first : first + _BAGS_AT_ONCE]
        maxima, winners = pool_argmax(some, model.dictionary, model.centre)
        for index, instances in enumerate(some):
            weights, mean_weights, baseline = _row(
                model, chosen[first + index], places[first + index], given[first + index]
            )
            size = instances.shape[0]
            shares = np.zeros(size)
            np.add.at(shares, winners[index] - some.offsets[index], weights * maxima[index])
            if mean_weights.any():
                for start, block in products(instances, mean_weights[:, None], model.centre):
                    shares[start : start + len(block)] += block[:, 0] / size
            yield shares, baseline


def _row(model: Model, chosen: int, task: int, given: Floats) -> tuple[Floats, Floats, float]:
    row, sign = (0, 2.0 * chosen - 1) if len(model.classes) == 2 else (chosen, 1.0)
    weights, mean_weights = model.weights[row], model.mean_weights[row]
    intercept = model.intercept[row]
    if model.external is not None:
        intercept = intercept + model.external.weights[row] @ given
    if model.tasks is not None and task >= 0:
        weights = weights + model.tasks.weights[task, row]
        mean_weights = mean_weights + model.tasks.mean_weights[task, row]
        intercept = intercept + model.tasks.intercept[task, row]
        if model.tasks.external_weights is not None:
            intercept = intercept + model.tasks.external_weights[task, row] @ given
    return sign * weights, sign * mean_weights, float(sign * intercept)
