"""What `auto` does beyond the checks that every detector passes."""

from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from monitor.core.errors import ConfigError
from monitor.core.model import Model, SeriesFit
from monitor.detect.detectors.auto.model import MODEL
from monitor.detect.records import SERIES
from monitor.state.model_file import load_model
from tests.support.detection import START, batch, engine, fired, noise, run, timeline

DAY = 86400


def auto(values, every=60.0, **options):
    return run(values, every, detector="auto", **options)


def unit_noise(count, seed=0):
    return noise(count, seed, 0.0, 1.0)


def daily_cycle(days, every=300, height=20):
    seconds = np.arange(0, days * DAY, every)
    return height * np.sin(2 * np.pi * seconds / DAY) + unit_noise(len(seconds))


def office_hours(times, zone=UTC):
    moments = [datetime.fromtimestamp(time, zone) for time in times]
    return np.array([moment.weekday() < 5 and 9 <= moment.hour < 17 for moment in moments])


def fitted(values, every=300):
    learner = engine(detector="auto")
    learner.process(batch(values, every=every))
    return msgspec.json.decode(msgspec.json.encode(learner.export()), type=Model)


def test_a_series_takes_under_six_kilobytes():
    assert MODEL.itemsize + SERIES.itemsize < 6000


@pytest.mark.parametrize("every", [1, 300, 3600])
@pytest.mark.parametrize("alpha", [0.9, 0.5, 0.05, 1e-3, 1e-4])
def test_gaussian_data_exceeds_at_most_alpha(alpha, every):
    rows = auto(unit_noise(100_000), every, alpha=alpha).rows
    assert rows["anomaly"].mean() <= alpha


@pytest.mark.parametrize("alpha", [0.05, 1e-3])
def test_alpha_holds_from_the_first_scored_reading(alpha):
    names = [f"s{number}" for number in range(2000)] * 64
    times = np.repeat(START + 60.0 * np.arange(64), 2000)
    readings = batch(unit_noise(len(names)), names, times=times)
    rows = engine(detector="auto", alpha=alpha).process(readings).rows
    scored = rows[~np.isnan(rows["score"])]
    assert len(scored) == 32 * 2000
    assert scored["anomaly"].mean() <= alpha


@pytest.mark.parametrize("every", [1, 60, 3600])
@pytest.mark.parametrize(("place", "size"), [(64, 10), (100, 9), (300, 8)])
def test_a_plain_spike_is_caught_soon_after_the_start(place, size, every):
    for seed in range(10):
        values = unit_noise(400, seed)
        values[place] = size
        assert fired(auto(values, every)) == [place]


@pytest.mark.parametrize("every", [1, 60, 300])
@pytest.mark.parametrize(
    ("period", "size", "length"), [(50, 10, 1), (200, 1e6, 1), (450, 12, 40), (170, 12, 5)]
)
def test_a_fault_that_recurs_alerts_each_time(period, size, length, every):
    values, starts = unit_noise(300 + 20 * period), list(range(300, 300 + 20 * period, period))
    for start in starts:
        values[start : start + length] += size
    assert fired(auto(values, every)) == starts


@pytest.mark.parametrize("every", [10, 300])
@pytest.mark.parametrize("length", [1, 5])
def test_what_has_happened_dozens_of_times_is_routine_but_far_worse_is_not(length, every):
    starts = 300 + np.random.default_rng(0).integers(100, 200, 80).cumsum()
    values = unit_noise(starts[-1] + 100)
    for start in starts:
        values[start : start + length] += 300 if start == starts[-1] else 30
    assert [at for at in fired(auto(values, every)) if at >= starts[40]] == [starts[-1]]


HEALTHY = {
    "random walk": lambda random, count: random.normal(size=count).cumsum(),
    "smooth": lambda random, count: lfilter([1], [1, -0.9], random.normal(size=count)),
    "ramp": lambda random, count: 0.01 * np.arange(count) + random.normal(size=count),
    "quantised": lambda random, count: np.round(0.3 * random.normal(size=count)),
    "counts": lambda random, count: random.poisson(2, count),
    "Student t3": lambda random, count: random.standard_t(3, count),
    "lognormal": lambda random, count: random.lognormal(size=count),
}


@pytest.mark.parametrize("every", [1, 10, 300])
@pytest.mark.parametrize("kind", HEALTHY)
def test_other_shapes_of_noise_seldom_alert_and_hide_no_fault(kind, every):
    values = HEALTHY[kind](np.random.default_rng(0), 20_000).astype(float)
    values[19_000] += 4 * np.abs(np.diff(values)).max()
    alerts = fired(auto(values, every))
    assert 19_000 in alerts
    assert len(alerts) <= {"Student t3": 60, "lognormal": 30, "random walk": 15}.get(kind, 3)


