"""Incidents on series that start at zero, wander or are reset in a crash loop."""

import numpy as np
import pytest

from tests.support.detection import batch, engine, fired, noise, run, timeline

DAY = 1440
each_detector = pytest.mark.parametrize("detector", ["auto", "normal"])


@each_detector
def test_a_series_that_began_at_zero_pages_for_an_outage_and_not_for_its_end(detector):
    values = noise(7 * DAY)
    values[:600] = values[5 * DAY : 5 * DAY + 300] = 0
    outcome = run(values, detector=detector)
    assert fired(outcome) == [600, 5 * DAY]
    assert timeline(outcome)[-1] == (5 * DAY + 313, "recovered")


@each_detector
def test_errors_that_go_back_to_a_long_held_zero_do_not_page(detector):
    values = np.zeros(9 * DAY)
    values[3 * DAY : 7 * DAY] = noise(4 * DAY)
    assert fired(run(values, detector=detector)) == [3 * DAY]


def test_a_large_file_on_a_filling_disk_resolves_once_it_is_deleted():
    days = np.arange(21 * 96) / 96
    writes = np.random.default_rng(900).gamma(2, 1e7, len(days))
    used = 4e11 + np.cumsum(writes * (1 + 0.6 * np.sin(2 * np.pi * (days - 0.3))))
    start, end = 1772, 1796
    used[start:end] += 4e10
    outcome = run(used, 900, detector="auto")
    assert fired(outcome) == [start]
    index, reason = timeline(outcome)[-1]
    assert reason == "recovered"
    assert end < index <= end + 16


@pytest.mark.parametrize("every", [60, 900])
def test_a_leak_on_a_disk_that_is_cleaned_each_night_is_not_accepted(every):
    days = np.arange(0, 23, every / 86400)
    used = 55 + 8 * ((days - 0.125) % 1) + noise(len(days), mean=0, std=0.15)
    used += 5 * np.maximum(days - 18.45, 0)
    events = [
        what for index, what in timeline(run(used, every, detector="auto")) if days[index] > 18
    ]
    assert "firing" in events
    assert "new_normal" not in events


@each_detector
@pytest.mark.parametrize("restarts", [3, 60])
def test_a_counter_is_still_one_after_a_crash_loop(detector, restarts):
    random = np.random.default_rng(0)
    before, after = np.cumsum(random.poisson(100, (2, 2000)), axis=1)
    loop = np.sort(random.uniform(60, 100, restarts))[::-1]
    counts = np.concatenate([before, loop, loop[-1] + after])
    outcome = engine(detector=detector).process(batch(counts, "requests_total"))
    assert outcome.rows["value"][-1000:].mean() == pytest.approx(100 / 60, rel=0.02)
    assert not timeline(outcome) or timeline(outcome)[-1][1] != "firing"
    assert restarts > 12 or not fired(outcome)


@pytest.mark.parametrize("seed", range(3))
def test_an_outage_of_a_filling_disk_resolves_when_it_is_back(seed):
    hours = np.arange(12 * DAY) / 60
    writes = np.random.default_rng(seed).gamma(2, 7e5, len(hours))
    used = 4e11 + np.cumsum(writes * (1 + 0.6 * np.sin(2 * np.pi * hours / 24)))
    start = 10 * DAY + 300
    used[start : start + 240] = 0
    events = [event for event in timeline(run(used, detector="auto")) if event[0] >= start]
    assert events[:2] == [(start, "firing"), (start + 253, "recovered")]
