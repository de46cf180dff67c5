"""Regions in which a model's own kind of bags lie. `core.fit.familiarity` fits them.

A region reads all the features of a bag, also those that the model has no weights for.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from core.data.arrays import Array, Floats, Ints, Matrix
from core.data.pooled import Pooled
from core.errors import InputError
from core.model.checks import shaped
from core.model.terms import Graph


@dataclass(frozen=True, eq=False)
class Region(ABC):
    """A bag lies outside if its mean is further than `limit`, or if it has a wild value."""

    limit: float
    lowest: float
    highest: float

    def is_outside(self, pooled: Pooled) -> Array:
        extremes = pooled.extremes
        is_outside: Array = self.distances(pooled.means) > self.limit
        is_outside |= extremes[:, 0] < self.lowest
        is_outside |= extremes[:, 1] > self.highest
        return is_outside

    def onnx(self, add: Graph, instances: str) -> str:
        """Add the nodes that tell whether one bag lies inside. A NaN fails every comparison."""
        values = add.double(instances)
        distance = self._onnx_distance(add, add("ReduceMean", values, axes=[0], keepdims=0))
        above = add("GreaterOrEqual", add("ReduceMin", values, keepdims=0), self.lowest)
        below = add("LessOrEqual", add("ReduceMax", values, keepdims=0), self.highest)
        return add("And", add("LessOrEqual", distance, self.limit), add("And", above, below))

    @abstractmethod
    def distances(self, means: Matrix) -> Floats: ...

    @abstractmethod
    def reordered(self, order: Ints) -> Self: ...

    @abstractmethod
    def check(self, width: int) -> None: ...

    @abstractmethod
    def _onnx_distance(self, add: Graph, mean: str) -> str: ...


@dataclass(frozen=True, eq=False)
class Ellipsoid(Region):
    """A squared Mahalanobis distance of low rank: ‖z‖² − ‖`axes`·z‖², z = (mean − centre)·scale."""

    centre: Floats
    scale: Floats
    axes: Floats

    def distances(self, means: Matrix) -> Floats:
        placed = (means if isinstance(means, np.ndarray) else means.toarray()) - self.centre
        placed *= self.scale
        along = placed @ self.axes.T
        return np.asarray(np.vecdot(placed, placed) - np.vecdot(along, along))

    def reordered(self, order: Ints) -> Self:
        centre, scale, axes = (a[..., order] for a in (self.centre, self.scale, self.axes))
        return replace(self, centre=centre, scale=scale, axes=axes)

    def check(self, width: int) -> None:
        shaped("familiar.centre", self.centre, width)
        shaped("familiar.scale", self.scale, width)
        shaped("familiar.axes", self.axes, len(self.axes), width)

    def _onnx_distance(self, add: Graph, mean: str) -> str:
        placed = add("Mul", add("Sub", mean, self.centre), self.scale)
        length = add("ReduceSumSquare", placed, keepdims=0)
        if not len(self.axes):
            return length
        return add(
            "Sub", length, add("ReduceSumSquare", add("MatMul", self.axes, placed), keepdims=0)
        )


@dataclass(frozen=True, eq=False)
class Vocabulary(Region):
    """For sparse bags: the distance is minus the mean `commonness` of a bag's words.

    Each word counts by the size of its value, and one that is not among `words` as zero.
    """

    words: Ints
    """In rising order."""
    commonness: Floats

    def distances(self, means: Matrix) -> Floats:
        sizes = abs(sparse.csr_array(means))
        places = np.searchsorted(self.words, sizes.indices).clip(max=len(self.words) - 1)
        known = self.commonness[places] * (self.words[places] == sizes.indices)
        owners = np.repeat(np.arange(sizes.shape[0]), np.diff(sizes.indptr))
        common, total = (np.bincount(owners, sizes.data * w, sizes.shape[0]) for w in (known, 1))
        return np.asarray(-common / np.maximum(total, _TINY))

    def reordered(self, order: Ints) -> Self:
        words = np.argsort(order)[self.words]
        return replace(self, words=np.sort(words), commonness=self.commonness[np.argsort(words)])

    def check(self, width: int) -> None:
        words = self.words
        shaped("familiar.commonness", self.commonness, len(words))
        if not (
            len(words) and words.dtype.kind == "i" and words.min() >= 0 and words.max() < width
        ):
            raise InputError("familiar.words: expected indices below the width", "invalid_model")

    def _onnx_distance(self, add: Graph, mean: str) -> str:
        sizes = add("Abs", mean)
        common = add("MatMul", add("Gather", sizes, self.words), -self.commonness)
        return add("Div", common, add("Max", add("ReduceSum", sizes, keepdims=0), _TINY))


_TINY = 1e-300  # a bag without any word is then as far off as can be
REGIONS: dict[str, type[Region]] = {"ellipsoid": Ellipsoid, "vocabulary": Vocabulary}
