"""The pooled features that the ridge regressions choose among."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import sparse

from core.data.arrays import Floats, Ints, Matrix
from core.data.pooled import Pooled
from core.fit.features import Block, pool_features, scaled_block
from core.model.scorer import Scorer

_DENSE_FLOOR = 0.1  # keeps a nearly constant column from being blown up
_SPARSE_FLOOR = 2.0  # weighs rare words up about as much as tf-idf does

Mix: TypeAlias = dict[str, float]
"""A kernel, as each block's share of it."""

_DENSE_MIXES: tuple[Mix, ...] = (
    {"source": 1, "mean": 1, "directions": 1},
    {"source": 1, "directions": 1},
    {"directions": 1},
    {"mean": 1},
    {"source": 1},
    {"plain mean": 1},
)
_SPARSE_MIXES: tuple[Mix, ...] = ({"mean": 1}, {"mean": 4, "source": 1}, {"plain mean": 1})


@dataclass(frozen=True)
class Space:
    """Named blocks, with a row for each bag."""

    blocks: dict[str, Block]
    centre: Floats | None

    def mixes(self, *, with_source: bool) -> list[Mix]:
        """Return the kernels worth trying, the broadest first."""
        usable = {name for name, block in self.blocks.items() if block.scale.any()}
        usable -= set() if with_source else {"source"}
        found: list[Mix] = []
        for wanted in _SPARSE_MIXES if self.centre is None else _DENSE_MIXES:
            total = sum(share for name, share in wanted.items() if name in usable)
            mix = {name: share / total for name, share in wanted.items() if name in usable}
            if mix and mix not in found:
                found.append(mix)
        return found or [{"mean": 1.0}]

    def kernels(self, mixes: Sequence[Mix], rows: Ints) -> Iterator[Floats]:
        """Yield each kernel between `rows`."""
        grams = {}
        for name in {name for mix in mixes for name in mix}:
            values = self.blocks[name].values[rows]
            gram = values @ values.T
            grams[name] = gram.toarray() if sparse.issparse(gram) else gram
        for mix in mixes:
            yield np.asarray(sum(share * grams[name] for name, share in mix.items()))

    def matrix(self, mix: Mix, rows: Ints) -> Matrix:
        """Return the features of `rows` whose inner products are the kernel `mix`."""
        parts = [self.blocks[name].values[rows] * np.sqrt(share) for name, share in mix.items()]
        if self.centre is None:
            return sparse.hstack(list(map(sparse.csr_array, parts)), format="csr")
        return np.hstack(parts)

    def spread_out(self, mix: Mix, weights: Floats) -> Floats:
        """Turn weights on `matrix(mix)` into weights on all the blocks."""
        parts, cuts = {}, np.cumsum([self.blocks[name].width for name in mix])
        for (name, share), part in zip(mix.items(), np.split(weights, cuts[:-1]), strict=True):
            parts[name] = part * np.sqrt(share)
        blank = (np.zeros((block.width, weights.shape[1])) for block in self.blocks.values())
        return np.vstack([parts.get(*pair) for pair in zip(self.blocks, blank, strict=True)])

    def scores(self, weights: Floats, *, as_model: bool = False) -> Floats:
        """Apply weights on all the blocks to every row, as it is fitted or as a model sees it."""
        cuts = np.cumsum([block.width for block in self.blocks.values()])[:-1]
        total = np.zeros((self.blocks["mean"].values.shape[0], weights.shape[1]))
        for block, part in zip(self.blocks.values(), np.split(weights, cuts), strict=True):
            if part.any():
                stretch = block.stretch[:, None] if as_model and block.stretch is not None else 1
                total += stretch * (block.values @ part)
        return total


def make_space(bags: Pooled, source: Scorer, seed: int) -> Space:
    """No label is read."""
    pooled = pool_features(bags, source, seed)
    if pooled.centre is None:
        mean = _unit_length(scaled_block(pooled.means, None, 1.0, _SPARSE_FLOOR))
    else:
        mean = scaled_block(pooled.means, None, 1.0, _DENSE_FLOOR)
    blocks = {"mean": mean, "plain mean": scaled_block(pooled.means, None)}
    for name, maxima in reversed(pooled.maxima.items()):
        blocks[name] = scaled_block(*maxima, 1.0, _DENSE_FLOOR)
    return Space(blocks, pooled.centre)


def _unit_length(block: Block) -> Block:
    """Let long and short texts count alike in the fit.

    A model cannot rescale each bag, so it applies the bags' mean factor to all of them.
    """
    lengths = np.sqrt(block.values.power(2).sum(axis=1))
    if not lengths.any():
        return block
    factors = np.divide(1, lengths, out=np.zeros(len(lengths)), where=lengths > 0)
    values = sparse.csr_array(sparse.diags_array(factors) @ block.values)
    typical = lengths[lengths > 0].mean()
    return replace(block, values=values, scale=block.scale / typical, stretch=lengths / typical)
