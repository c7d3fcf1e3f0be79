import json
import socket
from itertools import count, takewhile
from threading import Event

import numpy as np
import pytest

from monitor.cli.demo import feed, plant
from monitor.cli.demo.findings import Findings
from monitor.core.errors import RetryableError
from monitor.delivery.outbox import Message
from monitor.history import History
from tests.support.command import monitor, running, wait_for
from tests.support.detection import START, batch, engine


def outcome_after(seconds, faults, **settings):
    """Run the plant through an engine without waiting for the clock."""
    moments = plant.simulate(plant.SENSORS, faults)
    readings = [
        (START + moment, name, value)
        for moment, values in takewhile(lambda pair: pair[0] <= seconds, moments)
        for name, value in values.items()
    ]
    times, names, values = zip(*readings, strict=True)
    detector, fed = engine(**settings), batch(values, list(names), times=np.array(times))
    return detector, detector.process(fed)


def summary_after(seconds, **settings):
    (detector, outcome), findings = (
        outcome_after(seconds, plant.FAULTS, **settings),
        Findings(START),
    )
    findings.scored(detector, outcome, 0.0)
    findings.committed(outcome.alerts, [], 0.0)
    return [line.rpartition(": ")[2] for line in findings.summary()]


@pytest.mark.parametrize("detector", ["auto", "normal"])
def test_every_fault_is_found_in_a_minute_and_again_in_each_cycle(detector):
    assert summary_after(60, detector=detector) == [*["found"] * 5, "none"]
    assert summary_after(3660, detector=detector) == [*["found 21 of 21 times"] * 5, "none"]


def test_the_summary_admits_misses_and_false_alarms():
    assert summary_after(60, threshold=1e9) == ["MISSED"] * 2 + ["found"] * 2 + ["MISSED", "none"]
    assert "conveyor.speed" in summary_after(60, alpha=0.01)[-1]
    assert summary_after(3) == ["found", *["the demo ended before it could show"] * 4, "none"]


def test_the_demo_alerts_and_leaves_no_trace_whatever_the_config_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as pager:
        url = f"http://127.0.0.1:{pager.getsockname()[1]}"
        (config := tmp_path / "real.yaml").write_text(
            f"alerts: alerts.jsonl\nstate: state\nvalue: other\nwebhook: {url}\nalertmanager: {url}"
        )
        result = monitor("demo", "-c", config, "--duration", "1s", "--listen", "127.0.0.1:0")
        pager.setblocking(False)
        with pytest.raises(BlockingIOError):
            pager.accept()
    assert [(alert["series"], alert["status"]) for alert in result.lines] == [
        ("pump-7.vibration", "firing")
    ]
    assert result.err.count("Live page at http://127.0.0.1:") == 1
    assert "Planted spike on pump-7.vibration: found" in result.err
    assert list(tmp_path.iterdir()) == [config]


def test_a_verdict_on_the_first_blip_keeps_the_second_from_paging(monkeypatch):
    """The feed runs at once, but for a wait until the verdict is stored."""
    _, unjudged = outcome_after(60, plant.BLIPS, detector="auto")
    assert [alert.status for alert in unjudged.alerts] == ["firing", "resolved"] * 2
    judged, simulate, judge = Event(), plant.simulate, History.judge

    def waiting(*words):
        for moment, values in simulate(*words):
            assert moment != 35 or judged.wait(90)
            yield moment, values

    monkeypatch.setattr(plant, "simulate", waiting)
    monkeypatch.setattr(feed, "monotonic", count(0, 1e3).__next__)
    monkeypatch.setattr(History, "judge", lambda *a, **k: (judge(*a, **k), judged.set()))
    result = monitor("demo", "--listen", "127.0.0.1:0")
    assert "the first marked as a false alarm: 1 of 2 paged" in result.err
    assert f"/#incident={result.lines[0]['id']}" in result.err
    assert "no planted fault behind them: none" in result.err


def test_a_file_is_fed_until_a_signal_and_can_be_monitored(tmp_path):
    data = tmp_path / "feed.jsonl"
    with running("demo", "--feed", data) as feeder:
        history = plant.HISTORY / plant.STEP * len(plant.SENSORS)
        wait_for(lambda: data.exists() and data.read_text().count("\n") > history - 40)
        feeder.terminate()
        assert feeder.wait(60) == 0
    assert monitor("run", data).lines[0]["series"] == "pump-7.vibration"


def test_a_topic_is_fed_keyed_by_series(broker):
    topic = broker.create()
    monitor("demo", "--feed", broker.url(topic), "--duration", "0")
    messages = broker.messages(topic)
    assert {message.key.decode() for message in messages} == {each.name for each in plant.SENSORS}
    assert all(json.loads(each.value)["series"] == each.key.decode() for each in messages)


def test_a_feed_waits_out_an_outage_without_loss_or_repeat(monkeypatch):
    class Flaky:
        name, taken = "flaky", ()

        def send(self, messages):
            self.taken += (messages[0],)
            if messages[1:]:
                raise RetryableError("down", handled=1)

    monkeypatch.setattr("monitor.clients.backoff.FIRST", 0)
    sink, messages = Flaky(), [Message("a", b"1"), Message("b", b"2"), Message("c", b"3")]
    feed.deliver(sink, messages, has_worked=True)
    assert list(sink.taken) == messages


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["--duration", "soon"], 2, "30s, 5m or forever"),
        (["--feed", "readings.csv"], 2, "JSON Lines"),
        (["--feed", "http://127.0.0.1/"], 2, "a target is a file"),
        (["--feed", "missing/readings.jsonl"], 1, "cannot write"),
    ],
)
def test_a_mistake_is_one_line(words, status, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (line,) = monitor("demo", *words, status=status).err.splitlines()
    assert cause in line
