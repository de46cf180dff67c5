"""Sums of models, which are models again."""

from collections.abc import Sequence

import numpy as np

from core.data.arrays import Floats
from core.model.form import Model, replace
from core.model.parts import TaskTerms


def blend(terms: Sequence[tuple[float, Model]]) -> Model:
    """Return the model whose scores are the weighted sum of the given models' scores.

    They must share classes and feature order. The result has the first one's classes and the
    first centre among them, no dead or duplicate codewords, and no other part but task terms.
    """
    centre = next((model.centre for _, model in terms if model.centre is not None), None)
    parts = [(share, _recentred(model, centre)) for share, model in terms]
    first = parts[0][1]
    return _pruned(
        Model(
            np.vstack([model.dictionary for _, model in parts]),
            np.hstack([share * model.weights for share, model in parts]),
            mean_weights=sum(share * model.mean_weights for share, model in parts),
            intercept=sum(share * model.intercept for share, model in parts),
            classes=None if first.has_default_classes else first.classes,
            centre=centre,
            tasks=_blended_tasks(parts),
        )
    )


def _recentred(model: Model, centre: Floats | None) -> Model:
    if centre is None or centre is model.centre:
        return model
    move = centre if model.centre is None else centre - model.centre
    lift = model.dictionary @ move
    tasks = model.tasks
    if tasks is not None:
        intercept = tasks.intercept + tasks.weights @ lift + tasks.mean_weights @ move
        tasks = TaskTerms(tasks.names, tasks.weights, intercept, tasks.mean_weights)
    intercept = model.intercept + model.weights @ lift + model.mean_weights @ move
    return replace(model, centre=centre, intercept=intercept, tasks=tasks)


def _blended_tasks(parts: Sequence[tuple[float, Model]]) -> TaskTerms | None:
    names = sorted({name for _, model in parts if model.tasks for name in model.tasks.names})
    if not names:
        return None
    places = {name: place for place, name in enumerate(names)}
    first = parts[0][1]
    weights = [np.zeros((len(names), *model.weights.shape)) for _, model in parts]
    intercept = np.zeros((len(names), *first.intercept.shape))
    mean_weights = np.zeros((len(names), *first.mean_weights.shape))
    for block, (share, model) in zip(weights, parts, strict=True):
        if model.tasks is not None:
            own = [places[name] for name in model.tasks.names]
            block[own] = share * model.tasks.weights
            intercept[own] += share * model.tasks.intercept
            mean_weights[own] += share * model.tasks.mean_weights
    return TaskTerms(tuple(names), np.concatenate(weights, axis=2), intercept, mean_weights)


def _pruned(model: Model) -> Model:
    """Merge equal codewords, and drop those that are zero or that nothing weighs."""
    shared = model.weights[None]
    weights = shared if model.tasks is None else np.concatenate([shared, model.tasks.weights])
    first_seen: dict[bytes, int] = {}
    merged = np.zeros_like(weights)
    for index, codeword in enumerate(model.dictionary):
        merged[..., first_seen.setdefault(codeword.tobytes(), index)] += weights[..., index]
    alive = merged.any(axis=(0, 1)) & model.dictionary.any(axis=1)
    merged = np.ascontiguousarray(merged[..., alive])
    tasks = model.tasks
    if tasks is not None:
        tasks = TaskTerms(tasks.names, merged[1:], tasks.intercept, tasks.mean_weights)
    return replace(model, dictionary=model.dictionary[alive], weights=merged[0], tasks=tasks)
