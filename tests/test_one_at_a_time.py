"""However `score_one`, `learn_one` and arrays are mixed, only what is learned counts."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor import Detector

START = 1767225600


@pytest.mark.parametrize("name", ["normal", "auto", "hotelling"])
@settings(max_examples=5)
@given(st.integers(0, 999), st.sampled_from([0.002, 0.3]))
def test_scores_are_those_of_a_batch(name, seed, rate):
    chance = np.random.default_rng(seed)
    table, times = chance.normal(50, 2, (900, 2)), START + 60 * np.arange(900)
    table[600:700, 0] += 40
    options = {"timezone": "Europe/Berlin", "rules": [{"match": "a", "max": 70}]}
    single, scores = Detector(name, **options), []
    for (a, b), time in zip(table.tolist(), times.tolist(), strict=True):
        if chance.random() < rate:
            single.score_one({"a": 1e6, "b": None}, time + 86400)
        if chance.random() < rate:
            scores.append(np.nan_to_num(single.score({"a": [a], "b": [b]}, [time])).max())
            continue
        scores.append(single.score_one({"a": a, "b": b}, time))
        single.learn_one({"a": a, "b": b}, time)
    batch = Detector(name, **options).score({"a": table[:, 0], "b": table[:, 1]}, times)
    np.testing.assert_array_equal(scores, np.nan_to_num(batch).reshape(900, -1).max(axis=1))


def test_many_features_may_go_wrong_one_after_another():
    table = np.random.default_rng(0).normal(50, 2, (200, 12))
    for column in range(12):
        table[100 + 3 * (11 - column) :, column] += 60
    single, scores = Detector(), []
    for row in table.tolist():
        scores.append(single.score_one(features := dict(enumerate(row))))
        single.learn_one(features)
    batch = Detector()
    np.testing.assert_array_equal(scores, np.nan_to_num(batch.score(table)).max(axis=1))
    np.testing.assert_array_equal(single.score(table), batch.score(table))


def test_features_may_come_and_go():
    values, single = np.random.default_rng(0).normal(50, 2, 300), Detector()
    for at, value in enumerate(values[:-1]):
        single.learn_one({"a": value})
        single.score_one({"a": 1e6, f"new{at % 40}": 1})
    assert single.score_one({"a": values[-1]}) == Detector().score(values)[-1]


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_goes_on_by_itself(copied):
    original = Detector()
    for value in np.random.default_rng(0).normal(50, 2, 100):
        original.learn_one(value)
    score, other = original.score_one(55.0), copied(original)
    assert other.score_one(55.0) == score
    other.learn_one(55.0)
    assert original.score_one(55.0) == score != other.score_one(55.0)
