"""Working on the columns in use, so that hashed text costs what its entries cost."""

from dataclasses import dataclass

import numpy as np

from core.data.arrays import Floats, Ints
from core.data.bags import Bags, replace
from core.model.alignment import with_weights
from core.model.form import Model, arguments_of
from core.model.parts import Columns

_WIDE = 1 << 13  # a model of fewer features is small even if most of them are unused


@dataclass(frozen=True)
class Narrowed:
    """Bags, and models that have weights for just their columns."""

    bags: Bags
    models: list[Model]
    columns: Columns | None
    """Which of the original columns those are; None for all."""


def narrow(bags: Bags, *models: Model, others: Bags | None = None) -> Narrowed:
    """Leave out the columns of wide, sparse bags that they, `others` and the models do not use."""
    width = bags.n_features
    parts = [bags] if others is None else [bags, others]
    if width > _WIDE and all(part.is_sparse for part in parts):
        # Column 0 stays, so that bags without any entry still have a feature.
        used = ([0], *(part.instances.indices for part in parts), *map(_in_use, models))
        if len(kept := np.unique(np.concatenate(used)).astype(np.int64)) < width:
            names = [bags.feature_names[j] if bags.feature_names else f"feature {j}" for j in kept]
            instances = bags.instances[:, kept]
            bags = replace(bags, instances=instances, feature_names=tuple(names), imputed=None)
            return Narrowed(bags, [_on_columns(m, kept) for m in models], Columns(kept, width))
    full = [
        m if m.mean_weights.shape[1] == width else _on_columns(m, np.arange(width)) for m in models
    ]
    return Narrowed(bags, full, None)


def _own_columns(model: Model) -> Ints:
    return np.arange(model.n_features) if model.columns is None else model.columns.indices


def _in_use(model: Model) -> Ints:
    used = np.zeros(model.mean_weights.shape[1], bool)

    def mark(values: Floats) -> Floats:
        used[:] |= values.any(axis=tuple(range(values.ndim - 1)))
        return values

    with_weights(arguments_of(model), mark)
    return _own_columns(model)[used]


def _on_columns(model: Model, columns: Ints) -> Model:
    """Return the model for bags of just these columns, which include all that it uses."""
    _, old, new = np.intersect1d(_own_columns(model), columns, return_indices=True)

    def move(values: Floats) -> Floats:
        moved = np.zeros((*values.shape[:-1], len(columns)))
        moved[..., new] = values[..., old]
        return moved

    unnamed = dict.fromkeys(("columns", "feature_names", "medians"))
    return Model(**with_weights(arguments_of(model), move) | unnamed)
