import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_wine

from core import Bags, DictionaryClassifier
from tests.core.methods.dictionary.samples import witness_bags


@pytest.mark.parametrize("n_classes", [2, 4])
def test_finds_the_deciding_instances(n_classes):
    trained = DictionaryClassifier(n_codewords=12).fit(witness_bags(160, n_classes=n_classes))
    report = trained.report_
    assert trained.model_.dictionary.shape == (12, 8)
    assert trained.score(witness_bags(200, n_classes=n_classes, seed=1)) > 0.92
    assert report["converged"]
    assert not report["thinned"]
    assert np.all(np.diff(report["objective"]) <= 0)
    assert report["objective"][-1] < report["objective"][0]


def test_leans_on_the_mean_when_every_instance_tells_a_little():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    instances = rng.standard_normal((400, 30, 20)) + 0.15 * labels[:, None, None]
    bags = Bags.from_list(instances, labels=labels)
    trained = DictionaryClassifier().fit(bags[:200])
    assert trained.report_["mean_share"] >= 0.6
    assert trained.score(bags[200:]) > 0.9


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_unscaled_plain_vectors_give_a_linear_model(load):
    rows, labels = load(return_X_y=True)
    trained = DictionaryClassifier().fit(rows[::2], labels[::2])
    assert len(trained.model_.dictionary) == 0
    assert trained.score(rows[1::2], labels[1::2]) > 0.93


def test_wide_sparse_text():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    words = rng.integers(100_000, size=(600, 6))
    words[::3, 0] = 5 * labels + rng.integers(5, size=200)
    counts = sparse.csr_array((np.ones(3600), words.ravel(), np.arange(601) * 6), (600, 100_000))
    bags = Bags(counts, np.arange(201) * 3, labels=labels)
    assert DictionaryClassifier(max_iter=4).fit(bags[:140]).score(bags[140:]) > 0.95


def test_long_bags_are_learnt_on_working_sets():
    bags, unseen = (witness_bags(n, width=64, size=2200, signal=14, seed=n) for n in (30, 20))
    bags = Bags(bags.instances, bags.offsets, labels=bags.labels, groups=np.arange(30) // 15)
    assert DictionaryClassifier(max_iter=4).fit(bags).score(unseen) >= 0.9


def test_qp_options_agree():
    rows, labels = load_wine(return_X_y=True)
    one, other = (
        DictionaryClassifier(qp=qp, max_iter=2).fit(rows[::2], labels[::2])
        for qp in ("cd", "cvxopt")
    )
    assert one.report_["mean_share"] > 0
    np.testing.assert_allclose(one.decision_function(rows), other.decision_function(rows), atol=0.1)
