"""`warn_before`: one alert ahead of a limit."""

import numpy as np
import pytest

from monitor import Detector
from monitor.core.errors import ConfigError
from monitor.state.pages import restore_engine, take_pages
from tests.support import disks
from tests.support.detection import START, batch, engine, noise, policy, timeline

SETTINGS = {"max": 95, "warn_before": "12h", "threshold": 1e30, "stuck": False}
HOUR = 12  # readings


def run(values, every=300.0, **settings):
    return engine(**SETTINGS | settings).process(batch(values, "disk", every))


def ramp(hours=100, full=90, std=0.05):
    return 95 + 0.25 * (np.arange(hours * HOUR) / HOUR - full) + noise(hours * HOUR, 0, 0, std)


def test_a_filling_disk_is_announced_once_and_handed_over_to_its_limit():
    warning, ended, limit = run(ramp()).alerts
    assert (warning.kind, warning.high, warning.score) == ("forecast", 95, None)
    assert warning.summary.startswith("disk will pass 95 in about 12 h, from 9")
    assert warning.position["index"] == pytest.approx(78 * HOUR, abs=HOUR)
    assert (ended.id, ended.reason, ended.time) == (warning.id, "superseded", limit.time)
    assert (limit.kind, limit.supersedes) == ("limit", warning.id)


def test_a_min_is_announced_too():
    warning, *_ = run(100 - ramp(), min=5, max=500).alerts
    assert warning.summary.startswith("disk will fall below 5 in about 12 h")


@pytest.mark.parametrize("then", [93.2, 60.0])
def test_it_resolves_when_the_trend_ends(then):
    values = np.append(ramp()[: 83 * HOUR], noise(72 * HOUR, 1, then, 0.05))
    (_, fired), (at, reason) = timeline(run(values), "forecast")
    assert (fired, reason) == ("firing", "recovered")
    assert at < (83 + 12) * HOUR


@pytest.mark.parametrize("every", [5.0, 60.0, 3600.0])
@pytest.mark.parametrize("kind", ["daily cycle", "nightly clean-up", "office hours", "runaway"])
def test_a_rising_envelope_is_announced_in_good_time(kind, every):
    times, values = disks.filling(kind, 501, every, noises=[0.02])
    (at, _), *_ = timeline(run(values, every), "forecast")
    assert 6 < (times[np.argmax(values > 95)] - times[at]) / 3600 < 15


@pytest.mark.parametrize("every", [60.0, 3600.0])
@pytest.mark.parametrize("kind", disks.HEALTHY)
def test_what_never_reaches_the_limit_is_not_announced_once_it_has_been_seen(kind, every):
    _, values = disks.healthy(kind, 500, every)
    learning = {"weekly clean-up": 16, "weekdays": 7}.get(kind, 2) * 86400 / every
    assert not [at for at, _ in timeline(run(values, every), "forecast") if at > learning]


@pytest.mark.parametrize("period", [6, 24])
def test_a_new_leak_under_a_sawtooth_is_announced_once(period):
    hours = np.arange(240 * HOUR) / HOUR
    values = 50 + 20 * (hours % period) / period + 0.8 * np.maximum(hours - 168, 0)
    (at, _), (full, reason) = timeline(run(values + noise(len(hours), 0, 0, 0.3)), "forecast")
    assert reason == "superseded"
    assert 8 * HOUR < full - at < 14 * HOUR


def test_a_wrong_stamp_costs_no_history():
    times = START + 300.0 * np.arange(100 * HOUR)
    times[[70 * HOUR, 75 * HOUR]] = 4e9, 0
    outcome = engine(**SETTINGS).process(batch(ramp(), times=times))
    assert timeline(outcome, "forecast") == timeline(run(ramp()), "forecast")


@pytest.mark.parametrize("seed", range(4))
def test_batches_restarts_and_merges_change_nothing(seed):
    random = np.random.default_rng(seed)
    times, values = disks.filling(disks.FILLING[seed], seed, 600.0)
    names = ["other", "disk"] * len(times)
    times, values = np.repeat(times, 2), np.repeat(values, 2)
    settings = {"rules": [{"match": "disk", "min": 0, **SETTINGS}]}
    wanted = engine(**settings).process(batch(values, names, times=times)).alerts
    running, pages, alerts = engine(**settings), {}, []
    for part in np.split(np.arange(len(times)), np.sort(random.integers(2, len(times), 30))):
        alerts += running.process(
            batch(values[part], [names[at] for at in part], times=times[part])
        ).alerts
        pages |= take_pages(running)
        running = restore_engine(policy(**settings), pages).part(running.slots()[::-1])
    assert any(alert.kind == "forecast" for alert in wanted)
    assert [(a.id, a.time, a.summary) for a in alerts] == [
        (a.id, a.time, a.summary) for a in wanted
    ]


def test_a_reload_keeps_the_history_and_ends_a_forecast_that_is_no_longer_wanted():
    running = engine(**SETTINGS | {"max": 200})
    assert not running.process(batch(ramp()[: 80 * HOUR], every=300)).alerts
    running.adopt(policy(**SETTINGS))
    (warning,) = running.process(batch(ramp()[80 * HOUR : 82 * HOUR], every=300, first=960)).alerts
    (ended,) = running.adopt(policy(max=95))
    assert (ended.id, ended.reason) == (warning.id, "expired")
    assert not running.open_alerts()


def test_scoring_one_reading_leaves_no_trace():
    times, values = START + 300.0 * np.arange(100 * HOUR), ramp()
    detector = Detector("normal", **SETTINGS)
    for time, value in zip(times[:900].tolist(), values[:900].tolist(), strict=True):
        detector.score_one(0.0, time + 3000)
        detector.learn_one(value, time)
    warning, *_ = detector.process(values[900:], times[900:]).alerts
    assert warning.time == run(values).alerts[0].time


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"warn_before": "12h"}, r"rules\[0\].warn_before needs min or max"),
        ({"warn_before": "soon", "max": 1}, r"rules\[0\].warn_before: 'soon' is not a duration"),
        ({"warn_before": "never", "max": 1}, "warn_before must be between"),
    ],
)
def test_a_bad_setting_is_named(rule, message):
    with pytest.raises(ConfigError, match=message):
        policy(rules=[rule])
