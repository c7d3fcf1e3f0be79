"""An incident lasts as long as its fault, for each detector that learns and at any rate."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.detection import START, batch, engine, noise, run, timeline

DAY = 86400
AGE = 600

learners = pytest.mark.parametrize("detector", ["auto", "normal", "hotelling"])
rates = pytest.mark.parametrize("every", [10, 300, 3600, DAY])


def story(outcome):
    return [what for _, what in timeline(outcome)]


def days(count, every):
    """As readings. A day is too few to tell a level by at the slowest rates."""
    return count * max(DAY // every, 8)


@learners
@settings(max_examples=40)
@given(
    seed=st.integers(0, 100),
    every=st.sampled_from([1, 60, 900, 3600, DAY]),
    length=st.integers(1, 400),
    size=st.sampled_from([25.0, -40.0, 1e4, -1e12]),
)
def test_it_resolves_soon_after_the_fault_and_not_before(detector, seed, every, length, size):
    values = noise(AGE + length + 40, seed)
    values[AGE : AGE + length] += size
    outcome = run(values, every, detector=detector, accept_after="never")
    (start, _), (end, reason) = timeline(outcome)
    assert (start, reason) == (AGE, "recovered")
    assert 0 <= end - (AGE + length) < (16 if every < 3600 else 3)


@learners
@rates
@pytest.mark.parametrize("size", [20, -30, 1e9])
def test_a_steady_change_is_accepted_and_going_back_is_no_news(detector, every, size):
    length = days(4, every)
    values = noise(AGE + length + 200)
    values[AGE : AGE + length] += size
    _, (accepted, reason) = timeline(run(values, every, detector=detector))
    assert reason == "new_normal"
    assert (accepted - AGE) * every >= DAY
    assert accepted - AGE <= 1.5 * days(1, every)


@learners
@rates
@pytest.mark.parametrize("level", [0, 70])
def test_a_dead_series_is_never_accepted(detector, every, level):
    length = days(5, every)
    values = noise(AGE + length + 40)
    values[AGE : AGE + length] = level
    outcome = run(values, every, detector=detector)
    assert story(outcome) == ["firing", "recovered"]
    assert timeline(outcome)[1][0] >= AGE + length
    assert len(outcome.alerts) == 2


@learners
@rates
def test_a_change_that_is_getting_worse_is_not_accepted(detector, every):
    length = days(6, every)
    values = noise(AGE + length)
    values[AGE:] += np.linspace(20, 100, length)
    assert story(run(values, every, detector=detector)) == ["firing"]


@learners
@rates
@pytest.mark.parametrize(("length", "size"), [(100, 220), (1, 50)], ids=["worse", "separate"])
def test_an_open_incident_hides_nothing(detector, every, length, size):
    values = noise(AGE + 240)
    values[AGE : AGE + 200] += 24
    values[AGE + 100 : AGE + 100 + length] += size
    outcome = run(values, every, detector=detector, accept_after="never")
    assert story(outcome) == ["firing", "superseded", "firing", "recovered"]
    first, replaced, second, last = outcome.alerts
    assert replaced.position == second.position == {"index": AGE + 100}
    assert replaced.id == first.id == second.supersedes != second.id == last.id
    assert last.position["index"] >= AGE + 200


@learners
def test_noise_that_grows_is_one_incident(detector):
    values = noise(1400)
    values[1000:1300] = noise(300, seed=1, std=12)
    (_, _), (end, _) = timeline(run(values, detector=detector))
    assert 1300 <= end < 1340


@learners
@pytest.mark.parametrize("recovers", [True, False])
def test_a_maintenance_window_holds_an_incident_only_while_the_fault_lasts(detector, recovers):
    values = noise(1000)
    values[590 : 630 if recovers else 800] += 40
    window = {"start": "10:00", "end": "12:00"}  # readings 600 to 719
    outcome = run(values, detector=detector, maintenance=window)
    assert timeline(outcome) == [(590, "firing"), (643 if recovers else 813, "recovered")]


def test_a_series_in_maintenance_shows_no_stale_score():
    watcher, values = engine(maintenance={"start": "10:00", "end": "12:00"}), noise(700)
    values[590:630] += 40
    watcher.process(batch(values, times=START + 60.0 * np.arange(700)))
    assert np.isnan(watcher.explain("pump")["score"])
