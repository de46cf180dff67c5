"""Whether new bags look like those that a model was fitted on.

Two tests compare the mean profiles (see `core.fit.profiles`) of the two sets: one
for a small move of many features, and one for a large move of a single feature. Neither reads a
label or a score, since a model scores its own training bags unlike any others.
"""

from typing import Any

import numpy as np
from scipy.special import chdtri

from core.data.arrays import Floats
from core.data.bags import Bags, replace
from core.fit.folds import group_codes
from core.fit.profiles import (
    MIN_BAGS,
    at_most,
    effective_groups,
    group_share,
    profiles_of,
    summarise,
)
from core.fit.scaling import column_moments, inverse_spread
from core.model.columns import narrow
from core.model.form import Model
from core.model.parts import DriftReference

_FALSE_ALARMS = 0.001  # drift is asked about daily, so each alarm must be rare
_OVERALL_TOLERANCE = 0.05  # in standard deviations: a huge sample must not fire on a trifle
_FEATURE_TOLERANCE = 0.3  # likewise, for a single feature
_FEW_BAGS = 30  # below this, finding no drift says little
_SHOWN = 10  # features that a reader can take in
_THRESHOLD = 1.0  # the score is a move over its limit
_NO_STATISTICS = (
    "This model has no statistics of its training bags, so drift cannot be measured. "
    f"A model gets them when it is trained or adapted on {MIN_BAGS} different bags or more. "
    "Name a stored data set as `reference` to compare with that."
)
_FEW_REFERENCES = f"The reference needs {MIN_BAGS} different bags or more."


def measure_drift(model: Model, bags: Bags, reference: Bags | None = None) -> dict[str, Any]:
    """Compare aligned bags with the model's statistics, or with `reference` bags of their columns.

    The result is plain JSON values.
    """
    if reference is None:
        narrowed = narrow(bags, model)
        known, new = narrowed.models[0].drift, narrowed.bags
    else:
        narrowed = narrow(bags, others=reference)
        kept = narrowed.columns
        old = (
            replace(reference, instances=reference.instances[:, kept.indices])
            if kept
            else reference
        )
        known, new = summarise(old), narrowed.bags
    if known is None:
        message = _NO_STATISTICS if reference is None else _FEW_REFERENCES
        unknown = dict.fromkeys(("drifted", "score"))
        return unknown | {"threshold": _THRESHOLD, "features": [], "message": message}
    score, shifts = _compare(known, new := at_most(new))
    columns = narrowed.columns.indices if narrowed.columns else np.arange(bags.n_features)
    names = model.feature_names or bags.feature_names
    # A feature's level moves its spread too, so the spread is named only when it clearly leads.
    kinds = (np.abs(shifts[1]) > 2 * np.abs(shifts[0])).astype(int)
    largest = np.choose(kinds, shifts)
    features = [
        {
            "index": int(columns[index]),
            "name": names[columns[index]] if names else None,
            "shift": float(largest[index]),
            "kind": ("level", "spread")[kinds[index]],
        }
        for index in np.argsort(-np.abs(largest), kind="stable")[:_SHOWN].tolist()
        if largest[index]
    ]
    drifted = score > _THRESHOLD
    return {
        "drifted": drifted,
        "score": score,
        "threshold": _THRESHOLD,
        "features": features,
        "message": _message(drifted, len(new), int(known.n_bags), reference is None),
    }


def _compare(known: DriftReference, bags: Bags) -> tuple[float, Floats]:
    """Return the larger of the two tests over its limit, and each move in standard deviations."""
    profiles, groups = profiles_of(bags, known.mean[0]), group_codes(bags)
    mean, variance = column_moments(profiles)
    n, m = known.n_bags, len(bags)
    move, old_variance = mean - known.mean.ravel(), known.variance.ravel()
    within = (n * old_variance + m * variance) / (n + m - 1)
    # The variance of both sets together is the same however the bags are dealt between them.
    total = within + move**2 * n * m / ((n + m) * (n + m - 1))
    scale = inverse_spread(np.sqrt(total), np.abs(mean) + np.tile(np.abs(known.mean[0]), 2))
    alive = scale > 0
    if not alive.any():
        return 0.0, np.zeros(known.mean.shape)
    share = np.maximum(known.group_share.ravel(), group_share(profiles, groups, mean, variance))
    share = np.maximum(share, share[alive].mean())
    old_noise = share / known.n_groups + (1 - share) / n
    new_noise = share / effective_groups(groups) + (1 - share) / m
    squares, noise = (move * scale) ** 2, old_noise + new_noise

    # The sum of squares is taken as a scaled χ² with the same mean and variance.
    freedom = 2 / (2 / known.freedom + known.kurtosis * (n**-3 + m**-3) / (1 / n + 1 / m) ** 2)
    chance = noise[alive].mean() * chdtri(freedom, _FALSE_ALARMS) / freedom * (1 + 2 / n)
    overall = squares[alive].mean() / (chance + _OVERALL_TOLERANCE**2)
    # Each set's own variance keeps one rare value from passing for a move.
    noise = np.maximum(noise, (old_noise * old_variance + new_noise * variance) * scale**2)
    limits = noise * chdtri(1, _FALSE_ALARMS / alive.sum()) + _FEATURE_TOLERANCE**2
    single = (squares / limits).max() if m >= MIN_BAGS else 0.0

    spread = np.sqrt(np.maximum((old_variance + variance) / 2, total * 1e-6))
    shifts = np.divide(move, spread, out=np.zeros(len(move)), where=alive)
    return float(np.sqrt(max(overall, single))), shifts.reshape(2, -1)


def _message(drifted: bool, n_new: int, n_known: int, is_own: bool) -> str:
    others = "those the model was fitted on" if is_own else "the reference"
    if drifted:
        return (
            f"These bags differ from {others} by more than chance: "
            "label some, evaluate the model on them, and adapt it if it has slipped."
        )
    found = f"These bags look like {others}"
    if min(n_new, n_known) < _FEW_BAGS:
        return f"{found}, but with {n_new} against {n_known} only a large change would show."
    return f"{found}."
