"""`when`, `settle` and `ignore`."""

import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from monitor import Detector
from monitor.core.alert import event_time
from monitor.core.batch import Batch, Identity
from monitor.core.errors import ConfigError
from monitor.pipeline.tally import Tally
from monitor.stages.conditions.stage import Conditions
from monitor.state.backend import Status
from monitor.state.pages import restore_engine, take_pages
from tests.support.command import monitor
from tests.support.detection import START, engine, policy
from tests.support.pumps import FAULT, pump, readings, text

IGNORED = {"match": "*running*", "ignore": True}
RULES = [IGNORED, {"when": {"running": 1}, "settle": "3m"}]
FIRST, LAST = ("running", "flow", "pressure"), ("flow", "pressure", "running")
PUMPS = {"pump-7": pump(3), "pump-8": pump(2, fault=range(0))}


def as_batch(rows, wide=False):
    times, devices, channels, values = zip(*rows, strict=True)
    names = [f"{device}.{channel}" for device, channel in zip(devices, channels, strict=True)]
    batch = Batch.of(names, np.array(times, float), np.array(values, float))
    if wide:
        batch.record = np.cumsum(
            [at and rows[at][:2] != rows[at - 1][:2] for at in range(len(rows))]
        )
    return replace(batch, identify=lambda at: Identity({}, devices[at], channels[at]))


