import numpy as np
import pytest
from scipy.special import expit, softmax

from core import DTC, Bags, InputError, Model
from core.fit.calibration import calibrate, fit_scale
from core.fit.problem import make_problem, recall_class
from tests.core.methods.dictionary.samples import witness_bags, witness_source

IDENTITY = Model(mean_weights=[1.0], classes=[0, 1])


def calibrated(scores, labels, *recall, held_out=True):
    """Calibrate the model whose score is a bag's only number."""
    column = np.asarray(scores, float)[:, None]
    problem = make_problem(Bags(column, labels=labels), IDENTITY)
    return calibrate(IDENTITY, problem, column if held_out else None, *recall)


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
def test_recovers_the_true_scale(unit):
    rng = np.random.default_rng(0)
    scores = rng.standard_normal((4000, 4))
    targets = (softmax(2.5 * scores, axis=1).cumsum(axis=1) < rng.random((4000, 1))).sum(axis=1)
    assert fit_scale(unit * scores, targets) * unit == pytest.approx(2.5, rel=0.06)


def test_ten_separable_scores_do_not_give_certainty():
    model, _, warnings = calibrated([-1, 1] * 5, [0, 1] * 5)
    assert 0.75 < model.predict_proba(np.ones((1, 1)))[0, 1] < 0.95
    assert "only 10" in warnings[0]


def test_useless_scores_give_even_odds_but_keep_the_label():
    model, _, _ = calibrated([-1, 1] * 50, [1, 0] * 50)
    assert 0.5 < model.predict_proba(np.ones((1, 1)))[0, 1] < 0.53


def test_without_folds_it_is_cautious_and_says_so():
    model, report, warnings = calibrated([-40, 40], [0, 1], held_out=False)
    assert model.predict_proba(np.array([[40.0]]))[0, 1] == pytest.approx(2 / 3)
    assert report["calibration"] == {"n_bags": 0}
    assert "not calibrated" in warnings[0]


def test_bags_that_no_fold_scored_are_left_out():
    scores, labels = np.array([[-1.0], [2.0], [np.nan], [0.5]]), [0, 1, 1, 0]
    problem = make_problem(Bags(np.nan_to_num(scores), labels=labels), IDENTITY)
    model, report, _ = calibrate(IDENTITY, problem, scores)
    assert report["calibration"] == {"n_bags": 3}
    assert model.calibration.scale == calibrated([-1, 2, 0.5], [0, 1, 0])[0].calibration.scale


def test_rare_positives_are_calibrated():
    labels = np.arange(3200) % 20 == 0
    bags = witness_bags(labels=labels.astype(int), turn=2, signal=3.5)
    probabilities = DTC(witness_source()).fit(bags[:200]).predict_proba(bags[200:])[:, 1]
    errors = np.bincount((10 * probabilities).astype(int), probabilities - labels[200:])
    assert np.abs(errors).sum() / 3000 < 0.04


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("n", [20, 200])
def test_min_recall_is_reached_on_new_bags(positive, n):
    rng, labels, recalls = np.random.default_rng(0), np.arange(n) % 2, []
    new = (2 * positive - 1) * 0.5 + rng.standard_normal((4000, 1))
    for _ in range(40):
        model, report, warnings = calibrated(
            labels - 0.5 + rng.standard_normal(n), labels, 0.9, positive
        )
        recalls.append(np.mean(model.predict(new) == positive))
    assert np.mean(np.array(recalls) >= 0.9) >= 0.8
    assert np.median(recalls) < (0.96 if n == 200 else 0.995)
    assert report["threshold"]["assured"] == (n == 200) == (not warnings)


def test_min_recall_moves_the_intercept_and_not_the_probabilities():
    bags = witness_bags(120, signal=2.5)
    plain, eager = (DTC(witness_source(), min_recall=recall).fit(bags) for recall in (None, 0.95))
    moved = eager.report_["threshold"]["moved_by"]
    assert moved > 0
    assert eager.report_["threshold"]["recall"] >= 0.95
    assert eager.report_["params"]["positive_label"] == 1
    np.testing.assert_allclose(eager.model_.intercept, plain.model_.intercept + moved)
    expected = expit(2 * plain.model_.calibration.scale * plain.decision_function(bags))
    np.testing.assert_allclose(eager.predict_proba(bags)[:, 1], expected)


def test_a_recall_that_is_met_already_moves_nothing():
    model, report, _ = calibrated([-1, 1] * 50, [0, 1] * 50, 0.9, 1)
    assert report["threshold"]["moved_by"] == model.intercept[0] == 0


def test_min_recall_without_positive_bags_warns():
    _, report, warnings = calibrated([-1, -2] * 15, [0] * 30, 0.9, 1)
    assert report["threshold"]["recall"] is None
    assert "not applied" in warnings[0]


def test_the_positive_class_is_guessed_only_when_it_is_obvious():
    assert recall_class(0.9, None, (1, 0)) == 0
    assert recall_class(0.9, "cancer", ("cancer", "normal")) == 0
    with pytest.raises(InputError, match="give positive_label"):
        recall_class(0.9, None, ("cancer", "normal"))
    with pytest.raises(InputError, match="two classes"):
        recall_class(0.9, 1, (0, 1, 2))
