"""The outer cross-validation, in which every method is fitted anew without the bags it scores."""

import dataclasses
from functools import partial
from itertools import combinations

import numpy as np

from core.data.arrays import Floats, Ints
from core.fit.folds import group_codes, make_folds, out_of_fold, run_each
from core.fit.problem import Problem
from core.fit.progress import Progress
from core.methods.auto.learner import DTCPart, Learner
from core.methods.auto.unlabelled import MIN_BAGS
from core.methods.dsvm.sites import fit_sites
from core.methods.dtc.estimator import fit_dtc
from core.model.form import class_scores

_FITTED = ("target_only", "dtc", "adapted")
_N_FOLDS = 5
_FEWER_FOLDS = 3
_HUGE_VALUES = 1 << 27
_ALL_PAIRS_UP_TO = 100
_PARALLEL_VALUES = 1 << 24
_PARALLEL_BAGS = 5000


class Validation:
    """Folds of a problem's labelled bags. There are none if all are of one group."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self._problem, self._seed = problem, seed
        self.groups = group_codes(problem.bags)
        sites = [task or "" for task in problem.bags.tasks or ()]
        self.has_sites = len(set(sites) - {""}) > 1
        strata = problem.targets
        if self.has_sites:
            strata = strata + len(problem.classes) * np.unique(sites, return_inverse=True)[1]
        is_huge = problem.bags.instances.size > _HUGE_VALUES
        self.folds = make_folds(strata, self.groups, _FEWER_FOLDS if is_huge else _N_FOLDS, seed)

    def run(self, progress: Progress) -> dict[str, Floats]:
        """Return each method's class scores for every bag, from the fold that held it out."""
        problem = self._problem
        assert problem.source is not None
        shape = (len(problem.targets), len(problem.classes))
        inner = np.full((len(self.folds), *shape), np.nan)
        pairs = self._pairs()
        jobs = [partial(self._dtc_without, *pair) for pair in pairs]
        small = problem.bags.instances.size <= _PARALLEL_VALUES and shape[0] <= _PARALLEL_BAGS
        found = run_each(jobs, progress.part(0.0, 0.3), parallel=small)
        for (one, other), scores in zip(pairs, found, strict=True):
            inner[one, self.folds[other][1]], inner[other, self.folds[one][1]] = scores[::-1]
        fold, stacked = partial(self._fold, inner), (shape[0], len(_FITTED), shape[1])
        held = out_of_fold(self.folds, stacked, fold, progress.part(0.3, 1.0), parallel=small)
        source = class_scores(problem.source, problem.bags)
        return {"source": source} | dict(zip(_FITTED, held.swapaxes(0, 1), strict=True))

    def _pairs(self) -> list[tuple[int, int]]:
        """Pairs of folds. DTC fitted without both scores each one for the other's blend."""
        count = len(self.folds)
        if count < 3 or self.has_sites:
            return []
        if len(self.groups) <= _ALL_PAIRS_UP_TO:
            return list(combinations(range(count), 2))
        return [(k, (k + 1) % count) for k in range(count)]

    def _dtc_without(self, one: int, other: int, progress: Progress) -> list[Floats]:
        train = np.intersect1d(self.folds[one][0], self.folds[other][0])
        model = fit_dtc(self._problem.take(train), progress, seed=self._seed).model
        tests = (self._problem.bags.take(self.folds[k][1]) for k in (one, other))
        return [class_scores(model, bags) for bags in tests]

    def _fold(self, inners: Floats, train: Ints, test: Ints, progress: Progress) -> Floats:
        inner = inners[[own[0] for _, own in self.folds].index(test[0])]
        tested = self._problem.bags.take(test)
        problem = _without_groups(self._problem.take(train), set(tested.groups or ()) - {None})
        dtc = fit_dtc(problem, progress, seed=self._seed).model
        learner = Learner(problem, self.groups[train], self._seed)
        progress.update(0.5)
        if self.has_sites:
            adapted = fit_sites(problem, progress, seed=self._seed)
        else:
            adapted = learner.adapted(DTCPart(dtc, inner[train]))
        models = (learner.target_only(), dtc, adapted.model)
        return np.stack([class_scores(model, tested) for model in models], axis=1)


def _without_groups(problem: Problem, groups: set[str | None]) -> Problem:
    """Drop the unlabelled bags that belong with the ones to be scored."""
    pool = problem.unlabelled
    if pool is None or pool.groups is None or not groups:
        return problem
    kept = np.flatnonzero([group not in groups for group in pool.groups])
    return dataclasses.replace(
        problem, unlabelled=pool.take(kept) if len(kept) >= MIN_BAGS else None
    )