def told(alerts):
    return [
        (each.series, each.kind, each.reason or "firing", (event_time(each) - START) // 60)
        for each in alerts
    ]


def run(pumps, order=LAST, wide=True, rules=RULES, how=None, **settings):
    rows = list(readings(pumps, order, **how or {}))
    return told(engine(rules=rules, **settings).process(as_batch(rows, wide)).alerts)


def config(tmp_path, rules=RULES, **settings):
    path = tmp_path / "monitor.yaml"
    path.write_text(json.dumps({"detector": "normal", "rules": rules, **settings}))
    return path


def data(tmp_path, layout="wide.csv", order=LAST, words=("0", "1"), **how):
    path = tmp_path / layout
    path.write_text(text(layout, readings(PUMPS, order, **how), words))
    return path


@pytest.mark.parametrize(
    ("layout", "order", "words", "wanted", "how"),
    [
        ("wide.csv", LAST, ("0", "1"), 1, {}),
        ("wide.csv", FIRST, ("Off", "On"), True, {}),
        ("wide.csv", LAST, ("STOP", "RUN"), "run", {}),
        ("wide.csv", FIRST, ("STOP", "RUN"), "!=STOP", {}),
        ("wide.jsonl", LAST, (False, True), "on", {}),
        ("wide.jsonl", LAST, ("idle", "pumping"), ["pumping", "flushing"], {"on_change": True}),
        ("long.csv", FIRST, ("0", "1450"), ">100", {"on_change": True, "quiet": True}),
        ("long.csv", LAST, ("false", "true"), 1, {}),
        ("long.csv", LAST, ("STOP", "RUN"), "RUN", {"on_change": True}),
        ("long.jsonl", LAST, ("STOP", "RUN"), "RUN", {}),
        ("fields.jsonl", LAST, (0, 1), 1, {"on_change": True}),
        ("fields.jsonl", FIRST, ("STOP", "RUN"), "RUN", {"quiet": True}),
        ("tags.csv", LAST, ("0", "1"), 1, {"quiet": True}),
        ("points.lp", LAST, ("STOP", "RUN"), "RUN", {}),
        ("scrape.prom", LAST, ("0", "1"), 1, {}),
    ],
)
def test_only_a_pump_that_should_run_alerts(tmp_path, layout, order, words, wanted, how):
    rules = [IGNORED, {"when": {"running": wanted}, "settle": "3m"}]
    path = data(tmp_path, layout, order, words, **how)
    result = monitor("run", path, "-c", config(tmp_path, rules))
    fired, ended = map(json.loads, result.out.splitlines())
    assert "pump-7" in fired["series"]
    assert "flow" in fired["series"]
    assert (fired["value"], ended["reason"]) == (0, "recovered")
    assert 180 * 60 <= ended["duration"] <= 196 * 60
    assert "0 rejected" in result.err
    assert "when:" not in result.err


@pytest.mark.parametrize("wide", [True, False])
@pytest.mark.parametrize("detector", ["auto", "hotelling"])
def test_other_detectors_keep_firing_while_there_is_no_flow(detector, wide):
    (*_, fired), (*_, reason, ended) = run(PUMPS, wide=wide, detector=detector)
    assert (fired, reason) == (FAULT.start, "recovered")
    assert FAULT.stop <= ended <= FAULT.stop + 16


@pytest.mark.parametrize("quiet", [False, True])
@pytest.mark.parametrize("detector", ["normal", "hotelling"])
def test_a_stop_ends_incidents_and_a_fault_that_remains_fires_again(detector, quiet):
    own = pump(3)
    own["running"][5060:5100] = 0
    rules = [{"match": "*.flow", "min": 10}, *RULES]
    alerts = run({"p": own}, rules=rules, how={"quiet": quiet}, detector=detector)
    for kind in ("anomaly", "limit"):
        assert [each[2:] for each in alerts if each[1] == kind][:3] == [
            ("firing", 5000),
            ("paused", 5060),
            ("firing", 5103),
        ]
    assert [each[2] for each in alerts[-2:]] == ["recovered"] * 2


def test_a_fault_that_is_repaired_during_a_stop_stays_ended():
    own = pump(3)
    own["running"][5100:5180] = 0
    assert [each[2:] for each in run({"p": own})] == [("firing", 5000), ("paused", 5100)]


def test_a_sensor_is_silent_only_if_it_stays_away_after_a_start():
    own = pump(2, fault=range(0))
    own["running"][3800:4000], own["running"][4000:4100], own["running"][4100:] = 0, 1, 0
    own["pressure"][4000:4100] = np.random.default_rng(0).normal(4, 0.05, 100)
    rows = readings({"p": own}, FIRST, on_change=True, quiet=True)
    rows = [row for row in rows if row[2] != "flow" or row[0] < START + 60 * 3900]
    running = engine(rules=RULES)
    assert [each[:3] for each in told(running.process(as_batch(rows)).alerts)] == [
        ("p.flow", "silent", "firing"),
        ("p.flow", "silent", "paused"),
    ]
    assert running.sweep(86400.0) == []


def test_a_stopped_pump_still_shows_that_another_is_silent():
    pumps = {"a": pump(2, 600, range(0)), "b": pump(2, 600, range(0))}
    pumps["a"]["running"][300:], pumps["b"]["running"][:] = 0, 1
    rows = [r for r in readings(pumps, FIRST[:2]) if r[1] == "a" or r[0] < START + 60 * 400]
    alerts = engine(rules=RULES).process(as_batch(rows)).alerts
    assert [each.series for each in alerts if each.kind == "silent"] == ["b.flow"]


def test_a_window_gets_nothing_of_a_stopped_pump():
    own = pump(2, fault=range(0))
    for how in ({}, {"quiet": True, "on_change": True}):
        rows = list(readings({"p": own}, LAST, **how))
        windowed = engine(rules=RULES, window="10m", stats=["count", "min"])
        outcome = windowed.process(as_batch(rows))
        names, values = np.array(windowed.names[outcome.rows["slot"]]), outcome.rows["value"]
        assert np.nanmin(values[names == "p.flow.count"]) == 10
        assert np.nanmin(values[names == "p.flow.min"]) > 45
        assert not outcome.alerts


def test_calibration_leaves_out_the_stops(tmp_path):
    lines = text("wide.csv", readings({"p": pump(3)}, LAST)).splitlines()
    labels = ["label", *(int(at in FAULT) for at in range(6000))]
    path = tmp_path / "labelled.csv"
    path.write_text("".join(f"{a},{b}\n" for a, b in zip(lines, labels, strict=True)))
    report = json.loads(monitor("calibrate", path, "-c", config(tmp_path), "--json", "--force").out)
    assert (report["tp"], report["fp"]) == (len(FAULT), 0)
    assert report["rows"]["unscored"] > 2 * np.count_nonzero(pump(3)["running"] == 0)


def test_a_sensor_that_is_gone_expires_while_its_pump_goes_on():
    rows = readings({"p": pump(2, fault=range(0))}, FIRST)
    rows = [row for row in rows if row[2] != "flow" or row[0] < START + 60 * 500]
    running = engine(rules=RULES, expire_after="1d")
    running.process(as_batch(rows))
    running.expire(0.0)
    assert [name for name in running.names if name] == ["p.pressure"]


def test_a_word_is_a_value_of_a_state_alone(tmp_path):
    path = data(tmp_path, "long.csv", words=("STOP", "RUN"))
    path.write_text(path.read_text() + f"{START + 360000:.0f},pump-7,flow,RUN\n")
    result = monitor("run", path, "-c", config(tmp_path, [{"when": {"running": "RUN"}}]))
    assert "1 rejected (value 1)" in result.err


def test_a_counter_has_no_rate_across_a_stop():
    own = pump(2, fault=range(0))
    own["flow"] = np.cumsum(own["flow"])
    assert run({"p": own}, rules=[{"match": "*.flow", "counter": True}, *RULES]) == []


@pytest.mark.parametrize("seed", range(8))
def test_batches_restarts_and_merges_change_nothing(seed):
    random = np.random.default_rng(seed)
    pumps = {f"p{at}": pump([seed, at], 900, range(600 + 20 * at, 700)) for at in range(3)}
    pumps["p0"]["running"][650:660] = 0
    order = random.permutation(FIRST).tolist() if seed % 2 else LAST
    rows = list(readings(pumps, order, on_change=seed % 4 < 2, quiet=seed % 3 == 0))
    rows = [(t + (at % 97 == 0) * random.integers(-90, 90), *r) for at, (t, *r) in enumerate(rows)]
    whole = engine(rules=RULES).process(as_batch(rows))
    running, pages, alerts, scores = engine(rules=RULES), {}, [], []
    cuts = [0, *sorted({*range(1, 12), *random.integers(1, len(rows), 60).tolist()}), len(rows)]
    for start, stop in pairwise(cuts):
        outcome = running.process(as_batch(rows[start:stop]))
        alerts += outcome.alerts
        scores += outcome.rows["score"].tolist()
        pages |= take_pages(running)
        if random.random() < 0.5:
            running = restore_engine(policy(rules=RULES), pages)
        elif random.random() < 0.3:
            running = running.part(running.slots())
    assert len(alerts) >= 6
    np.testing.assert_array_equal(scores, whole.rows["score"])
    assert told(each for each in alerts if each.kind != "silent") == told(
        each for each in whole.alerts if each.kind != "silent"
    )


def test_a_replay_keeps_to_the_stored_conditions_until_new_ones_are_adopted():
    rows = list(readings({"p": pump(2, 600, range(0))}, FIRST))
    running = engine(rules=RULES)
    running.process(as_batch(rows[:900]))
    newer = policy(rules=[{"when": {"running": 7}}])
    restored = restore_engine(newer, dict(take_pages(running)))
    wanted = running.process(as_batch(rows[900:])).rows["score"]
    np.testing.assert_array_equal(restored.process(as_batch(rows[900:])).rows["score"], wanted)
    restored.adopt(newer)
    assert np.isnan(restored.process(as_batch(rows)).rows["value"]).all()


@pytest.mark.parametrize("detector", ["normal", "hotelling"])
def test_a_reload_drops_what_is_ignored_and_ends_its_incidents(detector):
    rows = list(readings(PUMPS, FIRST))
    running = engine(rules=RULES, detector=detector)
    (fired,) = running.process(as_batch(rows[: 6 * 5050], wide=True)).alerts
    newer = policy(rules=[{"match": "pump-7.*", "ignore": True}, *RULES], detector=detector)
    assert [(each.id, each.reason) for each in running.adopt(newer)] == [(fired.id, "expired")]
    assert not running.process(as_batch(rows[6 * 5050 :], wide=True)).alerts
    assert {name[:6] for name in running.names if name} == {"pump-8"}


def test_a_channel_that_never_comes_is_told_of_in_the_log_and_by_check(tmp_path):
    settings = config(tmp_path, [{"match": "*.flow", "when": {"runing": 1}}])
    for command in ("run", "score", "check"):
        result = monitor(command, data(tmp_path), "-c", settings)
        said = " ".join((result.err + result.out).split())
        assert said.count("no value of 'runing' has come for 'pump-7.flow' and 1 other") == 1


def test_health_shows_a_missing_channel_until_it_comes():
    running, tally = engine(rules=RULES), Tally(warn=lambda text: None)
    for rows, count in (
        ([(START + at, "p", "flow", 1) for at in range(5)], 1),
        ([(START + 9, "p", "running", 1)], 0),
    ):
        tally.scored(running, running.process(as_batch(rows)), 0.0)
        tally.turned(None, status := Status(), True)
        assert len(status.problems) == count


def test_an_input_sorted_by_channel_is_told_of():
    rows = sorted(readings({"p": pump(2, 100, range(0))}, LAST), key=lambda row: row[2])
    (running := engine(rules=RULES)).process(as_batch(rows))
    assert "must be in order of time" in running.problems()[0]


def test_score_has_a_row_for_each_reading_that_is_not_ignored(tmp_path):
    path = data(tmp_path, "long.csv", on_change=True)
    rows = monitor("score", path, "-c", config(tmp_path)).out.splitlines()[1:]
    assert len(rows) == 2 * 2 * 6000
    assert sum(row.endswith(",1") for row in rows) == 1


def test_a_fit_is_of_the_running_pump(tmp_path):
    model = tmp_path / "model.json"
    monitor("fit", data(tmp_path), "-c", config(tmp_path), "--out", model)
    series = json.loads(model.read_text())["series"]
    assert sorted(series) == [f"pump-{n}.{name}" for n in (7, 8) for name in ("flow", "pressure")]
    assert series["pump-8.flow"]["mean"] == pytest.approx(50, abs=0.1)
    assert series["pump-8.flow"]["std"] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("detector", "shape"), [("normal", (6000, 3)), ("hotelling", (6000,))])
