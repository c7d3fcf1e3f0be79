"""Counters with too few events for one window to show a change in their rate."""

from itertools import pairwise

import numpy as np
import pytest

from monitor.core.alert import event_time
from monitor.detect.journal import part_of
from monitor.state.pages import restore_engine, take_pages
from tests.stages.windowing import readings
from tests.support.counters import SHAPES, counter
from tests.support.detection import engine, policy
from tests.support.scores import DAY, HOUR, START

SETTINGS = {"detector": "auto", "window": "5m"}
AT = 4.3 * DAY


def timeline(times, totals):
    """From the third day on: the hours since `AT`, and `firing` or why it resolved."""
    alerts = engine(**SETTINGS).process(readings(times, totals, "errors_total")).alerts
    told = [(event_time(each) - START, each.reason or each.status) for each in alerts]
    return [((time - AT) / HOUR, what) for time, what in told if time > 2 * DAY]


@pytest.mark.parametrize(("per_window", "hours"), [(0.25, 3.5), (0.5, 2), (1, 1)])
@pytest.mark.parametrize("gap", [15, 60])
def test_a_tripling_pages_and_resolves_after_it(per_window, hours, gap):
    found = [
        timeline(*counter(seed, 5.5, per_window, at=AT, lasting=12 * HOUR, gap=gap))
        for seed in range(10)
    ]
    assert all(0 < own[0][0] < 12 for own in found)
    assert np.median([own[0][0] for own in found]) < hours
    assert all(own[-1][1] == "recovered" and 10 < own[-1][0] < 16 + 2 * hours for own in found)
    assert sum(len(own) == 2 for own in found) >= 8


@pytest.mark.parametrize("gap", [15, 60])
def test_a_far_greater_rise_on_top_pages_again(gap):
    times, totals = counter(0, 4.8, 0.5, at=AT, gap=gap)
    totals += np.cumsum(np.random.default_rng(0).poisson(gap / 20 * (times > AT + 8 * HOUR)))
    found = timeline(times, totals)
    assert [what for _, what in found] == ["firing", "superseded", "firing"]
    assert 8 < found[-1][0] < 8.5


def test_units_change_nothing():
    times, totals = counter(2, 5.5, 0.5, at=AT, lasting=12 * HOUR)
    assert timeline(times, totals * 1e-3)[0] == timeline(times, totals)[0]


def test_a_lasting_rise_becomes_normal_and_going_back_pages_nobody():
    found = timeline(*counter(0, 12, 0.5, at=AT, lasting=4 * DAY))
    assert [what for _, what in found] == ["firing", "new_normal"]


@pytest.mark.parametrize("shape", SHAPES)
def test_healthy_counters_page_less_than_once_a_fortnight(shape):
    found = [what for seed in range(6) for _, what in timeline(*counter(seed, 16, 0.5, shape))]
    assert found.count("firing") < 6


def test_batches_and_restarts_change_nothing():
    whole = readings(*counter(3, 5.5, 0.5, at=AT, lasting=12 * HOUR), "errors_total")
    wanted, monitor, pages, outcomes = engine(**SETTINGS).process(whole), engine(**SETTINGS), {}, []
    for start, stop in pairwise([*range(0, len(whole), 331), len(whole)]):
        outcomes.append(monitor.process(part_of(whole, start, stop)))
        pages |= dict(take_pages(monitor))
        (monitor := restore_engine(policy(**SETTINGS), pages)).adopt(monitor.policy)
    values = np.concatenate([outcome.batch.value for outcome in outcomes])
    np.testing.assert_array_equal(values, wanted.batch.value)
    assert [each for outcome in outcomes for each in outcome.alerts] == wanted.alerts != []
