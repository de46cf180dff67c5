import numpy as np
import pytest

from core import AutoAdapter, Bags, Model
from core.data import notes
from core.data.bags import as_bags, replace
from core.data.fingerprints import exact_hashes
from core.model import pooling
from core.model.form import row_scores

SIZE, WIDTH = 40, 6


@pytest.fixture(autouse=True)
def _short_bags_count_as_slides(monkeypatch):
    monkeypatch.setattr(notes, "_LEAST_VALUES", 0)
    monkeypatch.setattr(notes, "_LEAST_A_BAG", 0)


def slides(count=60, seed=0):
    instances = 50 + np.random.default_rng(seed).standard_normal((count, SIZE, WIDTH), np.float32)
    instances[1::2, :4, 0] += 4
    return Bags.from_list(instances, labels=np.arange(count) % 2, ids=range(count))


def source(centre=None):
    words = np.random.default_rng(1).standard_normal((4, WIDTH))
    return Model(words, [1, -1, 1, -1], mean_weights=words[0], classes=(0, 1), centre=centre)


@pytest.mark.parametrize("centre", [None, np.full(WIDTH, 49.0)])
def test_a_selection_gives_what_plain_bags_give_and_copies_nothing(centre):
    plain, model, rows = slides(), source(centre), [7, 8, 9, 3, -1]
    whole = notes.with_notes(plain)
    pooling.note_maxima(whole, model.dictionary[:2])
    some, expected = whole[::-1][::-1].take(rows), plain.take(rows)
    np.testing.assert_allclose(row_scores(model, some), row_scores(model, expected), atol=1e-3)
    np.testing.assert_array_equal(exact_hashes(some), exact_hashes(expected))
    assert (some.ids, some.shape, some.n_instances) == (expected.ids, (5, WIDTH), 5 * SIZE)
    assert not some._copied
    np.testing.assert_array_equal(some.instances, expected.instances)


def test_other_instances_lose_the_notes():
    plain = slides()
    whole = notes.with_notes(plain)
    pooling.pool_mean(whole)
    doubled = replace(whole, instances=2 * plain.instances)[3:9]
    np.testing.assert_allclose(pooling.pool_mean(doubled), 2 * pooling.pool_mean(plain)[3:9])


def test_a_later_round_pools_no_direction_and_gives_the_same_model(tmp_path, monkeypatch):
    bags, test = slides(), slides(seed=2)
    AutoAdapter(source()).fit(as_bags(bags, [*bags.labels[:10], *[None] * 50]), cache=tmp_path)
    relabelled = as_bags(bags, [y if k % 3 == 0 else None for k, y in enumerate(bags.labels)])
    fresh = AutoAdapter(source()).fit(relabelled)
    widths, products = [], pooling.products
    monkeypatch.setattr(
        pooling, "products", lambda *given: widths.append(given[1].shape[1]) or products(*given)
    )
    again = AutoAdapter(source()).fit(relabelled, cache=tmp_path)
    assert max(widths) < len(again.model_.dictionary) / 2
    np.testing.assert_array_equal(again.decision_function(test), fresh.decision_function(test))
    assert again.score(test) > 0.9


def test_a_damaged_or_missing_folder_does_no_harm(tmp_path):
    bags = slides(12)
    expected = AutoAdapter(source()).fit(bags, cache=tmp_path).report_
    for file in tmp_path.glob("*.npy"):
        file.write_bytes(file.read_bytes()[:130])
    for folder in (tmp_path, tmp_path / "gone" / "too"):
        assert AutoAdapter(source()).fit(bags, cache=folder).report_ == expected
