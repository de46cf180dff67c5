"""Which unlabelled bags are most worth labelling."""

from typing import Any

import numpy as np

from core.bags import Bags
from core.model import Model, class_scores


def suggest(model: Model, bags: Bags, count: int, seed: int = 0) -> list[dict[str, Any]]:
    """Name up to `count` of the unlabelled ones among aligned bags, the most useful first."""
    pool = np.flatnonzero(~bags.labelled)
    top = np.sort(class_scores(model, bags)[pool], axis=1)
    chosen = pool[np.argsort(top[:, -1] - top[:, -2])[:count]].tolist()
    return [{"index": index, "id": bags.ids[index] if bags.ids else None} for index in chosen]
