import json
import subprocess
import uuid
from itertools import accumulate

import pytest

from tests.support.command import COMMAND, free_port, monitor, running
from tests.support.examples import Sensor
from tests.support.services import alertmanager, firing_in

NORMAL = ("--detector", "normal")


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{1767225600 + second},{20 + second % 3},{second % 5}\n" for second in range(100)]
    (path := tmp_path / "data.csv").write_text("time,pump,fan\n" + "".join(rows))
    return path


def check(*words, status=0):
    """The report's lines, with single spaces."""
    return squeezed(monitor("check", *words, status=status).out)


def squeezed(text):
    return "\n".join(" ".join(line.split()) for line in text.splitlines())


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_it_shows_how_records_are_read_and_what_each_series_gets(data):
    rules = [
        {"match": "pu*", "threshold": 9, "labels": {"team": "plant"}},
        {"match": "valve*", "where": {"site": "a"}, "alpha": 0.1},
    ]
    data.with_name("config.yaml").write_text(json.dumps({"input": "data.csv", "rules": rules}))
    report = check("-c", "config.yaml", "--alpha", "0.05")
    assert "ok sample 200 readings of 2 series" in report
    assert "2026-01-01T00:00:01Z pump 21" in report
    assert "pump 100 rule 1 (pu*) auto 9 warm-up team=plant" in report
    assert "fan 100 none auto 3.841 (alpha 0.05) warm-up" in report
    assert "warning rules rule 2 (valve*, site=a) matches no series" in report
    assert "rule 1 (pu*) matches no" not in report


def test_it_says_what_windows_hold_and_which_series_are_judged(data):
    report = check("data.csv", "--window", "20s")
    assert "ok windows 12 series will be judged: pump.count, pump.mean," in report
    assert "a window of 20 s holds about 20 readings" in report
    assert "fan 1 series 20 s 20 count, mean, p50, p95, p99, drift" in report
    assert "fan.drift 100 none auto" in report
    assert "about 0.5 readings, too few" in check("data.csv", "--window", "500ms")


def test_rules_and_merging_are_shown_for_the_statistics(data):
    rows = (f"{1767225600 + second},pod-{second % 4},0.5\n" for second in range(200))
    data.write_text("time,pod,score\n5,pod-1,0.5\n" + "".join(rows))
    rules = [{"match": "*.p99", "threshold": 9}, {"by": []}]
    config = {"series": "pod", "value": "score", "window": "1m", "stats": ["p99"], "rules": rules}
    data.with_name("config.yaml").write_text(json.dumps(config))
    report = check("data.csv", "-c", "config.yaml")
    assert "score 4 series 60 s 60 p99" in report
    assert "score.p99 201 rule 1 (*.p99), rule 2 (*) auto 9" in report
    assert "matches no series" not in report


@pytest.mark.parametrize(
    ("gaps", "is_counted"), [((0.5, 0.5, 0.5, 0.5, 13), True), ((3,) * 5, False)]
)
def test_a_workloads_count_is_listed_if_its_readings_are_requests(data, gaps, is_counted):
    times = enumerate(accumulate(gaps * 240, initial=1767225600))
    data.write_text("time,pod,ms\n" + "".join(f"{time},api-{at % 2},5\n" for at, time in times))
    report = check("data.csv", "--series", "pod", "--window", "5m")
    assert f"ok windows {12 + is_counted} series will be judged" in report
    assert "a window of 5 min holds about 50 readings" in report
    assert ("api* 2 series 5 min 100 count" in report) == is_counted
    assert ("api*.count 1,201 none auto" in report) == is_counted


def test_it_changes_nothing(data, tmp_path):
    monitor("run", data, "--state", "old", "--alerts", "old.jsonl", *NORMAL)
    before = contents(tmp_path)
    report = check(data, "--state", "old", "--alerts", "old.jsonl", *NORMAL)
    report += check(data, "--state", "new/state", "--alerts", "a.jsonl", "--rejects", "r.jsonl")
    assert "ok state old holds 2 series" in report
    assert "ok state new/state will be created" in report
    assert contents(tmp_path) == before


@pytest.mark.parametrize("cells", ["1.5,BAD", "n/a,GOOD"])
def test_a_sample_with_no_value_to_score_is_warned_of(tmp_path, cells):
    path = tmp_path / "dead.csv"
    path.write_text(f"time,value,quality\n1767225600,{cells}\n1767225660,{cells}\n")
    assert "warning sample 2 readings of 1 series, but every value is missing" in check(path)


def test_a_model_is_shown_against_the_sample(data):
    monitor("fit", data, "--value", "pump", "-o", "model.json", "--threshold", "30", *NORMAL)
    assert "pump 100 none normal 30 the model" in check(data, "--model", "model.json")
    assert "warning model it has none" in check(data, "--model", "model.json", "--value", "fan")