@pytest.mark.parametrize("huge", [1e6, 9.9e37, -1e300])
@pytest.mark.parametrize("share", [0.002, 0.02])
def test_scattered_huge_values_hide_no_spike(huge, share):
    values, spikes = unit_noise(20_000), np.arange(1000, 20_000, 1070)
    values[np.random.default_rng(1).random(len(values)) < share] = huge
    values[spikes] = 12
    assert auto(values).rows["anomaly"][spikes].all()


@pytest.mark.parametrize("places", [[3], [30], [200], [200, 300, 400]])
def test_a_huge_value_does_not_hide_a_jump_from_a_constant(places):
    values = np.full(1000, 5.0)
    values[places], values[800] = 1e300, 6.0
    assert 800 in fired(auto(values))


def test_a_spike_within_the_daily_range_is_caught():
    values = daily_cycle(6)
    values[1440] += 12
    outcome = auto(values, 300)
    assert fired(outcome) == [1440]
    assert "suddenly high" in outcome.alerts[0].summary


def test_a_shift_on_a_seasonal_series_is_one_incident():
    values = daily_cycle(12)
    values[2000:2600] += 15
    (start, _), (end, reason) = timeline(auto(values, 300, accept_after="never"))
    assert (start, reason) == (2000, "recovered")
    assert 2600 < end < 2660


def test_seasons_survive_a_new_normal():
    values = daily_cycle(14)
    values[2000:] += 15
    outcome = auto(values, 300)
    assert timeline(outcome) == [(2000, "firing"), (2288, "new_normal")]
    assert np.abs(outcome.rows["expected"] - values)[2300:].mean() < 1.5


@pytest.mark.parametrize(("before", "after"), [(0, 1), (1, 100), (100, 1)])
def test_a_new_normal_may_have_other_noise(before, after):
    values = np.append(before * unit_noise(1000), 5000 + after * unit_noise(3000, seed=1))
    values[3800] += 40 * after
    assert fired(auto(values)) == [1000, 3800]


def test_a_day_that_misses_its_peak_is_named_by_its_hour():
    values = daily_cycle(8)
    quiet_morning = slice(6 * 288, 6 * 288 + 144)
    values[quiet_morning] = unit_noise(144, seed=1)
    assert "low for 0" in auto(values, 300).alerts[0].summary


def test_a_busy_sunday_is_news():
    times = START + 3600.0 * np.arange(8 * 168)
    values = 30 * office_hours(times) + unit_noise(len(times))
    sunday = 7 * 168 + 3 * 24 + 14
    values[sunday] += 30
    alert = next(each for each in auto(values, 3600).alerts if each.position["index"] == sunday)
    assert alert.low < 0 < alert.high < 20


def test_seasons_follow_the_clocks_across_daylight_saving():
    times = START + 900.0 * np.arange(100 * 96)
    change = 87 * 96  # 2026-03-29
    values = 30 * office_hours(times, ZoneInfo("Europe/Berlin")) + unit_noise(len(times))

    def late_alerts(timezone):
        return [at for at in fired(auto(values, 900, timezone=timezone)) if at > change]

    assert late_alerts("Europe/Berlin") == []
    assert late_alerts("UTC") != []


def test_a_daily_job_is_learned_for_its_own_hour_only():
    values = unit_noise(12 * 1440)
    for day in range(12):
        values[day * 1440 + 125 : day * 1440 + 145] += 30
    at_noon, much_larger = 9 * 1440 + 720, 11 * 1440 + 125
    values[at_noon] += 30
    values[much_larger] += 100
    assert [at for at in fired(auto(values)) if at > 4 * 1440] == [at_noon, much_larger]


def test_one_fault_does_not_make_its_hour_a_job():
    values, faults = unit_noise(4 * DAY), [7300, 2 * DAY + 7300, 3 * DAY + 7300]
    values[faults] += [40, 12, 12]
    assert fired(auto(values, 1)) == faults


@pytest.mark.parametrize("std", [0, 1])
@pytest.mark.parametrize("every", [10, 60])
def test_a_machine_that_runs_by_day_is_learned_within_days(every, std):
    hours = np.arange(0, 12 * DAY, every) % DAY // 3600
    values = 30.0 * ((hours >= 9) & (hours < 17)) + std * unit_noise(len(hours))
    assert len([at for at in fired(auto(values, every)) if at * every > 4 * DAY]) <= 1


def test_a_shift_from_a_constant_is_held_and_then_accepted():
    values = np.repeat([5.0, 9.0, 9.5], [500, 2000, 1])
    assert timeline(auto(values)) == [(500, "firing"), (1940, "new_normal"), (2500, "firing")]


def test_a_start_at_an_error_code_is_left_behind():
    values = noise(1000)
    values[:40], values[900] = -9999, 100
    assert fired(auto(values, 300)) == [40, 900]


