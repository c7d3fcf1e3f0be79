"""When windows close, and what late readings and wrong clocks can do."""

import numpy as np
import pytest

from tests.stages.windowing import counts, readings, table
from tests.support.detection import Batch, engine

YEAR = 365 * 86400


def test_an_empty_window_counts_0():
    found, _ = counts([*range(120), *range(300, 420)])
    assert found["s"] == {60: 60, 120: 60, 180: 0, 240: 0, 300: 0, 360: 60}


def test_readings_within_the_wait_are_in_their_window_and_later_ones_are_counted():
    times = np.arange(600.0)
    arrival = times + np.random.default_rng(0).uniform(0, 29, 600)
    arrival[[100, 101]] += 120
    found, rejects = counts(times[np.argsort(arrival)])
    assert (list(found["s"].values()), rejects) == ([60, 58, *[60] * 7], ["late", "late"])


@pytest.mark.parametrize("wrong", [90, 4000, YEAR, -YEAR])
@pytest.mark.parametrize("at", [0, 1, 200])
def test_one_wrong_time_costs_only_itself(wrong, at):
    found, _ = counts(np.insert(np.arange(900.0), at, at + wrong))
    assert all(abs(found["s"][end] - 60) <= 3 for end in range(60, 900, 60))


@pytest.mark.parametrize("ahead", [7200, YEAR])
def test_a_clock_that_was_ahead_for_a_while_does_not_blind_its_series(ahead):
    times = np.arange(3000.0)
    times[600:700] += ahead
    found, _ = counts(times)
    assert all(found["s"][end] == 60 for end in range(1020, 3000, 60))


def test_a_producer_that_sends_its_backlog_does_not_reopen_windows():
    found, rejects = counts([*range(1800), *range(0, 1500, 2), *range(1800, 2400)])
    assert (set(found["s"].values()), len(found["s"]), rejects) == ({60}, 39, ["late"] * 750)


def interleaved(**series):
    """Each series is given as its times, and when each of those arrives."""
    names = np.concatenate([[name] * len(times) for name, (times, _) in series.items()])
    times, arrival = (np.concatenate(column) for column in zip(*series.values(), strict=True))
    order = np.argsort(arrival, kind="stable")
    return counts(times[order], names[order].tolist())


STEADY = np.arange(7200.0)


def test_a_series_that_stops_counts_0_while_others_go_on():
    found, _ = interleaved(a=(STEADY, STEADY), b=(STEADY[:600], STEADY[:600]))
    assert list(found["b"].values())[:12] == [60] * 10 + [0, 0]
    assert max(found["b"]) >= max(found["a"]) - 60


@pytest.mark.parametrize("skew", [-YEAR, -3000, -45, 45, 3000, YEAR])
@pytest.mark.parametrize("since", [0, 1800])
def test_no_series_clock_affects_another(skew, since):
    found, _ = interleaved(a=(STEADY, STEADY), b=(STEADY + skew * (since <= STEADY), STEADY))
    assert found["a"] == dict.fromkeys(range(60, 7200, 60), 60)


@pytest.mark.parametrize("every", [130, 200, 900, 1000, 3000])
@pytest.mark.parametrize("others", ["steady", "in batches", "beginning later"])
def test_a_series_that_arrives_in_batches_loses_nothing(every, others):
    arrival = (STEADY // every + 1) * every
    a = STEADY[every + 1 :] if others == "beginning later" else STEADY
    found, rejects = interleaved(
        a=(a, arrival if others == "in batches" else a), b=(STEADY, arrival)
    )
    assert (found["b"], rejects) == (dict.fromkeys(range(60, 7200, 60), 60), [])


@pytest.mark.parametrize("every", [200, 500, 900, 1000, 3000])
def test_a_first_batch_shows_how_long_to_wait_for_the_next(every):
    times = np.concatenate([STEADY, STEADY])
    order = np.argsort(np.append(STEADY, (STEADY // every + 1) * every), kind="stable")
    names = np.repeat(["a", "b"], len(STEADY))[order].tolist()
    outcome = engine(window="60s", stats=["count"]).process(readings(times[order], names=names))
    assert table(outcome)["b.count"] == [(end, 60) for end in range(60, 7200, 60)]


@pytest.mark.parametrize("since", [3000, 3010, 3050])
def test_readings_that_were_held_up_are_judged_when_they_come(since):
    arrival = np.where((since < STEADY) & (STEADY < 4000), 4000, STEADY)
    found, rejects = interleaved(a=(STEADY, STEADY), b=(STEADY, arrival))
    assert (found["b"], rejects) == (dict.fromkeys(range(60, 7200, 60), 60), [])


def test_a_window_that_the_wall_clock_closed_is_given_again_whole():
    monitor = engine(window="60s", stats=["count", "mean", "p50"])
    monitor.process(readings(range(170), range(170)))
    assert table(monitor.idle(400))["s.count"][:3] == [(180, 50), (240, 0), (300, 0)]
    outcome = monitor.process(readings(range(170, 400), range(170, 400)))
    assert [own[0] for own in table(outcome).values()] == [(180, 60), (180, 149.5), (180, 149.5)]
    assert not outcome.rejects


def test_a_sparse_series_loses_no_reading_beside_a_busy_one():
    found, rejects = interleaved(a=(STEADY, STEADY), b=(STEADY[::400], STEADY[::400]))
    assert (sum(found["b"].values()) >= 17, set(found["b"].values()), rejects) == (True, {0, 1}, [])


def test_windows_close_when_a_live_feed_goes_quiet():
    monitor = engine(window="60s", stats=["count"])
    monitor.process(readings(range(150)))
    given = [table(monitor.idle(seconds)).get("s.count") for seconds in (30, 62, 63, 200)]
    assert given == [[(120, 60)], [(180, 30)], None, [(240, 0), (300, 0)]]


def test_a_window_far_too_short_does_not_flood_the_detector():
    found, _ = counts(np.arange(100) * 86400.0)
    assert len(found["s"]) < 40 * 100


def test_input_without_times_is_refused_with_the_remedy():
    outcome = engine(window="60s").process(Batch.of("s", None, np.ones(3)))
    assert ["--time" in each.detail for each in outcome.rejects] == [True] * 3
