"""A series that routinely stops sending is `silent` only when it stops out of turn, or too long."""

import numpy as np
import pytest

from monitor.core.batch import Batch
from monitor.state.pages import restore_engine, take_pages
from tests.support.detection import START, engine, policy
from tests.support.fleets import Life, follow, readings

HOUR, DAY = 60, 1440
MONDAY = 4 * DAY
WEEKDAYS = [day for day in range(35) if day % 7 < 5]


def runs(days, *spans, seed=0):
    """From and to these hours of each day, give or take ten minutes."""
    random = np.random.default_rng(seed)
    return [
        [MONDAY + day * DAY + hour * HOUR + int(random.integers(-10, 10)) for hour in span]
        for day in days
        for span in spans
    ]


def stream(spans):
    lives = [Life("press", *span) for span in spans]
    return readings([*lives, Life("clock", 0, spans[-1][1])], step=2)


def pages(spans, step=100_000, **settings):
    """By when each had fired, in days from the first Monday."""
    watcher, whole, times = engine(**settings), stream(spans), []
    for start in range(0, len(whole[0]), step):
        part = [column[start : start + step] for column in whole]
        for alert in watcher.process(Batch.of(*part)).alerts:
            if (alert.kind, alert.status) == ("silent", "firing"):
                times.append((part[1][-1] - START - 60 * MONDAY) / 86400)
    return times


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("timezone", ["UTC", "Asia/Kolkata"])
@pytest.mark.parametrize(
    ("days", "spans", "most"),
    [
        (range(35), [(8, 17)], 3),
        (range(35), [(22, 24)], 5),
        (range(35), [(6, 12), (13, 18)], 7),
        (WEEKDAYS, [(8, 17)], 4),
        ([day for day in range(35) if day % 7 not in (4, 5)], [(8, 17)], 4),
        (range(0, 70, 7), [(2, 5)], 3),
    ],
    ids=["daily", "until midnight", "with lunch", "weekdays", "from Sunday", "weekly"],
)
def test_a_schedule_pages_only_until_it_is_known(days, spans, most, timezone, seed):
    assert 3 <= len(pages(runs(days, *spans, seed=seed), timezone=timezone)) <= most


def test_a_stop_out_of_turn_pages_as_soon_as_ever():
    spans = runs(WEEKDAYS, (8, 17))
    spans[12][1] -= 5 * HOUR
    assert pages(spans, 10)[4:] == [pytest.approx(16 + 12.3 / 24, abs=0.02)]


@pytest.mark.parametrize(("missed", "hours_late"), [(16, 3), (21, 8)])
def test_a_missed_start_pages(missed, hours_late):
    (page,) = pages(runs([day for day in WEEKDAYS if day != missed], (8, 17)), 10)[4:]
    assert 0 < 24 * (page - missed) - 8 < hours_late


@pytest.mark.parametrize("minutes", [4, 20, 50])
def test_a_false_start_pages_and_so_does_a_later_stop(minutes):
    spans = runs(range(22), (8, 17))
    spans[14][1] = spans[14][0] + minutes
    spans[20][1] -= 5 * HOUR
    assert pages(spans, 10)[3:] == pytest.approx([14 + 8.7 / 24, 20 + 12.3 / 24], abs=0.04)


def test_a_missed_start_does_not_excuse_the_next_week_s():
    days = [day for day in range(26) if day not in (16, 23)]
    assert np.floor(pages(runs(days, (8, 17)), 10)[3:]).tolist() == [16, 23]


@pytest.mark.parametrize("shutdown", [10, 28])
def test_a_shutdown_does_not_become_the_usual_night(shutdown):
    days = [*range(15), *range(15 + shutdown, 50), 53]
    assert np.floor(pages(runs(days, (8, 17)), 50)[3:]).tolist() == [15, 50]


def test_outages_of_a_flaky_sensor_page_each_time():
    ends = np.cumsum(np.random.default_rng(0).integers(200, 800, 100))
    spans = np.c_[np.r_[0, ends[:-1] + 30], ends]
    for at in (70, 80, 90):
        spans[at:] += 2 * DAY
    assert len([day for day in pages(spans.tolist(), 200) if day > 15]) == 3


def test_outages_at_one_hour_but_weeks_apart_are_no_routine():
    spans = [[days * DAY + 9 * HOUR, (days + 10) * DAY + 3 * HOUR] for days in range(0, 60, 10)]
    assert len(pages(spans)) == 5


