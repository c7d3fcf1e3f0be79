import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.core.batch import Batch
from tests.support.detection import START, batch, engine, fired, noise, run, timeline


def feed(**seconds):
    """Interleave series by time."""
    order = sorted((second, name) for name in seconds for second in seconds[name])
    times = START + np.array([second for second, _ in order], float)
    return Batch.of([name for _, name in order], times, noise(len(order)))


def silences(alerts):
    return [(alert.series, alert.status) for alert in alerts if alert.kind == "silent"]


STEADY = np.arange(0, 20_000, 10)


def test_a_regular_series_that_stops_is_silent_until_it_returns():
    gappy = STEADY[(STEADY < 6000) | (STEADY > 9000)]
    firing, resolved = engine().process(feed(a=STEADY, b=gappy)).alerts
    assert silences([firing, resolved]) == [("b", "firing"), ("b", "resolved")]
    assert firing.summary == "b reported every 10 s, and has been silent since 01:39 UTC"
    assert (resolved.id, resolved.duration) == (firing.id, 3020)


def test_each_outage_alerts():
    gappy = STEADY[STEADY % 5000 < 3000]
    alerts = engine().process(feed(a=STEADY, b=gappy)).alerts
    assert silences(alerts).count(("b", "firing")) == 4


def test_a_series_that_sends_only_missing_values_is_silent():
    readings = feed(a=STEADY, b=STEADY)
    readings.value[2001::2] = np.nan
    assert silences(engine().process(readings).alerts) == [("b", "firing")]


@given(seed=st.integers(0, 1000))
def test_an_irregular_series_is_never_silent(seed):
    arrivals = np.cumsum(np.random.default_rng(seed).exponential(30, 200))
    assert silences(engine().process(feed(a=STEADY, b=arrivals)).alerts) == []


def test_a_gap_in_the_whole_feed_silences_nothing_afterwards():
    gappy = STEADY[(STEADY < 6000) | (STEADY > 15_000)]
    assert engine().process(feed(a=gappy, b=gappy, c=gappy)).alerts == []


def test_a_file_sorted_by_series_silences_nothing():
    watcher = engine()
    assert [watcher.process(feed(**{name: STEADY})).alerts for name in "abc"] == [[], [], []]
    assert watcher.sweep(0.0) == []


def test_a_file_that_is_read_later_is_not_silent():
    watcher, alerts = engine(), []
    for start in range(0, 2000, 500):
        for name in "ab":
            part = feed(**{name: STEADY[start : start + 500]})
            part.locate = lambda record, name=name: {"file": name, "line": record}
            alerts += watcher.process(part).alerts
    assert alerts == []


def test_a_far_future_timestamp_silences_nothing():
    readings = feed(a=STEADY, b=STEADY, c=STEADY)
    readings.time[3000:3003] += 1e9
    assert engine().process(readings).alerts == []


def test_a_feed_that_stops_is_found_by_the_wall_clock():
    watcher = engine(rules=[{"match": "b", "silent": False}])
    watcher.process(feed(a=STEADY, b=STEADY))
    assert watcher.sweep(90.0) == []
    assert silences(watcher.sweep(110.0)) == [("a", "firing")]
    assert watcher.must_checkpoint
    assert watcher.sweep(200.0) == []


@pytest.mark.parametrize("back", ["ab", "yz"], ids=["the same", "others"])
def test_series_that_are_gone_do_not_stop_the_clock_after_an_outage(back):
    watcher, (steady, dying) = engine(), back
    watcher.process(feed(**dict.fromkeys("abcdefgh", STEADY[:100])))
    assert len(watcher.sweep(3600.0)) == 8
    alerts = watcher.process(feed(**{steady: STEADY[500:620], dying: STEADY[500:600]})).alerts
    assert [name for name, status in silences(alerts) if status == "firing"] == [dying]


def test_silence_is_expected_during_maintenance():
    gappy = STEADY[(STEADY < 3600) | (STEADY > 7200)]
    watcher = engine(maintenance={"start": "01:00", "end": "02:00"})
    assert watcher.process(feed(a=STEADY, b=gappy)).alerts == []


def test_a_varying_series_that_freezes_is_stuck_each_time():
    values = noise(1500)
    values[400:600], values[1000:1100] = 50.5, 49.5
    outcome = run(values)
    expected = [(430, "firing"), (600, "recovered"), (1030, "firing"), (1100, "recovered")]
    assert timeline(outcome, "stuck") == expected
    assert outcome.alerts[0].summary == "pump is stuck at 50.5 since 06:40 UTC"
    assert run(values, stuck=False).alerts == []


@pytest.mark.parametrize(
    "values",
    [
        np.full(20_000, 3.0),
        np.random.default_rng(0).poisson(0.05, 20_000),
        np.random.default_rng(0).poisson(0.5, 20_000),
        np.round(noise(20_000, std=0.4)),
        np.round(10 * np.sin(np.arange(20_000) / 100)),
    ],
    ids=["constant", "sparse", "counts", "quantised", "smooth and quantised"],
)
def test_series_that_repeat_by_nature_are_never_stuck(values):
    assert fired(run(values), "stuck") == []


def test_a_nightly_rest_is_reported_once_at_most():
    values = np.maximum(np.sin(np.arange(14_400) * 2 * np.pi / 1440), 0) * noise(14_400)
    assert len(fired(run(values, threshold=1e9), "stuck")) <= 1


def test_a_freeze_inside_an_incident_pages_once():
    values = noise(800)
    values[400:] = 0
    assert [alert.kind for alert in engine().process(batch(values, every=1)).alerts] == ["anomaly"]


STRAYS = {
    "boots in 2000": lambda now: [-8e8 if now == 3000 else now],
    "sends a backlog": lambda now: np.arange(now - 86400, now, 10) if now == 3000 else [now],
    "runs ahead in batches": lambda now: (
        np.arange(now + 3300, now + 3600, 10) if now % 300 == 0 else []
    ),
}


@pytest.mark.parametrize("dies", [True, False])
@pytest.mark.parametrize("stray", STRAYS)
def test_one_devices_clock_neither_hides_nor_invents_a_silence(stray, dies):
    readings = []
    for now in range(0, 6000, 10):
        readings += [(name, now) for name in "abc" if not (dies and name == "c" and now > 3900)]
        readings += [("stray", time) for time in STRAYS[stray](now)]
    names, times = zip(*readings, strict=True)
    alerts = (
        engine()
        .process(Batch.of(list(names), START + np.array(times, float), noise(len(names))))
        .alerts
    )
    assert [each for each in silences(alerts) if each[0] != "stray"] == [("c", "firing")] * dies


def test_a_series_that_ends_with_a_file_is_silent_in_the_next():
    watcher, alerts = engine(), []
    for file, part in enumerate([feed(a=STEADY[:500], b=STEADY[:500]), feed(a=STEADY[500:])]):
        part.locate = lambda record, file=file: {"file": f"day{file}", "line": record}
        alerts += watcher.process(part).alerts
    assert silences(alerts) == [("b", "firing")]
