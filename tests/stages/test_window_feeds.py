"""Windows over records as services write them, and over values that keep growing."""

import json

import numpy as np
import pytest

from monitor.core.alert import event_time
from monitor.state.pages import restore_engine, take_pages
from tests.stages.windowing import decoded, readings, table
from tests.support.detection import START, engine, policy


def windowed(record, **settings):
    """The names that are windowed, of requests whose pods take turns and are replaced."""
    monitor = engine(stats=["count"], **settings)
    lines = (
        json.dumps({"time": START + at, "pod": f"api-{at // 300}x{at % 3}", **record(at)})
        for at in range(900)
    )
    found = table(monitor.process(decoded(monitor, "\n".join(lines))))
    return {name.removesuffix(".count") for name in found}


def request(at):
    return {"request_id": f"r{at}", "model": "fraud", "version": 3, "latency": at % 7 / 10}


def test_requests_are_judged_across_their_pods():
    assert windowed(request, window="1m") == {"latency"}
    assert windowed(lambda at: {"score": at % 7 / 10}, window="1m") == {"score"}


def test_pods_stay_apart_for_gauges_and_by_choice():
    assert len(windowed(lambda at: {"load": at % 7 / 10}, window="1m")) == 9
    assert len(windowed(request, window="1m", merge_pods=False)) == 9
    assert len(windowed(request, window="1m", series=["pod"])) == 9


@pytest.mark.parametrize("settings", [{}, {"series": ["pod"]}])
def test_by_keeps_a_field_that_would_name_no_series(settings):
    rules = [{"window": "1m", "by": ["model", "version"]}]
    assert windowed(request, rules=rules, **settings) == {"{model=fraud,version=3}.latency"}


def growing(kind):
    random, size = np.random.default_rng(1), 40_000
    if kind == "disk":
        return np.arange(size) * 0.0002 + random.normal(30, 0.3, size)
    total = np.cumsum(random.poisson(100 if kind == "busy" else 0.02, size))
    for reset in (9010, 30_020):
        total[reset:] -= total[reset]
    return total


@pytest.mark.parametrize("kind", ["busy", "rare", "disk"])
def test_values_that_keep_growing_have_no_drift(kind):
    values, monitor = growing(kind), engine(window="5m")
    outcome = monitor.process(readings(10 * np.arange(len(values)), values, "x"))
    assert max(time for time, _ in table(outcome)["x.drift"]) < 86400
    assert not [each for each in outcome.alerts if each.series.endswith("drift")]
    assert not any(fit.reference for fit in monitor.export().series.values())


@pytest.mark.parametrize(
    ("name", "settings"),
    [("x_total", {}), ("x_count", {}), ("x", {"rules": [{"match": "x*", "counter": True}]})],
)
def test_a_counter_is_windowed_by_its_rate_across_resets(name, settings):
    values, monitor = growing("busy"), engine(window="5m", **settings)
    outcome = monitor.process(readings(10 * np.arange(len(values)), values, name))
    found = {key: [value for _, value in own] for key, own in table(outcome).items()}
    assert found[f"{name}.mean"] == pytest.approx([10] * 1333, abs=0.8)
    assert (set(found[f"{name}.count"]), outcome.alerts) == ({30}, [])


def test_a_counter_that_becomes_bursty_at_the_same_mean_pages():
    rises = np.random.default_rng(5).poisson(100, 20_000)
    rises[15_000:] *= 2 * (np.arange(5000) % 2)
    batch = readings(10 * np.arange(20_000), np.cumsum(rises), "x_total")
    (alert,) = engine(window="5m").process(batch).alerts
    assert event_time(alert) - START == 150_300


def test_a_sparse_counters_median_is_not_stuck_at_night():
    times = np.arange(0, 2 * 86_400, 15)
    rises = np.random.default_rng(0).poisson(0.5 + 0.3 * np.sin(2 * np.pi * times / 86_400))
    batch = readings(times, 100 + np.cumsum(rises), "x_total")
    assert engine(detector="auto", window="5m").process(batch).alerts == []


def test_readings_that_freeze_are_stuck_by_their_mean():
    values = np.random.default_rng(0).normal(5, 1, 600)
    values[400:] = 5.1
    monitor = engine(detector="auto", window="5m", stats=["p50", "mean"])
    alerts = monitor.process(readings(300 * np.arange(600), values)).alerts
    assert [(each.series, each.kind) for each in alerts] == [("s.mean", "stuck")]


