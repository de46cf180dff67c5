"""Keeping a model from growing with each generation of adaptation."""

import dataclasses

import numpy as np
from sklearn.linear_model import Ridge

from core.data.bags import Bags
from core.model.form import Model, replace
from core.model.pooling import pool_max

_MAX_CODEWORDS = 1536
_MIN_CODEWORDS = 96
_MAX_VALUES = 1 << 23
_MAX_BAGS = 2000


def prune(model: Model, source: Model, bags: Bags) -> Model:
    """Keep no more codewords than a fixed budget, or than the source had if that is more.

    Those that move the scores of `bags` least go, and the others are reweighted to stand in.
    """
    budget = int(np.clip(_MAX_VALUES // model.n_features, _MIN_CODEWORDS, _MAX_CODEWORDS))
    excess = len(model.dictionary) - max(budget, len(source.dictionary))
    if excess <= 0:
        return model
    sample = bags[:: 1 + (len(bags) - 1) // _MAX_BAGS]
    maxima = pool_max(sample, model.dictionary, model.centre).astype(np.float64)
    tasks = model.tasks
    weights = model.weights[None]
    weights = weights if tasks is None else np.concatenate([weights, tasks.weights])
    rows, spreads = weights.reshape(-1, weights.shape[-1]), maxima.std(axis=0)
    order = np.argsort(spreads * np.linalg.norm(rows, axis=0), kind="stable")
    dropped, kept = order[:excess], np.sort(order[excess:])
    units = np.where(
        spreads[kept] > 1e-6 * np.abs(maxima[:, kept]).max(axis=0), spreads[kept], np.inf
    )
    lost = maxima[:, dropped] @ rows[:, dropped].T
    stand_in = Ridge(0.01 * len(kept)).fit(maxima[:, kept] / units, lost)
    weights = weights[..., kept] + (stand_in.coef_ / units).reshape(*weights.shape[:2], -1)
    lift = np.reshape(stand_in.intercept_, weights.shape[:2])
    if tasks is not None:
        tasks = dataclasses.replace(
            tasks, weights=weights[1:], intercept=tasks.intercept + lift[1:]
        )
    return replace(
        model,
        dictionary=model.dictionary[kept],
        weights=weights[0],
        intercept=model.intercept + lift[0],
        tasks=tasks,
    )
