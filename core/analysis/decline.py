"""Whether a model's accuracy has fallen, in a way that may be asked again after every label.

With h_1 … h_n the hits in the order of the predictions, the evidence is the Bayes factor

    Σ_k w_k · mean_r ∫ L(h_1 … h_k | p) · L(h_k+1 … h_n | p lowered by r) dπ(p)
    ───────────────────────────────────────────────────────────────────────────
                            ∫ L(h_1 … h_n | p) dπ(p)

of a fall after k labels against a steady accuracy p, with Jeffreys's prior π. While the accuracy
is steady it is a supermartingale, so by Ville's inequality it ever reaches 1/α with a chance of at
most α, on average over π. `benchmarks.decline` measures that chance for fixed accuracies.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, logit, logsumexp

from core.data.arrays import Array

_ALPHA = 0.05
_ODDS_RATIOS = np.array([1.5, 2.5, 6.0])
"""Falls of about 4, 12 and 30 points from 90%; one between them is found almost as soon."""
_FIRST, _LAST = 10, 10**7
"""The fall is as likely in each decade between these numbers of labels."""
_MOST_SPLITS = 200  # neighbours then lie a few per cent of their age apart
_GRID = np.linspace(-8, 8, 33)
"""Where to integrate, in standard errors around the likeliest log-odds."""
_NEWTON_STEPS = 4  # the start is close, and the grid forgives what is left


@dataclass(frozen=True)
class Decline:
    """`start` counts the labels before the likeliest time of the fall."""

    start: int
    accuracy_before: float
    accuracy_after: float


def find_decline(hits: Array) -> Decline | None:
    """Return the fall, if the hits (booleans, oldest first) show one beyond reasonable doubt."""
    n = len(hits)
    if n <= _FIRST:
        return None
    # A recent fall must be placed exactly, and one long ago only roughly.
    splits = np.unique(n - np.geomspace(1, n - _FIRST, _MOST_SPLITS).round().astype(int))
    weights = np.diff(np.log(np.append(splits, n))) / np.log(_LAST / _FIRST)
    right = np.concatenate([[0], np.cumsum(hits)])
    before, after = right[splits], right[n] - right[splits]
    falls = [_evidence(before, splits, after, n - splits, np.log(r)) for r in _ODDS_RATIOS]
    steady = _evidence(before[:1], splits[:1], after[:1], n - splits[:1], 0.0)
    evidence = logsumexp(falls, axis=0) - np.log(len(falls)) + np.log(weights) - steady
    if logsumexp(evidence) < -np.log(_ALPHA):
        return None
    best = int(np.argmax(evidence - np.log(weights)))
    start = int(splits[best])
    return Decline(start, float(before[best] / start), float(after[best] / (n - start)))


def _evidence(before: Array, n_before: Array, after: Array, n_after: Array, fall: float) -> Array:
    """Return the log of each split's likelihood, integrated over the log-odds before the fall."""
    # Jeffreys's prior is half a hit and half a miss.
    right, count = before + 0.5, n_before + 1.0
    centre = logit((right + after) / (count + n_after)) + fall * n_after / (count + n_after)
    for _ in range(_NEWTON_STEPS):
        high, low = expit(centre), expit(centre - fall)
        information = count * high * (1 - high) + n_after * low * (1 - low)
        centre = centre + np.clip(
            (right + after - count * high - n_after * low) / information, -1, 1
        )
    spread = 1 / np.sqrt(information)
    odds = centre + spread * _GRID[:, None]
    logs = right * log_expit(odds) + (count - right) * log_expit(-odds)
    logs += after * log_expit(odds - fall) + (n_after - after) * log_expit(fall - odds)
    found: Array = logsumexp(logs, axis=0) + np.log(spread)
    return found
