"""Whether new bags look like those that a model was fitted on."""

from typing import Any

import numpy as np

from core.bags import Bags
from core.features import column_moments
from core.model import Model
from core.model_parts import DriftReference
from core.pooling import pool_mean


def summarise(model: Model, bags: Bags) -> DriftReference | None:
    """Return the statistics to keep with a model, or None if the bags are too few."""
    return DriftReference(len(bags), *column_moments(pool_mean(bags))) if len(bags) > 4 else None


def measure_drift(model: Model, bags: Bags) -> dict[str, Any]:
    """Compare aligned bags with the model's statistics; the result is plain JSON values."""
    if (known := model.drift) is None:
        message = "This model has no statistics of its training bags. Train or adapt one."
        return {
            "drifted": None,
            "score": None,
            "threshold": 2.0,
            "features": [],
            "message": message,
        }
    mean, variance = column_moments(pool_mean(bags))
    spread = np.sqrt((variance + known.variance) / 2)
    shift = np.divide(mean - known.mean, spread, out=np.zeros(len(mean)), where=spread > 0)
    score = float(np.mean(shift**2) / (1 / len(bags) + 1 / known.n_bags))
    names = model.feature_names or [None] * len(mean)
    return {
        "drifted": score > 2,
        "score": score,
        "threshold": 2.0,
        "features": [
            {"index": index, "name": names[index], "shift": float(shift[index])}
            for index in np.argsort(-np.abs(shift))[:10].tolist()
        ],
        "message": "The bags differ from the training bags." if score > 2 else "No drift found.",
    }
