"""The searches against brute force, scikit-learn and the real engine."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from monitor.core.model import Model, SeriesFit
from monitor.detect.engine import Engine
from monitor.offline.calibrate.curve import auc, row_curve
from monitor.offline.calibrate.evidence import incident_evidence
from monitor.offline.calibrate.figures import Scorecard
from monitor.offline.calibrate.recording import Recording
from monitor.offline.calibrate.shrinkage import shrunk_threshold
from monitor.offline.calibrate.truth import SLACK, Truth
from tests.support.detection import START, batch, policy

tied = st.integers(-3, 6).map(float)
neighbours = st.sampled_from([1.0, math.nextafter(1, 2), math.nextafter(1, 0), 5e-324, 0.0])
class_scores = st.lists(tied | neighbours | st.floats(-1e308, 1e308), max_size=25)


def f1_above(threshold, anomalous, normal):
    tp, fp = (sum(score > threshold for score in scores) for scores in (anomalous, normal))
    return 2 * tp / max(tp + fp + len(anomalous), 1)


@given(class_scores, class_scores)
def test_the_row_search_finds_the_best_f1_and_a_threshold_that_gives_it(anomalous, normal):
    best = row_curve(np.array(anomalous), np.array(normal)).best()
    tried = [-math.inf, *anomalous, *normal]
    assert best.f1 == max(f1_above(threshold, anomalous, normal) for threshold in tried)
    assert f1_above(best.threshold, anomalous, normal) == best.f1
    assert math.isfinite(best.threshold)


@given(st.lists(tied, min_size=1), st.lists(tied, min_size=1))
def test_auc_is_scikit_learns(anomalous, normal):
    expected = roc_auc_score([1] * len(anomalous) + [0] * len(normal), anomalous + normal)
    assert auc(row_curve(np.array(anomalous), np.array(normal))) == pytest.approx(expected)


def test_of_equal_thresholds_the_one_that_flags_least_wins():
    assert 3 < row_curve(np.array([1.0, 4.0]), np.array([2.0, 3.0])).best().threshold < 4


def test_a_cautious_threshold_moves_as_far_as_the_labels_justify():
    def chosen(incidents):
        curve = row_curve(np.full(incidents, 2.0), np.full(incidents, 1.0))
        return shrunk_threshold(curve, start=24.0, f1=1.0)

    assert chosen(0) == chosen(3) == 24
    assert 1 < chosen(30) < 2


stretches = st.lists(
    st.tuples(
        st.sampled_from([0.0, 0.0, 1.0, 2.0, 3.5, 4.5, 6.0, math.nan]),
        st.sampled_from([0, 0, 0, 1, -1]),
        st.sampled_from([1, 1, 2, 3, 11, 15, 16, 17]),
    ),
    min_size=1,
    max_size=25,
)
FIT = Model(
    detector="normal",
    series={name: SeriesFit(detector="normal", n=100, mean=0, std=1) for name in "ab"},
)
RULES = [
    {},
    {"for": "150s"},
    {"every_exceedance": True},
    {"every_exceedance": True, "for": "1m"},
    {"min_deviation": 2.5},
    {"direction": "low"},
]


def recorded(series, settings, model):
    batches = []
    for name, parts in zip("ab", series, strict=True):
        values, labels, lengths = zip(*parts, strict=True)
        times = START + np.cumsum(np.resize([60, 60, 30, 90], sum(lengths)))
        batches.append(batch(np.repeat(values, lengths), name, times=times))
        batches[-1].label = np.repeat(labels, lengths).astype(np.int8)
    engine = Engine(policy(model, **settings, threshold=24))
    return Recording(engine, map(engine.process, batches), None)


@given(
    st.tuples(stretches, stretches),
    st.sampled_from(RULES),
    st.sampled_from([(None, {"detector": "score"}), (FIT, {"frozen": True})]),
)
def test_the_incident_search_agrees_with_the_real_engine(series, rules, detector):
    model, settings = detector[0], detector[1] | rules | {"stuck": False}
    recording = recorded(series, settings, model)
    curve = incident_evidence(recording, recording.first).curve()
    best, real_f1 = curve.best(), []
    for threshold in (0.0, 1.0, 3.0, 4.0, 5.0, 15.0, 24.0, 40.0, best.threshold):
        # A model's departures are those of the threshold that it was recorded at.
        if model and threshold != 24:
            continue
        written = -threshold if not model and rules == {"direction": "low"} else threshold
        trial = recording.run(policy(model, **settings, threshold=written))
        real = Scorecard(recording, trial, recording.truth.known).total().incident
        at = np.array([threshold])
        assert (curve.hits.at(at), curve.false_alarms.at(at)) == (real.hits, real.false_alerts)
        real_f1.append(real.f1)
    assert best.f1 >= max(real_f1)


@given(st.tuples(stretches, stretches))
def test_incidents_are_widened_runs_and_the_held_out_part_splits_none(series):
    labels = [np.repeat([part[1] for part in each], [part[2] for part in each]) for each in series]
    bounds = np.cumsum([0, *map(len, labels)])
    truth = Truth(np.concatenate(labels).astype(np.int8), np.zeros(bounds[-1]), bounds)
    incident, later = truth.incident_at(np.arange(bounds[-1])), truth.later_part()
    for label, first, end in zip(labels, bounds, bounds[1:], strict=False):
        inside = np.convolve(label == 1, np.ones(2 * SLACK + 1))[SLACK:-SLACK] > 0
        own, held_out = incident[first:end], later[first:end]
        numbers = set(own[inside])
        assert np.array_equal(own >= 0, inside)
        assert len(numbers) == np.count_nonzero(np.diff(inside, prepend=False) & inside)
        assert np.array_equal(held_out, np.sort(held_out))
        assert all(len(set(held_out[own == number])) == 1 for number in numbers)
        assert len(numbers) < 2 or set(held_out[inside]) == {False, True}


def test_a_cautious_threshold_does_not_rise_to_just_under_the_incidents():
    def chosen(weakest):
        curve = row_curve(np.geomspace(weakest, 4 * weakest, 60), np.full(6, 30.0))
        return shrunk_threshold(curve, start=24.0, f1=0.9)

    assert chosen(weakest=32) == 24
    assert 30 < chosen(weakest=100) < 100 / 1.5
