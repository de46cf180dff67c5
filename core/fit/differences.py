"""How much better one model is than another on the same bags, with intervals that respect groups.

Each function takes the two models' class scores, then the bags' targets, groups and weights.
`risk` is the chance that an interval may miss the truth.
"""

import numpy as np
from scipy.special import ndtri, stdtrit

from core.data.arrays import Array, Floats, Ints
from core.fit.estimates import Interval, effective_size, one_against_rest
from core.fit.metrics import misranked

_DRAWS = 1000  # a bootstrap's tails then rest on some tens of draws
_DRAWN_AT_ONCE = 1 << 21  # bounds its memory


def differences(
    new: Floats, old: Floats, targets: Ints, groups: Ints, weights: Floats, risk: float = 0.05
) -> dict[str, Interval]:
    """Return the gains in accuracy, balanced accuracy and, if two classes occur, the AUC."""
    gains = (new.argmax(axis=1) == targets) * 1.0 - (old.argmax(axis=1) == targets)
    evened = weights / np.bincount(targets, weights)[targets]
    found = {
        "accuracy": paired_difference(gains, groups, weights, risk),
        "balanced_accuracy": paired_difference(gains, groups, evened, risk),
    }
    if one_against_rest(new, targets):
        found["auc"] = _auc_difference(new, old, targets, groups, weights, risk)
    return found


def paired_difference(
    gains: Floats, groups: Ints, weights: Floats | None = None, risk: float = 0.05
) -> Interval:
    """Return the mean of `gains` (−1, 0 or 1) with Bonett and Price's interval.

    That adds one win and one loss, so that a few bags on which both models agree prove nothing.
    """
    size, mean = effective_size(gains, groups, weights), float(np.average(gains, weights=weights))
    shares = (np.average(gains == sign, weights=weights) for sign in (1, -1))
    wins, losses = ((share * size + 1) / (size + 2) for share in shares)
    variance = (wins + losses - (wins - losses) ** 2) / (size + 2)
    if weights is not None:
        # If the models differ mostly on the heavy bags, those alone set the variance.
        parts = np.bincount(groups, weights * (gains - mean)) / weights.sum()
        variance = max(variance, float(parts @ parts) * size / (size + 2))
    half = ndtri(1 - risk / 2) * np.sqrt(variance)
    return _interval(mean, wins - losses - half, wins - losses + half)


def difference_at_rate(
    new: Floats,
    old: Floats,
    targets: Ints,
    groups: Ints,
    weights: Floats,
    held: int,
    wanted: float,
    risk: float = 0.05,
) -> tuple[float, float, Interval]:
    """Set each model's threshold so that it finds the share `wanted` of the class `held`. Return
    each one's recall of the other class, and the gain.

    The thresholds are as uncertain as the rates, so a bootstrap of whole groups sets them anew in
    each draw. It blurs that class's scores, whose tail a few bags would otherwise fix.
    """
    is_held, rng = targets == held, np.random.default_rng(0)
    leads = [scores[:, held] - scores[:, 1 - held] for scores in (new, old)]
    after, before = (
        float(_rates(x, x[None, is_held], is_held, weights[None], wanted)[0]) for x in leads
    )
    units, count = np.unique(groups, return_inverse=True)[1], int(is_held.sum())
    blurs = [1.06 * (x[is_held].std() or x.std()) * count**-0.2 for x in leads]  # Silverman's rule
    step, drawn = max(1, _DRAWN_AT_ONCE // len(targets)), []
    for done in range(0, _DRAWS, step):
        size = min(step, _DRAWS - done)
        redrawn = weights * rng.exponential(size=(size, units.max() + 1))[:, units]
        rates = [
            _rates(
                x, x[is_held] + blur * rng.standard_normal((size, count)), is_held, redrawn, wanted
            )
            for x, blur in zip(leads, blurs, strict=True)
        ]
        drawn.append(rates[0] - rates[1])
    gains = np.concatenate(drawn)
    half = _quantile(risk, is_held, groups) * np.sqrt(gains.var() + _floor(is_held, groups))
    middle = (after - before + gains.mean()) / 2
    return after, before, _interval(after - before, middle - half, middle + half)


def _rates(leads: Floats, own: Floats, is_held: Array, weights: Floats, wanted: float) -> Floats:
    """For each row of `own` scores and `weights`: the others' share below the threshold."""
    order = np.argsort(-own, axis=1)
    found = np.cumsum(np.take_along_axis(weights[:, is_held], order, axis=1), axis=1)
    last = (found >= (wanted - 1e-9) * found[:, -1:]).argmax(axis=1)
    draws = np.arange(len(own))
    is_below = leads[~is_held] < own[draws, order[draws, last]][:, None]
    return np.asarray(np.average(is_below, axis=1, weights=weights[:, ~is_held]))


def _auc_difference(
    new: Floats, old: Floats, targets: Ints, groups: Ints, weights: Floats, risk: float
) -> Interval:
    """DeLong's interval, with each group's bags summed, as Obuchowski does."""
    curves = list(zip(one_against_rest(new, targets), one_against_rest(old, targets), strict=True))
    gain, parts, floor, quantile = 0.0, np.zeros(len(targets)), 0.0, []
    for (_, after, members), (_, before, _) in curves:
        own, other = (np.where(members, *pair) for pair in _masses(members, weights))
        fewer = (misranked(before, members, weights) - misranked(after, members, weights)) / other
        mean = float(np.average(fewer[members], weights=weights[members]))
        gain, parts = gain + mean, parts + (fewer - mean) * weights / own
        floor += _floor(members, groups)
        quantile.append(_n_groups(members, groups))
    sums, count = np.bincount(groups, parts), sum(quantile)
    variance = (sums @ sums * count / max(1, count - 1) + floor) / len(curves) ** 2
    half = stdtrit(max(1, count - 1), 1 - risk / 2) * np.sqrt(variance)
    return _interval(gain / len(curves), gain / len(curves) - half, gain / len(curves) + half)


def _masses(members: Array, weights: Floats) -> list[tuple[float, float]]:
    inside, outside = float(weights[members].sum()), float(weights[~members].sum())
    return [(inside, outside), (outside, inside)]


def _n_groups(members: Array, groups: Ints) -> int:
    """Count the groups of the rarer side."""
    return min(len(np.unique(groups[side])) for side in (members, ~members))


def _floor(members: Array, groups: Ints) -> float:
    """The variance that one more bag of the rarer side would add, if the models half disagreed."""
    return (0.5 / (_n_groups(members, groups) + 1)) ** 2


def _quantile(risk: float, members: Array, groups: Ints) -> float:
    return float(stdtrit(max(1, _n_groups(members, groups) - 1), 1 - risk / 2))


def _interval(value: float, low: float, high: float) -> Interval:
    low, high = np.clip([min(low, value), max(high, value)], -1, 1).tolist()
    return {"value": value, "low": low, "high": high}