def test_a_gauge_with_a_counters_name_is_windowed_by_its_value():
    batch = readings(range(3000), np.random.default_rng(6).normal(50, 1, 3000), "order_total")
    means = [value for _, value in table(engine(window="1m").process(batch))["order_total.mean"]]
    assert means == pytest.approx([50] * 49, abs=0.5)


def test_a_counter_that_is_known_late_starts_its_statistics_again_without_paging():
    values = 5000 + np.cumsum(np.random.default_rng(7).poisson(50, 9000) * (np.arange(9000) > 3000))
    monitor = engine(window="5m")
    outcome = monitor.process(readings(10 * np.arange(9000), values, "x_total"))
    assert monitor.export().series["x_total.mean"].mean == pytest.approx(5, abs=0.2)
    assert outcome.alerts == []


def test_a_fitted_counter_has_rates_from_its_first_window():
    values, fitting = growing("busy"), engine(window="1m")
    fitting.process(readings(10 * np.arange(3000), values[:3000], "x_total"))
    monitor = engine(fitting.export(), window="1m")
    outcome = monitor.process(readings(10 * np.arange(100), values[3000:3100], "x_total"))
    assert (table(outcome)["x_total.mean"][0][1], outcome.alerts) == (pytest.approx(10, abs=2), [])


@pytest.mark.parametrize("lines_at_once", [10_000, 777])
def test_merged_counters_each_have_their_own_rate_across_restarts(lines_at_once):
    lines = [
        f'hits_total{{pod="api-{at // 600}x{pod}"}} {(pod + 1) * (at % 600)} {int(START) + at}000\n'
        for at in range(0, 7200, 5)
        for pod in range(3)
    ]
    settings, pages, outcomes = {"rules": [{"window": "2m", "by": []}]}, {}, []
    monitor = engine(**settings)
    for at in range(0, len(lines), lines_at_once):
        text = "".join(lines[at : at + lines_at_once])
        outcomes.append(monitor.process(decoded(monitor, text, "feed.prom")))
        pages |= dict(take_pages(monitor))
        (monitor := restore_engine(policy(**settings), pages)).adopt(monitor.policy)
    assert [value for _, value in table(*outcomes)["hits_total.mean"]][1:] == [2] * 58


def test_a_lasting_step_is_not_growth():
    values = np.random.default_rng(2).normal(size=12_000) + 2 * (np.arange(12_000) > 4000)
    outcome = engine(window="5m").process(readings(10 * np.arange(12_000), values))
    assert table(outcome)["s.drift"][-1][0] > 119_000


@pytest.mark.parametrize("lines_at_once", [10_000, 37])
def test_a_gap_in_traffic_pages_once_for_all_the_fields_of_a_record(lines_at_once):
    random, monitor = np.random.default_rng(3), engine(window="1m", stats=["count"])
    times = np.cumsum(random.exponential(1, 6000)) + 900 * (np.arange(6000) > 5000)
    lines = [json.dumps({"time": START + time, "amount": 5.5, "score": 0.1}) for time in times]
    parts = (lines[at : at + lines_at_once] for at in range(0, len(lines), lines_at_once))
    outcomes = [monitor.process(decoded(monitor, "\n".join(part))) for part in parts]
    alerts = [(each.series, each.status) for outcome in outcomes for each in outcome.alerts]
    assert alerts == [("score.count", "firing"), ("score.count", "resolved")]


def test_a_windowed_pod_that_is_replaced_is_no_news_but_a_service_that_stops_is():
    random, hours = np.random.default_rng(4), 4
    lines = [
        f'cpu{{pod="api-7d9f{time // (3600 * hours)}-x2k4{pod}"}} {random.normal(5, 1)} {time}000'
        for time in range(int(START), int(START) + 3600 * hours * 6, 30)
        for pod in range(4)
    ]
    end = int(lines[-1].split()[-1]) // 1000
    lines += [f"other {random.normal()} {time}000" for time in range(end, end + 7200, 30)]
    monitor = engine(window="5m")
    alerts = monitor.process(decoded(monitor, "\n".join(lines) + "\n", "feed.prom")).alerts
    fired = [(each.kind, event_time(each) > end) for each in alerts if each.status == "firing"]
    assert set(fired) == {("silent", True)}