def test_the_python_detector_gives_a_result_for_each_row_and_column(detector, shape):
    times = START + 60.0 * np.arange(6000)
    results = Detector(detector, rules=RULES).process(PUMPS["pump-7"], times)
    assert results.score.shape == shape
    assert np.argwhere(results.alert)[:, 0].tolist() == [FAULT.start]
    assert np.isnan(results.score[PUMPS["pump-7"]["running"] == 0]).all()


def test_the_python_detector_takes_one_record_at_a_time():
    detector, own = Detector("normal", when={"running": True}, settle=3), pump(2, 200, range(0))
    for at in range(200):
        detector.learn_one({channel: values[at] for channel, values in own.items()})
    assert detector.score_one({"flow": 0.0, "running": False}) == 0
    for _ in range(4):
        detector.learn_one({"flow": 50.0, "running": True})
    assert detector.score_one({"flow": 0.0, "running": True}) > 100


def test_a_series_and_its_state_share_a_home():
    rules = policy(rules=[{"match": "*flow*", "when": {"running": 1}}])

    def homes(*names):
        return [Conditions.home(rules, name, Identity({}, name, "value")) for name in names]

    assert homes("flow{id=7}", "running{id=7}", "load{id=7}") == ["{id=7}", "{id=7}", None]
    assert homes("a/7/flow", "a/7/running", "a/8/flow") == ["a/7", "a/7", "a/8"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"when": "running"}, r"rules\[0\].when: expected keys with values"),
        ({"when": {"running": []}}, r"rules\[0\]: when: running: give a value"),
        ({"when": {"rpm": ">fast"}}, "when: rpm: > needs a number"),
        ({"settle": "5m"}, r"rules\[0\].settle needs when"),
        ({"when": {"running": 1}, "settle": "never"}, "settle must be a finite"),
        ({"ignore": "maybe"}, r"rules\[0\].ignore: expected true or false"),
    ],
)
def test_a_bad_setting_is_named(rule, message):
    with pytest.raises(ConfigError, match=message):
        policy(rules=[rule])


