import numpy as np

from benchmarks.build_news import SIDES, build, passages
from core import read_bags

POST = (
    "From: poster@example.org\nSubject: {}\nOrganization: giveaway\n\nFirst {}.\n\n \n\nThe end.\n"
)


def test_a_post_is_its_subject_and_paragraphs():
    assert passages(POST.format("Re: ice", "goal")) == ["Re: ice", "First goal.", "The end.\n"]


def test_both_sides_read_as_bags_over_one_vocabulary(tmp_path):
    words = ["window", "puck", "disk", "helmet"]
    build([POST.format(word, word) for word in words], sum(SIDES.values(), ()), tmp_path)
    for side in SIDES:
        bags = read_bags(tmp_path / f"{side}.npz")
        assert (bags.labels, bags.sizes.tolist()) == (("comp", "rec"), [3, 3])
        assert bags.n_features == len({*words, "first", "the", "end"})
        np.testing.assert_allclose((bags.instances**2).sum(axis=1), 1, rtol=1e-6)
