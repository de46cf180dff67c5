"""Cross-validation folds that never split a group."""

import hashlib
from collections.abc import Iterator
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from core.data.arrays import Array, Ints
from core.data.bags import Bags
from core.fit.problem import Problem

Folds: TypeAlias = list[tuple[Ints, Ints]]

_ENOUGH_BAGS = 300
_ENOUGH_OF_EACH = 100


def group_codes(bags: Bags) -> Ints:
    """Number the units that must stay together: a `group`, and bags that are exact copies."""
    first: dict[object, int] = {}
    links = [
        (index, first.setdefault(key, index))
        for keys in (_fingerprints(bags), bags.groups or ())
        for index, key in enumerate(keys)
        if key is not None
    ]
    graph = sparse.coo_array((np.ones(len(links)), np.transpose(links)), (len(bags), len(bags)))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def make_folds(strata: Ints, groups: Ints, n_folds: int, seed: int) -> Folds:
    """Return up to `n_folds` (train, test) pairs that test each bag once; none for one group.

    Groups go, largest first, to the fold that has least of their strata (as a rule, classes).
    Unlike scikit-learn's splitters, this accepts strata with fewer members than there are folds.
    """
    groups, strata = (np.unique(codes, return_inverse=True)[1] for codes in (groups, strata))
    counts = sparse.csr_array((np.ones(len(groups)), (groups, strata)))
    n_folds = min(n_folds, counts.shape[0])
    if n_folds < 2:
        return []
    shuffled = np.random.default_rng(seed).permutation(counts.shape[0])
    order = shuffled[np.argsort(-np.bincount(groups)[shuffled], kind="stable")]
    totals = np.bincount(strata)
    filled, sizes = np.zeros((len(totals), n_folds)), np.zeros(n_folds)
    fold_of_group = np.empty(len(order), np.int64)
    for group in order:
        own = slice(counts.indptr[group], counts.indptr[group + 1])
        present, members = counts.indices[own], counts.data[own]
        fold = np.lexsort((sizes, members @ filled[present]))[0]
        filled[present, fold] += members / totals[present] ** 2
        sizes[fold] += members.sum()
        fold_of_group[group] = fold
    folds = fold_of_group[groups]
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


def calibration_folds(problem: Problem, seed: int) -> Folds:
    """Return as many of five folds as it takes to hold out enough bags to calibrate on.

    With two classes that includes enough of each, since either may need a recall threshold.
    """
    folds = make_folds(problem.targets, group_codes(problem.bags), 5, seed)
    counts = np.zeros(len(problem.classes))
    for used, (_, test) in enumerate(folds, 1):
        counts += np.bincount(problem.targets[test], minlength=len(counts))
        if counts.sum() >= _ENOUGH_BAGS and (len(counts) > 2 or counts.min() >= _ENOUGH_OF_EACH):
            return folds[:used]
    return folds


def _fingerprints(bags: Bags) -> Iterator[bytes]:
    matrix = bags.instances
    arrays: list[Array] = [matrix.data, matrix.indices] if bags.is_sparse else [matrix]
    bounds = (matrix.indptr[bags.offsets] if bags.is_sparse else bags.offsets).tolist()
    for start, end in pairwise(bounds):
        digest = hashlib.sha256()
        for array in arrays:
            digest.update(array[start:end].tobytes())
        yield digest.digest()
