"""Attributes, outcomes and the size of a tile, from each kind of file."""

import json

import numpy as np
import pytest

from core.data import of_outcome, outcome_names
from core.errors import InputError, LimitError
from core.formats import read_file


def read_json(tmp_path, *bags):
    path = tmp_path / "bags.json"
    path.write_text(json.dumps({"bags": [{"instances": [[1.5]], **bag} for bag in bags]}))
    return read_file(path).bags


def test_json_bags_carry_attributes_and_outcomes(tmp_path):
    first = {
        "attributes": {"age": 61, "site": "Mayo", "bmi": None},
        "outcomes": {"a": 1, "b": None},
    }
    bags = read_json(tmp_path, first, {}, {"outcomes": {"b": "x"}})
    assert bags.attributes == ({"age": 61, "site": "Mayo"}, None, None)
    assert outcome_names(bags) == ("a", "b")
    assert of_outcome(bags, "b").labels == (None, None, "x")
    assert of_outcome(bags[[2, 0]], "a").labels == (None, 1)
    assert of_outcome(bags, "c").labels is None
    with pytest.raises(InputError, match="bag 0, outcomes: 'a': a label is"):
        read_json(tmp_path, {"outcomes": {"a": 0.5}})
    with pytest.raises(LimitError, match="external_scores: a bag has 2,000"):
        read_json(tmp_path, {"external_scores": [0.5] * 2000})


def test_the_native_file_has_a_matrix_and_names_for_each(tmp_path):
    arrays = {"X": np.eye(2), "outcomes": [["mutant", ""], ["wild", "1"]], "patch_size": 256}
    arrays |= {"attributes": [["61", "007"], ["", "12"]], "attribute_names": ["age", "code"]}
    np.savez(path := tmp_path / "bags.npz", **arrays, outcome_names=["TP53", "CDH1"])
    bags = read_file(path).bags
    assert bags.outcomes == ({"TP53": "mutant", "CDH1": None}, {"TP53": "wild", "CDH1": 1})
    assert bags.attributes == ({"age": 61, "code": "007"}, {"code": "12"})
    assert bags.patch_size == 256
    np.savez(path, **arrays)
    with pytest.raises(InputError, match="`outcome_names` must name"):
        read_file(path)