@pytest.mark.parametrize(
    ("words", "status", "line"),
    [
        ([], 0, "warning input none is named"),
        (["gone.csv"], 1, "FAILED input gone.csv: no such file"),
        (["gone.csv", "--follow"], 0, "warning input gone.csv: no such file"),
        (["data.csv", "--format", "json"], 1, "FAILED sample every record is rejected"),
        (["data.csv", "--value", "typo"], 2, "FAILED input"),
        (["data.csv", "--model", "gone.json"], 2, "FAILED detection cannot read model"),
        (["data.csv", "--alerts", "gone/a.jsonl"], 1, "FAILED alerts there is no folder"),
        (["data.csv", "--alerts", "data.csv"], 2, "both the input and a target"),
        (["data.csv", "--rejects", "."], 1, "FAILED rejects . is a folder"),
        (["data.csv", "--state", "data.csv/x"], 1, "FAILED state there is no folder"),
        (["data.csv", "--show", "1"], 0, "(1 more) none auto"),
        (["kafka://127.0.0.1"], 2, "names no topic"),
    ],
)
def test_findings_set_the_exit_status(data, words, status, line):
    assert line in check(*words, status=status)


def test_channels_get_the_threshold_of_the_series_that_joins_them(data):
    data.write_text("time,series,heat,flow\n1767225600,pump,1,2\n")
    data.with_name("config.yaml").write_text("rules: [{match: pump, threshold: 40}]")
    report = check(data, "-c", "config.yaml", "--detector", "hotelling")
    assert report.count("rule 1 (pump) hotelling, as pump 40") == 2
    assert "matches no series" not in report


def test_a_bad_config_is_bad_usage(data):
    data.with_name("config.yaml").write_text("treshold: 3")
    assert "did you mean 'threshold'" in monitor("check", "-c", "config.yaml", status=2).err


def test_state_of_another_detector_fails(data):
    monitor("run", data, "--state", "state", *NORMAL)
    assert "learned by the detector normal" in check(data, "--state", "state", status=1)


def test_standard_input_is_sampled_and_its_names_stay_text():
    record = json.dumps({"series": "a\x1b[2J", "value": 1}) + "\n"
    done = subprocess.run([*COMMAND, "check", "-"], input=record, capture_output=True, text=True)
    assert (done.returncode, "\x1b" in done.stdout) == (0, False)
    assert "none a\\x1b[2J 1" in squeezed(done.stdout)


def test_services_are_reached_and_nobody_is_paged(tmp_path, receiver, monkeypatch):
    with alertmanager(tmp_path, receiver, speed=1) as url:
        report = check("--alertmanager", url, "--webhook", f"{receiver.url}/secret")
        monkeypatch.setenv("MONITOR_SHORTEST_PAGE", "30s")
        assert "may wait 60 s to notify" in check("--alertmanager", url)
        assert firing_in(url) == []
    assert f"ok alertmanager {url} (version" in report
    assert f"ok webhook {receiver.url} takes connections" in report
    assert receiver.requests == []


def test_each_dead_service_is_named_without_its_secrets(receiver):
    dead = f"127.0.0.1:{free_port()}"
    flags = ("--alertmanager", "--webhook", "--schema-registry")
    words = [word for flag in flags for word in (flag, f"http://ann:secret@{dead}/secret")]
    report = check(*words, "--alertmanager", receiver.url, status=1)
    assert report.count(": Connection refused; check") == report.count(f" http://{dead}") == 3
    assert f"{receiver.url} answers, but not as Alertmanager" in report
    assert "secret" not in report
    assert "not as a Schema Registry" in check("--schema-registry", receiver.url, status=1)


def test_an_address_in_use_fails_unless_a_monitor_has_it(data, receiver):
    assert "FAILED listen cannot listen" in check("--listen", receiver.address, status=1)
    words = [data, "--follow", "--state", "state", "--listen", f"127.0.0.1:{free_port()}", *NORMAL]
    with running("run", *words, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "Live page" in line)
        assert check(*words).count("in use by a running monitor") == 2


def test_kafka_is_sampled_and_left_as_it_was(broker):
    topic, group = broker.create(partitions=2), uuid.uuid4().hex
    readings = [each for name in "abcd" for each in Sensor(name).read(50)]
    broker.produce(topic, readings, key=lambda reading: reading["series"])
    words = [broker.url(topic), "--group", group, *NORMAL]

    report = check(*words, "--rejects", broker.url(f"{topic}.rejects"))
    assert "ok sample 200 readings of 4 series" in report
    assert f"ok alerts the topic {topic}.alerts will be created" in report
    assert [name for name in broker.admin.list_topics() if topic in name] == [topic]
    assert group not in str(broker.admin.list_groups())

    assert "200 readings" in monitor("run", *words, "--until-idle", 0.5, "--listen", "off").err
    broker.produce(topic, Sensor("e").read(7), key="e")
    assert f"ok state {topic}.{group}.state holds 4 series" in check(*words)
    assert "learned by the detector normal" in check(*words[:3], status=1)
    assert " 7 readings" in monitor("run", *words, "--until-idle", 0.5, "--listen", "off").err


def test_a_missing_topic_fails_and_an_unkeyed_one_is_pointed_out(broker):
    assert "has no topic" in check(broker.url(uuid.uuid4().hex), status=1)
    broker.produce(topic := broker.create(partitions=2), Sensor().read(20))
    assert "is not keyed by series, as messages have no key" in check(broker.url(topic))
    assert "is the input" in check(broker.url(topic), "--alerts", broker.url(topic), status=2)
