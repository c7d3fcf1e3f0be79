"""What a window's statistics are, whatever the batches, the restarts and the rules."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.config import load_settings
from monitor.core.errors import ConfigError
from monitor.detect.journal import part_of
from monitor.stages.windows.records import GROUP, REFERENCE, WINDOW
from monitor.state.pages import restore_engine, take_pages
from tests.stages.windowing import decoded, readings, table
from tests.support.detection import START, engine, policy

EXACT = {
    "count": len,
    "sum": np.sum,
    "mean": np.mean,
    "min": np.min,
    "max": np.max,
    "p50": np.median,
    "p99.9": lambda own: np.quantile(own, 0.999),
    "above:0.5": lambda own: np.mean(own > 0.5),
}


def test_statistics_are_timed_at_the_end_of_their_window():
    values = np.random.default_rng(0).normal(size=1000)
    monitor = engine(window="80s", stats=list(EXACT))
    found = table(monitor.process(readings(np.arange(1000), values)))
    for name, exact in EXACT.items():
        wanted = [(end, exact(values[end - 80 : end])) for end in range(80, 960, 80)]
        np.testing.assert_allclose(found[f"s.{name}"], wanted)


@pytest.mark.parametrize("size", [300, 50_000])
@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("shape", ["lognormal", "sorted", "ties"])
def test_percentiles_of_large_windows_are_close_in_rank(size, offset, shape):
    values = np.random.default_rng(1).lognormal(size=2 * size)
    values = offset + {"sorted": np.sort, "ties": np.floor}.get(shape, np.array)(values)
    found = table(engine(window="60s").process(readings(np.arange(2 * size) * 60 / size, values)))
    for name, share, error in (("p50", 0.5, 0.015), ("p95", 0.95, 0.007), ("p99", 0.99, 0.003)):
        low, high = np.quantile(values[:size], [share - error, share + error])
        assert low <= found[f"s.{name}"][0][1] <= high


def test_a_window_takes_about_4_kb_a_series():
    assert GROUP.itemsize + 2 * WINDOW.itemsize + REFERENCE.itemsize < 4200


def test_missing_values_are_counted_and_are_never_zero():
    values = np.where(np.arange(300) % 2, np.nan, 7.0)
    values[60:120] = np.nan
    found = table(
        engine(window="60s", stats=["count", "mean", "sum"]).process(readings(range(300), values))
    )
    assert [value for _, value in found["s.count"]] == [60] * 4
    assert found["s.mean"] == [(60, 7), (180, 7), (240, 7)]
    assert found["s.sum"] == [(60, 210), (180, 210), (240, 210)]


@pytest.mark.parametrize("lines", [200, 30_000], ids=["few", "many"])
@pytest.mark.parametrize(
    ("name", "head", "line", "series"),
    [
        ("a.jsonl", "", '{{"time": {}, "message": "signed in"}}', "records.count"),
        ("a.jsonl", "", '{{"time": {}, "service": "api", "message": "hi"}}', "api.count"),
        ("a.csv", "time,message\n", "{},signed in", "records.count"),
    ],
)
def test_records_with_no_number_are_counted(lines, name, head, line, series):
    monitor = engine(window="60s")
    text = head + "".join(line.format(int(START) + at) + "\n" for at in range(lines))
    outcome = monitor.process(decoded(monitor, text, name))
    assert not outcome.rejects
    assert {value for _, value in table(outcome)[series]} == {60}


def pods(minutes, **fields):
    """Each service always has two pods, which are replaced every five minutes."""
    return "".join(
        json.dumps(
            {
                "time": START + at,
                "service": service,
                "pod": f"{service}-{at // 300}-{at % 2}",
                "score": 0.5,
            }
            | fields
        )
        + "\n"
        for at in range(60 * minutes)
        for service in ("api", "web")
    )


@pytest.mark.parametrize(
    ("settings", "fields", "wanted"),
    [
        (
            {"rules": [{"by": ["service"]}]},
            {},
            {"{service=api}.score.count": 60, "{service=web}.score.count": 60},
        ),
        ({"rules": [{"by": []}]}, {}, {"score.count": 120}),
        ({"rules": [{"by": []}], "series": ["pod"]}, {}, {"score.count": 120}),
        (
            {"rules": [{"by": []}], "series": ["metric", "pod"]},
            {"metric": "risk"},
            {"risk.score.count": 120},
        ),
        (
            {
                "rules": [{"match": f"{each}-*", "by": []} for each in ("api", "web")],
                "series": ["pod"],
            },
            {},
            {"api-*.score.count": 60, "web-*.score.count": 60},
        ),
    ],
)
def test_by_merges_series_over_the_other_labels(settings, fields, wanted):
    monitor = engine(
        **{"window": "60s", "stats": ["count"], "series": ["service", "pod"]} | settings
    )
    found = table(monitor.process(decoded(monitor, pods(20, **fields))))
    assert {name: {value for _, value in own} for name, own in found.items()} == {
        name: {count} for name, count in wanted.items()
    }


def test_a_rule_windows_its_own_series_and_the_others_pass():
    monitor = engine(rules=[{"match": "a", "window": "10s", "stats": ["max"]}])
    outcome = monitor.process(readings(np.repeat(range(40), 2), range(80), ["a", "b"] * 40))
    found = table(outcome)
    assert found["a.max"] == [(10, 18), (20, 38), (30, 58)]
    assert [value for _, value in found["b"]] == list(range(1, 80, 2))


def test_limits_on_readings_hold_for_the_statistics_in_their_units():
    rules = [
        {"match": "s.count", "min": 30},
        {
            "match": "s",
            "window": "60s",
            "max": 5,
            "stats": ["count", "p95"],
            "labels": {"team": "risk"},
        },
    ]
    times = [*range(300), *range(300, 600, 3)]
    outcome = engine(rules=rules).process(readings(times, [1] * 120 + [9] * 280))
    assert [(each.series, each.kind, each.labels) for each in outcome.alerts] == [
        ("s.p95", "limit", {"team": "risk"}),
        ("s.count", "limit", {"team": "risk"}),
    ]


def disorderly(seed, count=3000):
    """Series that pause and stop, with late readings, wild times and missing values."""
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.exponential(0.5, count) + 200 * (rng.random(count) < 0.002))
    times += rng.choice([0, -3, -40, 25, 1e7], count, p=[0.8, 0.17, 0.01, 0.01, 0.01])
    names = rng.choice(["a", "b", "c", "plain"], count, p=[0.6, 0.25, 0.05, 0.1])
    names[(names == "b") & (np.arange(count) % 1500 > 700)] = "a"
    values = np.where(rng.random(count) < 0.02, np.nan, rng.normal(size=count))
    values[2200:2500] += 8
    return readings(times, values, names.tolist())


RULES = {"rules": [{"match": "?", "window": "10s"}], "expire_after": "5m"}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.lists(st.integers(0, 3000), max_size=12), st.booleans())
def test_batches_and_restarts_change_nothing(seed, cuts, restarts):
    whole, cuts = disorderly(seed), [0, *sorted(cuts), 3000]
    wanted, monitor, pages, outcomes = engine(**RULES).process(whole), engine(**RULES), {}, []
    for start, stop in pairwise(cuts):
        outcomes.append(monitor.process(part_of(whole, start, stop)))
        if restarts:
            pages |= dict(take_pages(monitor))
            monitor = restore_engine(policy(**RULES), pages)
            monitor.adopt(monitor.policy)
    np.testing.assert_equal(table(*outcomes), table(wanted))
    sent = sorted((each.id, each.status) for outcome in outcomes for each in outcome.alerts)
    assert sent == sorted((each.id, each.status) for each in wanted.alerts)
    assert [each for outcome in outcomes for each in outcome.rejects] == wanted.rejects


@pytest.mark.parametrize("seed", range(10))
def test_every_reading_is_counted_or_rejected(seed):
    whole, monitor = disorderly(seed), engine(window="10s", stats=["count"])
    last = readings(
        np.repeat(whole.time[whole.time < START + 1e6].max() - START + 100 + np.arange(40), 4),
        names=["a", "b", "c", "plain"] * 40,
    )
    outcomes = monitor.process(whole), monitor.process(last), monitor.idle(100)
    counted = sum(sum(dict(own).values()) for own in table(*outcomes).values())
    assert counted + sum(len(each.rejects) for each in outcomes) == len(whole) + len(last)


def test_a_reload_that_changes_the_width_pages_nobody():
    monitor = engine(window="10s")
    values = np.random.default_rng(0).normal(size=12_000)
    before = monitor.process(readings(np.arange(4000) / 4, values[:4000]))
    monitor.adopt(policy(window="20s"))
    after = monitor.process(readings(np.arange(4000, 12_000) / 4, values[4000:]))
    assert {value for _, value in table(after)["s.count"]} == {80}
    assert before.alerts + after.alerts == []


def test_a_series_that_is_no_longer_windowed_is_not_taken_for_stopped():
    monitor = engine(window="10s")
    monitor.process(readings(np.repeat(range(1000), 2), names=["a", "b"] * 1000))
    monitor.adopt(policy(rules=[{"match": "a", "window": "10s"}]))
    after = monitor.process(readings(np.repeat(range(1000, 2000), 2), names=["a", "b"] * 1000))
    assert "b.count" not in table(after)
    assert after.alerts == []


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"window": "soon"}, "window: 'soon' is not a duration"),
        ({"window": "0s"}, "window must be at least"),
        ({"window": "1m", "stats": ["median"]}, "stats: 'median' is not"),
        ({"window": "1m", "stats": ["p999"]}, "stats: 'p999' is not"),
        ({"window": "1m", "stats": ["above:high"]}, "stats: 'above:high' is not"),
        ({"window": "1m", "stats": []}, "stats must name"),
        ({"window": "1m", "window_wait": "2m"}, "window_wait cannot be longer"),
        ({"rules": [{"by": ["service"]}]}, "by needs a window"),
    ],
)
def test_a_bad_setting_is_named(given, message):
    with pytest.raises(ConfigError, match=message):
        load_settings(given, environ={})
