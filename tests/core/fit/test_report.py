import numpy as np
import pytest

from core.fit.estimates import paired_difference
from core.fit.evidence import Evidence
from core.fit.report import compare, judge


@pytest.mark.parametrize(
    ("wins", "losses", "ties", "verdict"),
    [
        (30, 5, 65, "helped"),
        (5, 30, 65, "worse"),
        (6, 5, 189, "no_gain"),
        (0, 0, 100, "no_gain"),
        (0, 0, 10, "too_few_labels"),
        (3, 0, 7, "too_few_labels"),
    ],
)
def test_verdicts(wins, losses, ties, verdict):
    gains = np.repeat([1.0, -1.0, 0.0], [wins, losses, ties])
    assert judge(paired_difference(gains, np.arange(len(gains)))) == verdict


def test_wins_within_one_group_prove_little():
    gains = np.repeat([1.0, 0.0], [20, 80])
    assert judge(paired_difference(gains, np.arange(100))) == "helped"
    assert judge(paired_difference(gains, np.arange(100) // 20)) == "too_few_labels"


def test_the_interval_holds_the_true_difference():
    rng = np.random.default_rng(0)
    draws = rng.choice([1.0, -1.0, 0.0], (500, 40), p=[0.2, 0.1, 0.7])
    found = [paired_difference(gains, np.arange(40)) for gains in draws]
    assert 0.93 < np.mean([row["low"] <= 0.1 <= row["high"] for row in found]) < 0.99


def test_the_advice_notices_accuracy_bought_with_a_rare_class():
    targets = np.repeat([1, 0], [10, 190])
    calls = {"source": np.arange(200) < 60, "adapted": np.zeros(200, bool)}
    scores = {name: np.eye(2)[called.astype(int)] for name, called in calls.items()}
    rows = np.arange(200)
    evidence = Evidence(rows, scores["adapted"], targets, rows, np.full(200, 1 / 200))
    report = compare(scores, evidence, moved=False)
    assert report["verdict"] == "helped"
    assert "class_weight" in report["advice"]
