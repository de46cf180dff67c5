import numpy as np
import pytest

from core.analysis import find_decline


def hits(*spells, seed=0):
    chances = np.concatenate([np.full(count, accuracy) for accuracy, count in spells])
    return np.random.default_rng(seed).random(len(chances)) < chances


def test_a_fall_is_found_and_placed():
    fall = find_decline(hits((0.9, 1000), (0.75, 500)))
    assert fall.start == pytest.approx(1000, abs=100)
    assert (fall.accuracy_before, fall.accuracy_after) == pytest.approx((0.9, 0.75), abs=0.04)


@pytest.mark.parametrize("spells", [[(0.6, 500), (0.9, 500)], [(1, 900)], [(0, 900)], [(0.5, 3)]])
def test_a_rise_or_a_steady_accuracy_is_no_fall(spells):
    assert find_decline(hits(*spells)) is None


def test_looking_again_and_again_raises_few_false_alarms():
    years = (hits((0.85, 1000), seed=seed) for seed in range(20))
    assert sum(any(find_decline(own[:n]) for n in range(20, 1000, 40)) for own in years) <= 1
