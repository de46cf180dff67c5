"""What DTC adds to the source: fitted on all labels, without each fold, and without each two."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np

from core.data.arrays import Floats, Ints, allocate
from core.data.bags import Bags, bare
from core.data.pooled import Pooled
from core.data.pooling import pool_argmax, pool_mean
from core.fit.folds import Folds, run_each
from core.fit.problem import Problem
from core.fit.progress import Progress
from core.methods.auto.site import Site
from core.methods.dictionary.parameters import DictionaryParameters
from core.methods.dtc.estimator import as_scorer, make_dtc_problem
from core.model.scorer import Scorer, by_class, side_by_side, to_rows

_INNER_ROUNDS = 5  # these fits only show how much to trust DTC, which is plain by then
_LARGE_VALUES = 1 << 22  # bags with fewer numbers than this in all are never cut down
_VALUES_A_BAG = 1 << 16  # about how many numbers are kept of a bag that is
_FEWEST_INSTANCES = 32
PARALLEL_VALUES = 1 << 24  # each thread copies its bags


class Changes:
    """DTC on a working set of instances. Its scores are always those of the whole bags."""

    def __init__(self, problem: Problem, site: Site, seed: int, progress: Progress) -> None:
        self._site, self._seed = site, seed
        self._problem, self._bags = problem, working_set(problem.labelled.pooled, site)
        self._offsets = site.source_scores[: len(self._bags)] @ to_rows(len(site.classes))
        self.model, self.objective = self._run(np.arange(len(self._bags)), None, progress)

    def _run(
        self, train: Ints, rounds: int | None, progress: Progress
    ) -> tuple[Scorer, list[float]]:
        signs, weights = self._problem.signs[train], self._problem.weights[train, 0]
        given = (self._bags.take(train), signs, self._offsets[train], weights)
        task = make_dtc_problem(*given, DictionaryParameters())
        found = task.run(task.start(self._seed), rounds or 200, 0.003, progress)
        return as_scorer(found.point), found.objective

    def validate(self, folds: Folds, progress: Progress, *, nested: bool) -> list[Floats]:
        """Return scores for all rows: for each fold's fit, and last for the fit on all labels.

        No labelled bag is scored by a fit that saw it, and a fold's table owes nothing to the
        labels that it holds out. Unless `nested` in three folds or more, its training bags are NaN.
        """
        pairs = list(combinations(range(len(folds)), 2)) if nested and len(folds) > 2 else []
        jobs = [partial(self._fit, train, None) for train, _ in folds]
        for one, other in pairs:
            train = np.intersect1d(folds[one][0], folds[other][0])
            jobs.append(partial(self._fit, train, _INNER_ROUNDS))
        is_small = self._bags.instances.size <= PARALLEL_VALUES
        models = run_each(jobs, progress, parallel=is_small)
        outer, inner = models[: len(folds)], models[len(folds) :]
        labelled, pool = (
            self._problem.labelled.pooled,
            self._site.pooled.take(~self._problem.is_labelled),
        )
        tables = np.full((len(folds) + 1, *self._site.source_scores.shape), np.nan)
        if len(pool):
            tables[:, len(labelled) :] = _scores([*outer, self.model], pool)
        for fold, (_, test) in enumerate(folds):
            others = {
                sum(pair) - fold: m for pair, m in zip(pairs, inner, strict=True) if fold in pair
            }
            found = _scores([outer[fold], *others.values()], labelled.take(test))
            for table, scores in zip([-1, fold, *others], [found[0], *found], strict=True):
                tables[table, test] = scores
        return list(tables)

    def _fit(self, train: Ints, rounds: int | None, progress: Progress) -> Scorer:
        return self._run(train, rounds, progress)[0]


def working_set(pooled: Pooled, site: Site) -> Bags:
    """Keep, of long bags, the instances that win the codewords on which the bags differ most."""
    bags = pooled.bags
    count = max(_FEWEST_INSTANCES, _VALUES_A_BAG // bags.n_features)
    block = site.space.blocks.get("directions")
    is_short = bags.n_instances <= 2 * np.minimum(bags.sizes, count).sum()
    is_small = bags.n_instances * bags.n_features <= _LARGE_VALUES
    if block is None or block.codewords is None or is_short or is_small:
        return bags
    widest = np.argsort(np.where(block.scale > 0, block.scale, np.inf), kind="stable")[:count]
    rows = [np.unique(own) for own in pooled.per_bag(_winners, block.codewords[np.sort(widest)])]
    offsets = np.cumsum([0, *map(len, rows)])
    instances = allocate((offsets[-1], bags.n_features), bags.dtype)
    for index, own in enumerate(rows):
        instances[offsets[index] : offsets[index + 1]] = bags[index][own]
    return bare(instances, offsets, bags)


def _winners(bags: Bags, codewords: Floats) -> Ints:
    """Return the place, within each bag, of the instance that wins each codeword."""
    centre = pool_mean(bags[:1])[0]
    return pool_argmax(bags, codewords, centre)[1] - bags.offsets[:-1, None]


def _scores(models: Sequence[Scorer], pooled: Pooled) -> list[Floats]:
    """Return the centred class scores of the models' codewords, from one pass over the bags."""
    each = map(by_class, np.hsplit(side_by_side(models).scores(pooled), len(models)))
    return [scores - scores.mean(axis=1, keepdims=True) for scores in each]
