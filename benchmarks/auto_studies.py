"""Studies around the default adaptation: meaningless labels, rare positives, unlabelled bags,
drift and suggestions.

python -m benchmarks.auto_studies [STUDY ...] [--data FOLDER]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.data import (
    BUDGETS,
    DEFAULT_DATA,
    PAIRS,
    SEEDS,
    accuracy,
    budget_split,
    labels_of,
    load_pair,
    source_model,
)
from benchmarks.table import print_table
from core import AutoAdapter, Bags, Model
from core.analysis.drift import measure_drift
from core.analysis.evaluation import evaluate
from core.analysis.suggestions import suggest
from core.data.arrays import Ints
from core.data.bags import as_bags
from core.fit.profiles import summarise
from core.model.form import replace

Lines = Iterator[list[object]]


@dataclass(frozen=True)
class Pair:
    name: str
    source_bags: Bags
    target: Bags
    source: Model

    def adapt(self, bags: Bags, **params: Any) -> AutoAdapter:
        return AutoAdapter(self.source, **params).fit(bags)

    def halves(self, seed: int) -> tuple[Bags, Bags]:
        """Deal the target into bags to choose from and bags to test on."""
        order = np.random.default_rng(seed).permutation(len(self.target))
        return self.target.take(order[::2]), self.target.take(order[1::2])


def only_labelled(bags: Bags, kept: Ints) -> Bags:
    shown = set(kept.tolist())
    return as_bags(bags, [y if k in shown else None for k, y in enumerate(bags.labels or ())])


def chance(pair: Pair) -> Lines:
    """pair | labels | chance | estimate | `helped`"""
    for name, copies in (("100, shuffled", 1), ("50 twins, shuffled", 2)):
        reports = []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            bags = pair.target.take(budget_split(pair.target, 100 // copies, seed)[0])
            bags = as_bags(bags, rng.permutation(labels_of(bags)))
            if copies > 1:
                # Twins that are not exact copies are held together by their group alone.
                twins = [bag * factor for bag in bags for factor in (1.0, 1.001)]
                labels = np.repeat(labels_of(bags), 2)
                bags = Bags.from_list(twins, labels=labels, groups=np.arange(len(twins)) // 2)
            reports.append(pair.adapt(bags).report_)
        estimate = np.mean([report["estimates"]["adapted"]["accuracy"] for report in reports])
        helped = sum(report["verdict"] == "helped" for report in reports)
        yield [name, 1 / len(pair.source.classes), estimate, f"{helped} of {len(reports)}"]


def rare(pair: Pair) -> Lines:
    """pair | model | accuracy | recall | balanced accuracy | AUC"""
    if len(pair.source.classes) > 2:
        return
    results: dict[str, list[list[float]]] = {}
    for seed in SEEDS:
        pool, test = pair.halves(seed)
        members = [np.flatnonzero(labels_of(pool) == label) for label in pair.source.classes]
        train = pool.take(np.concatenate([members[0][:190], members[1][:10]]))
        models = {
            "source": pair.source,
            "`auto`": pair.adapt(train).model_,
            "`auto`, balanced": pair.adapt(train, class_weight="balanced").model_,
        }
        for name, model in models.items():
            found = evaluate(model, test)
            specificity, recall = (row["recall"] for row in found["per_class"])
            figures = [0.95 * specificity + 0.05 * recall, recall, found["balanced_accuracy"]]
            results.setdefault(name, []).append([*figures, found["auc"]])
    yield from ([name, *np.mean(rows, axis=0)] for name, rows in results.items())


def unlabelled(pair: Pair) -> Lines:
    """pair | labels | labelled bags alone | with unlabelled bags"""
    for budget in BUDGETS[pair.name][:2]:
        results = []
        for seed in SEEDS[:3]:
            pool, test = pair.halves(seed)
            train = budget_split(pool, budget, seed)[0]
            given = (pool.take(train), only_labelled(pool, train))
            results.append([accuracy(pair.adapt(bags).model_, test) for bags in given])
        yield [budget, *np.mean(results, axis=0)]


def drift(pair: Pair) -> Lines:
    """pair | bags sent | source: fired | highest score | target: fired | lowest score"""
    for size in (30, 100, 300):
        scores = []
        for seed in range(10):
            rng = np.random.default_rng(seed)
            held, fitted = np.split(rng.permutation(len(pair.source_bags)), [size])
            statistics = summarise(pair.source, pair.source_bags.take(fitted))
            model = replace(pair.source, drift=statistics)
            other = pair.target.take(rng.permutation(len(pair.target))[:size])
            samples = (pair.source_bags.take(held), other)
            scores.append([measure_drift(model, bags)["score"] for bags in samples])
        same, moved = np.transpose(scores)
        yield [size, f"{sum(same > 1)} of 10", same.max(), f"{sum(moved > 1)} of 10", moved.min()]


def suggestions(pair: Pair) -> Lines:
    """pair | labels | at random | suggested"""
    few, more = BUDGETS[pair.name][:2]
    results: dict[str, list[list[float]]] = {}
    for seed in SEEDS:
        pool, test = pair.halves(seed)
        first = pair.adapt(pool[:few]).model_
        at_once = _named(pair.source, pool, 0, more)
        chosen = (at_once[:few], list(range(more)), at_once, _named(first, pool, few, more))
        models = [first, *(pair.adapt(pool.take(rows)).model_ for rows in chosen)]
        scores = [accuracy(model, test) for model in models]
        results.setdefault(f"{few}, by the source", []).append(scores[:2])
        results.setdefault(f"{more}, by the source", []).append(scores[2:4])
        results.setdefault(f"{few} at random, then {more - few}", []).append(scores[2::2])
    yield from ([name, *np.mean(rows, axis=0)] for name, rows in results.items())


def _named(model: Model, pool: Bags, n_known: int, total: int) -> list[int]:
    """Return the first `n_known` bags, and the suggestions that bring them to `total`."""
    found = suggest(model, only_labelled(pool, np.arange(n_known)), total - n_known)
    return [*range(n_known), *(entry["index"] for entry in found)]


STUDIES: dict[str, Callable[[Pair], Lines]] = {
    study.__name__: study for study in (chance, rare, unlabelled, drift, suggestions)
}


def _lines(study: Callable[[Pair], Lines], data: Path) -> Lines:
    for name in PAIRS:
        for line in study(Pair(name, *load_pair(data, name), source_model(data, name))):
            yield [f"`{name}`", *(f"{c:.3f}" if isinstance(c, float) else c for c in line)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    options = parser.parse_args()
    if unknown := set(options.studies) - set(STUDIES):
        parser.error(f"unknown study: {', '.join(sorted(unknown))}")
    for name in options.studies or STUDIES:
        print(f"\n{name}\n")
        study = STUDIES[name]
        print_table(str(study.__doc__).split(" | "), _lines(study, options.data))


if __name__ == "__main__":
    main()