@pytest.mark.parametrize("burst", [1, 5, 20])
@pytest.mark.parametrize("minutes", [60, 240])
def test_a_slower_rate_or_short_bursts_page_once(minutes, burst):
    slow = [[at, at + burst] for at in range(DAY, 12 * DAY, minutes)]
    assert len(pages([[0, DAY], *slow])) == 1


@pytest.mark.parametrize(("before", "after"), [(60, 1), (5, 1), (1, 5)])
def test_a_series_that_is_back_at_another_rate_pages_when_it_dies(before, after):
    minutes = np.r_[np.arange(-50, 0) * before, DAY + np.arange(40) * after] + MONDAY
    lives = [Life("press", at, at + 1) for at in minutes.tolist()]
    _, alerts = follow(readings([*lives, Life("clock", 0, MONDAY + 2 * DAY)]))
    assert [each.status for each in alerts] == ["firing", "resolved", "firing"]


def test_a_fortnightly_job_becomes_routine():
    assert len(pages(runs(range(0, 100, 14), (2, 5)))) == 3


def test_a_fast_clock_that_starts_first_does_not_end_the_others_night():
    watcher, alerts = engine(), []
    for day in range(7):
        start = MONDAY + day * DAY + 8 * HOUR
        lives = [Life(f"press-{at}", start, start + 9 * HOUR) for at in range(6)]
        names, times, values = readings([*lives, Life("fast", start - 30, start + 9 * HOUR)], 2)
        times += 3 * 3600 * (np.array(names) == "fast")
        alerts = watcher.process(Batch.of(names, times, values)).alerts
        for idle in (1500.0, 14.5 * 3600):
            alerts += watcher.sweep(idle)
    assert [each.series for each in alerts if each.kind == "silent" and each.series != "fast"] == []


def test_one_last_reading_does_not_end_an_outage_for_good():
    assert len(pages([[0, DAY], [DAY + 300, DAY + 301], [3 * DAY, 4 * DAY]])) == 2


def test_stops_without_a_schedule_are_routine_after_dozens():
    random = np.random.default_rng(0)
    edges = np.cumsum(random.integers(70, 400, 400)).reshape(-1, 2).tolist()
    assert 15 <= len(pages(edges)) <= 30


@pytest.mark.parametrize("seed", range(5))
def test_outages_that_come_now_and_then_page_each_time(seed):
    random = np.random.default_rng(seed)
    outages = (np.arange(1, 11) * 5 * DAY + random.permutation(10) * 144).tolist()
    starts, ends = [0, *(at + 120 for at in outages)], [*outages, 55 * DAY]
    assert len(pages(list(zip(starts, ends, strict=True)))) == 10


def test_machines_that_are_added_overnight_replace_none():
    lives = [Life(f"press-{at}", *span) for at in range(5) for span in runs(range(12), (8, 17))]
    end = lives.pop()[2]
    lives += [Life(f"press-{day}", MONDAY + day * DAY + 20 * HOUR, end) for day in range(5, 11)]
    watcher, alerts = follow(readings([*lives, Life("clock", MONDAY, end)], step=2))
    late = [each.series for each in alerts if each.status == "firing"][15:]
    assert (late, len(watcher)) == (["press-4"], 12)


def test_a_routine_outlasts_restarts():
    whole, stored, alerts = stream(runs(WEEKDAYS[:12], (8, 17))), {}, []
    for start in range(0, len(whole[0]), 311):
        watcher = restore_engine(policy(), stored)
        alerts += watcher.process(Batch.of(*(each[start : start + 311] for each in whole))).alerts
        stored |= dict(take_pages(watcher))
    wanted = engine().process(Batch.of(*whole)).alerts
    assert [each.id for each in alerts] == [each.id for each in wanted]


def test_a_routine_moves_with_its_series_and_is_not_left_to_the_next():
    whole, first = stream(runs(range(8), (8, 17))), engine()
    cut = whole[1].searchsorted(START + 60 * (MONDAY + 5 * DAY + 12 * HOUR))
    first.process(Batch.of(*(column[:cut] for column in whole)))
    moved, rest = first.part(first.slots()[::-1]), Batch.of(*(each[cut:] for each in whole))
    first.forget("press")
    told = [[each.kind for each in one.process(rest).alerts] for one in (moved, first)]
    assert [kinds.count("silent") for kinds in told] == [0, 4]