def test_ignored_readings_are_counted(tmp_path):
    done = monitor("run", data(tmp_path), "-c", config(tmp_path))
    assert "12,000 ignored" in done.err


@pytest.mark.parametrize("most", [100, 1_000_000])
def test_devices_that_have_gone_are_forgotten(most):
    """A new device each minute reports once. One more stays, and sends its state only once."""
    rules = policy(rules=RULES, expire_after="20m", max_series=most)
    stage = Conditions(rules)
    stage.process(as_batch([(START - 600, "main", "running", 1)]))
    pages = {}
    for start in range(0, 6000, 20):
        rows = [
            (START + 60 * minute, *reading)
            for minute in range(start, start + 20)
            for reading in (
                (f"p{minute}", "running", 0),
                (f"p{minute}", "flow", 5),
                ("main", "flow", 7),
            )
        ]
        given = stage.process(as_batch(rows))
        assert given.value[~np.isnan(given.value)].tolist() == [7] * 20
        while stage.changed:
            number = stage.changed.pop()
            pages[number] = stage.dump(number)
    assert len(stage.claims()) < min(2 * most + 1, 4200)
    restored = Conditions(rules)
    for number in sorted(pages):
        restored.load(number, pages[number])
    assert list(restored.claims()) == list(stage.claims())
