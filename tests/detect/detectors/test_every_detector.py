"""The checks that every detector passes."""

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.core.batch import Batch
from monitor.core.model import Model
from monitor.state.pages import restore_engine, take_pages
from tests.support.detection import START, batch, engine, fired, noise, policy, run, timeline

LEARNERS = ["normal", "auto", "hotelling", "river:StandardAbsoluteDeviation"]
EXACT = ["normal", "auto", "hotelling", "score"]

learners = pytest.mark.parametrize("detector", LEARNERS)


def options(detector):
    return {"detector": detector} | ({"threshold": 60} if detector == "score" else {})


def eventful_stream(seed, count=1800):
    random = np.random.default_rng(seed)
    values = random.normal(50, 2, count)
    values[random.random(count) < 0.01] += 40
    values[random.random(count) < 0.02] = np.nan
    values[1200:] += 100
    names = random.choice(["a", "b", "c"], count).tolist()
    return names, START + 20.0 * np.arange(count), values


def process_in_pieces(make_next, stream, cuts):
    current, rows, alerts = None, [], []
    for start, stop in zip([0, *cuts], [*cuts, len(stream[0])], strict=True):
        current = make_next(current)
        outcome = current.process(Batch.of(*(column[start:stop] for column in stream)))
        rows.append(outcome.rows)
        alerts += [msgspec.structs.replace(alert, position={}) for alert in outcome.alerts]
    columns = ["expected", "low", "high", "score", "threshold", "anomaly", "alert"]
    scores = {name: np.concatenate([part[name] for part in rows]) for name in columns}
    return scores, alerts, current.export()


def assert_same(one, other):
    np.testing.assert_equal(one[0], other[0])
    assert one[1:] == other[1:]
    assert one[1]


streams = st.integers(0, 1000).map(eventful_stream)
cut_points = st.lists(st.integers(0, 1800), min_size=1, max_size=12).map(sorted)


@pytest.mark.parametrize("detector", [*LEARNERS, "score"])
@settings(max_examples=15)
@given(stream=streams, cuts=cut_points)
def test_batch_size_never_changes_a_result(detector, stream, cuts):
    def keep(current):
        return engine(**options(detector)) if current is None else current

    assert_same(process_in_pieces(keep, stream, []), process_in_pieces(keep, stream, cuts))


@pytest.mark.parametrize("detector", EXACT)
@settings(max_examples=15)
@given(stream=streams, cuts=cut_points)
def test_restarts_never_change_a_result(detector, stream, cuts):
    stored = {}

    def restart(current):
        stored.update({} if current is None else dict(take_pages(current)))
        return restore_engine(policy(**options(detector)), stored)

    whole = process_in_pieces(restart, stream, [])
    assert_same(whole, process_in_pieces(restart, stream, cuts))


@learners
def test_gaussian_noise_raises_nothing(detector):
    assert run(noise(5000), detector=detector).alerts == []


@learners
def test_severity_survives(detector):
    values = noise(1500)
    values[[800, 1200]] = 50 + 2 * np.array([9, 100])
    outcome = run(values, detector=detector)
    assert fired(outcome) == [800, 1200]
    assert outcome.rows["score"][1200] > 10 * outcome.rows["score"][800]


@learners
@pytest.mark.parametrize("poison", [np.nan, 1e6, -1e300, 1e300])
@pytest.mark.parametrize("places", [[0], [5], [20], [3, 4, 25], list(range(10)), [400, 402, 450]])
def test_no_reading_can_blind_a_series(detector, poison, places):
    values = noise(1000)
    values[places], values[900] = poison, 50 + 2 * 15
    outcome = run(values, detector=detector)
    assert 900 in fired(outcome)
    assert not np.isinf(outcome.rows["score"]).any()


@learners
def test_missing_is_never_zero(detector):
    values = noise(1000)
    values[500:505] = np.nan
    outcome = run(values, detector=detector)
    assert outcome.alerts == []
    assert np.isnan(outcome.rows["score"][500:505]).all()


@learners
@pytest.mark.parametrize("level", [0.0, 0.1, -7e9])
def test_a_constant_raises_nothing_and_a_jump_from_it_does(detector, level):
    values = np.full(1000, level)
    values[700] += 1
    assert fired(run(values, detector=detector)) == [700]


@learners
@pytest.mark.parametrize("rate", [0.01, 0.1, 1.0])
def test_sparse_counts_do_not_storm(detector, rate):
    counts = np.random.default_rng(1).poisson(rate, 10_000)
    assert run(counts, detector=detector).rows["alert"].sum() <= 10


@learners
def test_a_recurring_fault_alerts_each_time(detector):
    values, faults = noise(8000), list(range(500, 8000, 370))
    values[faults] += 2 * 20
    assert fired(run(values, detector=detector)) == faults


@learners
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e9), (-3, 273.15)])
def test_units_and_offsets_change_nothing(detector, scale, offset):
    values = noise(1500)
    values[[600, 1100]] += 40
    plain, converted = (
        run(values, detector=detector),
        run(values * scale + offset, detector=detector),
    )
    assert timeline(converted) == timeline(plain)
    if not detector.startswith("river:"):
        np.testing.assert_allclose(converted.rows["score"], plain.rows["score"], 5e-2, 1e-2)


@learners
def test_a_shift_that_ends_is_one_incident_and_is_not_learned(detector):
    values = noise(4000)
    values[1000:3000] += 2 * 10
    (start, _), (end, reason) = timeline(run(values, every=1, detector=detector))
    assert (start, reason) == (1000, "recovered")
    assert 3000 < end < 3060


@learners
def test_a_shift_that_stays_becomes_the_new_normal_after_a_day(detector):
    values = noise(3000)
    values[1000:] += 2 * 30
    values[2800] += 2 * 15
    first, (accepted, reason), second = timeline(run(values, detector=detector))[:3]
    assert (first, reason, second) == ((1000, "firing"), "new_normal", (2800, "firing"))
    assert 1000 + 1440 <= accepted < 1000 + 1470


@learners
def test_a_shift_can_be_never_accepted(detector):
    values = noise(3000)
    values[1000:] += 2 * 30
    assert timeline(run(values, detector=detector, accept_after="never")) == [(1000, "firing")]


@learners
def test_an_exported_model_needs_no_warm_up_and_can_be_frozen(detector):
    learner = engine(detector=detector)
    learner.process(batch(noise(2000)))
    model = msgspec.json.decode(msgspec.json.encode(learner.export()), type=Model)
    frozen, values = engine(model, detector=detector, frozen=True), noise(300, seed=1)
    values[2] += 2 * 20
    assert fired(frozen.process(batch(values, first=2000))) == [2]
    before, after = model.series["pump"], frozen.export().series["pump"]
    assert (after.n, after.mean) == (before.n, pytest.approx(before.mean))


@pytest.mark.parametrize("detector", EXACT)
def test_one_engine_can_absorb_another(detector):
    whole, left, right = (engine(**options(detector)) for _ in range(3))
    values = noise(1000)
    values[495:520] += 60
    for name, part in (("a", left), ("b", right)):
        for each in (whole, part):
            each.process(batch(values[:500], name))
    left.absorb(right)
    rest = batch(values[500:], "b", first=500)
    assert left.process(rest).alerts == whole.process(rest).alerts != []
    assert left.export() == whole.export()