@pytest.mark.parametrize("seed", range(4))
def test_a_machine_with_four_speeds_is_learned(seed):
    random = np.random.default_rng(seed)
    speeds = np.repeat(random.integers(1, 4, 400).cumsum() % 4, random.integers(30, 240, 400))
    values = 30.0 * (speeds + 1) + unit_noise(len(speeds), seed)
    values[20_000:20_020] = 0
    assert [at for at in fired(auto(values)) if at >= 15_000] == [20_000]


@pytest.mark.parametrize("every", [60, 300, 3600])
def test_a_daily_job_that_does_not_run_is_news(every):
    seconds = np.arange(0, 24 * DAY, every)
    is_on = (seconds % DAY // 3600 == 2) & (seconds // DAY != 18)
    values = 10 + unit_noise(len(seconds)) + 60 * is_on
    (late,) = (at * every for at in fired(auto(values, every)) if at * every > 4 * DAY)
    assert 2 * 3600 <= late - 18 * DAY <= 3 * 3600


def test_a_leak_under_a_sawtooth_is_no_return_to_where_a_young_model_began():
    steps, start = np.arange(26 * 288), 22 * 288
    values = 500 + 600 * ((steps / 100 + 0.3) % 1) + 10 * unit_noise(len(steps))
    values[start:] += 400 * np.arange(4 * 288) / 288
    assert any(start < at <= start + 2 * 288 for at in fired(auto(values, 300)))


def test_a_pause_in_a_smooth_series_is_no_jump():
    values = daily_cycle(8, 60)
    times = START + 60.0 * np.arange(len(values))
    kept = np.r_[: 6 * 1440 + 360, 6 * 1440 + 1080 : len(values)]
    assert fired(engine(detector="auto").process(batch(values[kept], times=times[kept]))) == []


@pytest.mark.parametrize("frozen", [False, True])
def test_a_fit_carries_its_seasons_to_data_from_any_hour(frozen):
    values = daily_cycle(10)
    model, later = fitted(values[: 6 * 288 + 72]), 8 * 288 + 216
    values[later + 5] += 15
    running = engine(model, detector="auto", frozen=frozen)
    assert fired(running.process(batch(values[later:], every=300, first=later))) == [5]


@pytest.mark.parametrize("frozen", [False, True])
def test_a_mean_and_deviation_are_enough_to_start_from(frozen):
    fit = SeriesFit(detector="auto", n=500, mean=50.0, std=2.0)
    values = noise(500)
    values[1] += 20
    running = engine(Model(detector="auto", series={"pump": fit}), detector="auto", frozen=frozen)
    assert fired(running.process(batch(values))) == [1]


@pytest.mark.parametrize(
    "change", [{"version": 99}, {"model": "AAAA"}, {"model": 7}, {"model": "eJwDAAAAAAE="}]
)
def test_a_damaged_fit_is_refused(change):
    model = fitted(noise(100))
    model.series["pump"].state |= change
    with pytest.raises(ConfigError, match="run `monitor fit` again"):
        engine(model, detector="auto").process(batch([1.0]))


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("count", [16, 30, 47, 48])
def test_a_short_fit_needs_no_warm_up(count, frozen):
    running = engine(fitted(noise(count)), detector="auto", frozen=frozen)
    assert fired(running.process(batch([50, 500], every=300, first=count))) == [1]


def test_a_fit_saved_in_version_1_still_knows_its_series():
    model, later = load_model(Path(__file__).with_name("auto-v1.json")), 9 * 288
    values = daily_cycle(10)[later:]
    values[100] += 15
    running = engine(model, detector="auto", frozen=True)
    assert fired(running.process(batch(values, every=300, first=later))) == [100]


stretches = st.tuples(
    st.integers(1, 150),
    st.sampled_from([0.0, 1.0, -30.0, 1e-200, 1e9, 1e300, -1e300]),
    st.sampled_from([0.0, 1e-9, 1.0, 1e6]),
    st.sampled_from([0.0, 1.0, 600.0, DAY, -60.0]),
)


@settings(max_examples=80)
@given(st.lists(stretches, min_size=1, max_size=12), st.sampled_from([0.05, 1e-6]))
def test_any_input_gives_finite_scores_that_agree_with_the_range(parts, alpha):
    counts, *columns = zip(*parts, strict=True)
    levels, stds, gaps = (np.repeat(column, counts) for column in columns)
    readings = batch(levels + stds * unit_noise(len(gaps)), times=START + gaps.cumsum())
    rows = engine(detector="auto", alpha=alpha).process(readings).rows[100:]
    for name in ("score", "expected", "low", "high"):
        assert np.isfinite(rows[name]).all()
    x, slack = rows["x"], 1e-9 * (abs(rows["low"]) + abs(rows["high"]))
    assert ((x <= rows["low"] + slack) | (x >= rows["high"] - slack))[rows["anomaly"]].all()
    assert ((x >= rows["low"] - slack) & (x <= rows["high"] + slack))[~rows["anomaly"]].all()
