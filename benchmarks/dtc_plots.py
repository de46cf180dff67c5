"""The DTC paper's two studies: convergence, and sensitivity to C1 and C2."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.data import PAIRS, accuracy, budget_split, load_pair, plain_dtc, source_model
from core import Bags, Model

_LABELS = 200
_FACTORS = 10.0 ** np.arange(-3, 4)


def convergence(data: Path) -> Figure:
    figure = Figure(figsize=(6.4, 3.4), dpi=100, layout="constrained")
    axes = figure.subplots()
    for name in PAIRS:
        source, train, _ = _first_split(data, name)
        stop = len(plain_dtc(source, train).details["objective"])
        objective = plain_dtc(source, train, tol=0, max_iter=100).details["objective"]
        shares = np.divide(objective, objective[0])
        marked = [min(stop, len(shares)) - 1]
        axes.plot(np.arange(len(shares)) + 1, shares, "-o", markevery=marked, label=name)
    axes.set(xlabel="round (dot: about where the default stops)", ylim=(0, 1.02))
    axes.set_ylabel("objective (16), as a share of round 1")
    axes.legend(frameon=False, ncols=3)
    return figure


def sensitivity(data: Path) -> Figure:
    figure = Figure(figsize=(8, 3.4), dpi=100, layout="constrained")
    panels = dict(zip(("c1", "c2"), figure.subplots(1, 2, sharey=True), strict=True))
    for name in PAIRS:
        source, train, test = _first_split(data, name)
        default = plain_dtc(source, train).params
        for varied, axes in panels.items():
            settings = (default | {varied: factor * default[varied]} for factor in _FACTORS)
            fits = (plain_dtc(source, train, **params) for params in settings)
            axes.semilogx(
                _FACTORS,
                [accuracy(source.changed(scorer=fit.scorer), test) for fit in fits],
                ".-",
                label=name,
            )
            axes.set_xlabel(f"{varied.upper()}, as a multiple of its default")
    panels["c1"].set_ylabel("test accuracy")
    figure.legend(handles=panels["c1"].lines, frameon=False, loc="outside right center")
    return figure


def _first_split(data: Path, name: str) -> tuple[Model, Bags, Bags]:
    target = load_pair(data, name)[1]
    train, test = budget_split(target, _LABELS, 0)
    return source_model(data, name), target[train], target[test]
