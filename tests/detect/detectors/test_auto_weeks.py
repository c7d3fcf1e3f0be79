"""Telling a fault that comes back a day or a week later from a cycle."""

import numpy as np
import pytest

from tests.detect.detectors.test_auto import DAY, auto, unit_noise
from tests.support.detection import START, batch, engine, fired, timeline

HOUR, WEEK = 3600, 7 * DAY
SUNDAY, TUESDAY = 3 * DAY, 5 * DAY
GAPS = [60, 300, 3600]


def clock(weeks, every):
    return np.arange(0, weeks * WEEK, every)


def is_weekend(seconds):
    return ((START + seconds) // DAY + 3) % 7 >= 5


def with_faults(starts, hours, size, every, height=0, weeks=4):
    seconds = clock(weeks, every)
    values = 50 + unit_noise(len(seconds)) + height * np.sin(2 * np.pi * seconds / DAY)
    for start in starts:
        values[start // every : (start + hours * HOUR) // every] += size
    return values


def assert_one_incident_each(values, starts, hours, every):
    events = timeline(auto(values, every))
    reason = "recovered" if hours < 24 else "new_normal"
    assert [what for _, what in events] == ["firing", reason] * len(starts)
    for start, (first, _), (last, _) in zip(starts, events[::2], events[1::2], strict=True):
        assert first == start // every
        assert 0 <= last - (start + min(hours, 24) * HOUR) // every <= (16 if every < HOUR else 3)


@pytest.mark.parametrize("every", GAPS)
@pytest.mark.parametrize(("height", "size"), [(0, 10), (0, -10), (4, 15), (4, -15)])
@pytest.mark.parametrize("hours", [6, 30])
@pytest.mark.parametrize("day", [SUNDAY, TUESDAY, TUESDAY + WEEK])
def test_a_fault_that_returns_a_week_later_lasts_as_long_again(day, hours, size, height, every):
    starts = [day + 9 * HOUR, day + 9 * HOUR + WEEK]
    values = with_faults(starts, hours, size, every, height)
    assert_one_incident_each(values, starts, hours, every)


@pytest.mark.parametrize("every", GAPS)
@pytest.mark.parametrize("later", [DAY, WEEK - 2 * HOUR, WEEK + HOUR])
@pytest.mark.parametrize("size", [12, -12])
def test_so_does_one_that_returns_a_day_or_nearly_a_week_later(size, later, every):
    starts = [TUESDAY, TUESDAY + later]
    assert_one_incident_each(with_faults(starts, 8, size, every), starts, 8, every)


@pytest.mark.parametrize("day", [TUESDAY, TUESDAY + 2 * WEEK])
def test_two_faults_on_a_series_with_weekends_do_not_page_when_no_third_comes(day):
    starts = [day + 9 * HOUR, day + 9 * HOUR + WEEK]
    values = with_faults(starts, 6, 20, 300, weeks=6) - 8 * is_weekend(clock(6, 300))
    events = [each for each in timeline(auto(values, 300)) if each[0] * 300 >= starts[1]]
    assert [what for _, what in events] == ["firing", "recovered"]
    assert events[1][0] * 300 > starts[1] + 6 * HOUR


@pytest.mark.parametrize("every", GAPS)
@pytest.mark.parametrize("hours", [6, 30])
def test_what_comes_every_week_is_routine_from_the_third(hours, every):
    starts = range(TUESDAY, 6 * WEEK, WEEK)
    values = with_faults(starts, hours, 15, every, weeks=6)
    assert fired(auto(values, every)) == [start // every for start in starts[:2]]


@pytest.mark.parametrize("every", [60, 300])
@pytest.mark.parametrize("depth", [10, 25])
@pytest.mark.parametrize("first_day", [0, 2 * DAY])
def test_quiet_weekends_page_twice_and_then_a_busy_one_is_news(first_day, depth, every):
    seconds = first_day + clock(6, every)
    is_busy = seconds >= SUNDAY + 5 * WEEK
    values = 50 + unit_noise(len(seconds)) - depth * (is_weekend(seconds) & ~is_busy)
    outcome = engine(detector="auto").process(batch(values, times=START + seconds))
    pages = seconds[fired(outcome)]
    assert (pages[:2] < first_day + 2 * WEEK).all()
    assert pages[2] == SUNDAY + 5 * WEEK


FIRST = TUESDAY + 2 * WEEK + 9 * HOUR
SHAPES = pytest.mark.parametrize(("height", "weekend"), [(0, 0), (10, 0), (10, 12)])


def weekly_events(runs, hours, size, every, height=0, weekend=0, first=FIRST, weeks=None):
    """The alerts from the third week on, as (week, hours into the run, what)."""
    weeks = first // WEEK + (weeks or max(runs) + 1) + 1
    seconds = clock(weeks, every)
    values = with_faults([], 0, 0, every, height, weeks) - weekend * is_weekend(seconds)
    since = seconds - first
    values += size * (np.isin(since // WEEK, runs) & (since % WEEK < hours * HOUR))
    events = [(index * every - first, what) for index, what in timeline(auto(values, every))]
    assert {0, WEEK} <= {time for time, _ in events}
    return [
        (time // WEEK, time % WEEK / HOUR, what)
        for time, what in events
        if 2 * WEEK - DAY <= time < (weeks - first // WEEK - 1) * WEEK
    ]


@SHAPES
@pytest.mark.parametrize("every", GAPS)
@pytest.mark.parametrize(("hours", "size"), [(0.3, 30), (2, 30), (6, 15), (6, -15), (20, 15)])
def test_a_fault_that_came_twice_is_not_missed(hours, size, every, height, weekend):
    assert not weekly_events([0, 1], hours, size, every, height, weekend, weeks=5)


@pytest.mark.parametrize("size", [15, -15])
@pytest.mark.parametrize("runs", [[0, 1], [0, 1, 2, 3, 4]])
def test_on_a_quiet_sunday_it_may_stop_or_become_routine(runs, size):
    sunday = SUNDAY + 3 * WEEK + 9 * HOUR
    assert not weekly_events(runs, 6, size, 300, 10, 12, sunday, weeks=5)


@SHAPES
@pytest.mark.parametrize("every", GAPS)
@pytest.mark.parametrize(("hours", "size", "missed"), [(6, 15, 4), (6, -15, 8), (20, 30, 5)])
def test_a_missed_weekly_job_is_one_incident(hours, size, missed, every, height, weekend):
    runs = [week for week in range(missed + 4) if week != missed]
    began, ended = weekly_events(runs, hours, size, every, height, weekend)
    assert (began[::2], ended[::2]) == ((missed, "firing"), (missed, "recovered"))
    assert began[1] <= 1
    assert 0 <= ended[1] - hours <= (16 * every / HOUR if every < HOUR else 3)


@pytest.mark.parametrize(("size", "pages"), [(15, []), (60, [4])])
def test_a_short_weekly_job_is_still_routine_after_a_miss(size, pages):
    events = weekly_events([0, 1, 2, 3, 5, 6, 7], 0.3, size, 300)
    assert [week for week, _, what in events if what == "firing"] == pages


@pytest.mark.parametrize(("hours", "size"), [(0.3, 60), (6, 15)])
def test_a_weekly_job_that_has_ended_is_missed_twice(hours, size):
    events = weekly_events(range(4), hours, size, 300, weeks=9)
    assert [week for week, _, what in events if what == "firing"] == [4, 5]
