import numpy as np
import pytest

from core import AutoAdapter, Bags, Model
from core.data.bags import as_bags

WIDTH, N_CLASSES = 150, 6


def blobs(count, seed, shift=0.0):
    """Classes that overlap, under noise in so many features that a few bags teach little."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % N_CLASSES
    points = rng.standard_normal((count, WIDTH)) + 2.5 * np.eye(N_CLASSES, WIDTH)[labels]
    points[:, 0] += shift
    return Bags(points, labels=labels)


def gain(n_labels, shift):
    source = Model(mean_weights=np.eye(N_CLASSES, WIDTH), classes=range(N_CLASSES))
    pool, test = blobs(200, 0, shift), blobs(3000, 1, shift)
    sent = as_bags(pool, [*pool.labels[:n_labels], *[None] * (200 - n_labels)])
    fitted = AutoAdapter(source).fit(sent)
    return fitted.score(test) - np.mean(source.predict(test) == test.labels)


@pytest.mark.parametrize("n_labels", [0, 24])
def test_the_best_possible_source_is_hardly_spoilt(n_labels):
    assert gain(n_labels, shift=0.0) > -0.02


def test_labels_still_mend_a_source_that_has_slipped():
    assert gain(48, shift=3.0) > 0.1
