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
    """A model and bags that have the same columns, and weights for all of them."""

    model: Model | None
    bags: Bags
    columns: Columns | None
    """Which of the original columns those are; None for all."""


def narrow(model: Model | None, bags: Bags) -> Narrowed:
    """Leave out the columns that neither aligned, wide, sparse bags nor their model use."""
    width = bags.n_features
    if bags.is_sparse and width > _WIDE:
        # Column 0 stays, so that bags without any entry still have a feature.
        used = ([0], bags.instances.indices, _in_use(model) if model else [0])
        kept = np.unique(np.concatenate(used)).astype(np.int64)
        if len(kept) < width:
            names = [bags.feature_names[j] if bags.feature_names else f"feature {j}" for j in kept]
            instances = bags.instances[:, kept]
            bags = replace(bags, instances=instances, feature_names=tuple(names), imputed=None)
            return Narrowed(model and _on_columns(model, kept), bags, Columns(kept, width))
    if model is not None and model.mean_weights.shape[1] != width:
        model = _on_columns(model, np.arange(width))
    return Narrowed(model, bags, None)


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
