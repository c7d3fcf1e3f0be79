import json
import signal
import socket
from contextlib import closing

import numpy as np
import pytest

from monitor.config import load_settings
from monitor.config.policy import Policy
from monitor.core.batch import Batch
from monitor.delivery.sinks import alertmanager as pager_module
from monitor.delivery.sinks.alertmanager import AlertmanagerPager, notifications
from monitor.state.backend import Status
from monitor.state.shards import Shards
from tests.support.command import free_port, monitor, running, wait_for
from tests.support.examples import Sensor
from tests.support.services import Receiver, alertmanager, fetch, firing_in


class Worker:
    """A real engine and pager, turned by hand."""

    def __init__(self, *peers, pages=None, **flags):
        flags = {"alertmanager": peers, "detector": "normal", "shortest_page": "0s"} | flags
        settings = load_settings(flags, environ={})
        self.pager, self.shards = AlertmanagerPager(settings), Shards(Policy(settings))
        self.engine = self.shards.open(0, pages or {})
        self.turn()

    def feed(self, readings, commit=True):
        names, times, values = ([r[key] for r in readings] for key in ("series", "time", "value"))
        batch = Batch.of(names, np.array(times, float), np.array(values))
        outcome = self.engine.process(batch)
        self.pager.scored(self.engine, batch, outcome, 0)
        if commit:
            self.pager.committed(outcome.alerts, [], 0)
        self.turn(settled=commit)

    def turn(self, settled=True):
        self.pager.turned(self.shards, Status(caught_up=True), settled)

    def until(self, condition):
        return wait_for(lambda: self.turn() or condition())

    def close(self):
        self.pager.close()


def faulty(name="pump-7"):
    sensor = Sensor(name)
    return sensor.read(200) + sensor.read(3, shift=50)


def posted(receiver):
    return [alert for body in receiver.bodies for alert in body]


def test_a_page_survives_a_rebalance_and_is_resolved_by_its_new_owner(tmp_path, receiver):
    sensor, labels = Sensor('p "7" ü'), {"k8s.pod": "a", "series": "b", "team": "plant"}
    with alertmanager(tmp_path, receiver, speed=100) as url:
        link = "http://127.0.0.1/d?s={series}"
        with closing(Worker(url, labels=labels, graph_url=link)) as first:
            first.feed(sensor.read(200) + sensor.read(3, shift=50))
            (page,) = first.until(lambda: receiver.bodies)[0]["alerts"]
            stored = first.engine.take_pages()
            first.shards.drop(0)
            first.turn()
        assert len(firing_in(url)) == 1
        with closing(Worker(url, pages=stored, labels=labels)) as second:
            second.until(lambda: second.pager.peers()[0].sent)
            assert firing_in(url)[0]["startsAt"][:19] == page["startsAt"][:19]
            second.feed(sensor.read(40))
            second.until(lambda: len(receiver.bodies) == 2)
            second.feed(sensor.read(3, shift=50))
            second.until(lambda: len(receiver.bodies) == 3)
    assert [body["status"] for body in receiver.bodies] == ["firing", "resolved", "firing"]
    assert page["labels"] == {
        "alertname": "SeriesAnomaly",
        "series": sensor.name,
        "kind": "anomaly",
        "k8s_pod": "a",
        "exported_series": "b",
        "team": "plant",
    }
    assert page["generatorURL"] == "http://127.0.0.1/d?s=p%20%227%22%20%C3%BC"
    assert "back to normal" in receiver.bodies[1]["alerts"][0]["annotations"]["outcome"]


def test_a_dead_gateway_is_one_notification(tmp_path, receiver):
    sensors = [Sensor(f"meter-{number}") for number in range(400)]
    rules = [{"match": "meter-1*", "labels": {"team": "other"}}]
    other = Sensor("other")
    with (
        alertmanager(tmp_path, receiver, speed=15) as url,
        closing(Worker(url, rules=rules)) as worker,
    ):
        worker.feed([each for _ in range(60) for one in (*sensors, other) for each in one.read(1)])
        worker.feed(other.read(900))
        worker.pager.committed(worker.engine.sweep(0), [], 0)
        (notification,) = worker.until(lambda: receiver.bodies)
    assert notification["groupLabels"] == {"alertname": "SeriesSilent"}
    assert len(notification["alerts"]) == 400


def test_an_alertmanager_that_restarts_is_told_again(tmp_path, receiver, monkeypatch):
    monkeypatch.setattr(notifications, "RESEND_EVERY", 0.1)
    port = free_port()
    with closing(Worker(f"http://127.0.0.1:{port}")) as worker:
        worker.feed(faulty())
        worker.until(worker.pager.problems)
        for _ in range(2):
            with alertmanager(tmp_path, receiver, speed=1, port=port) as url:
                worker.until(lambda: firing_in(url) and not worker.pager.problems())


def test_a_peer_that_hangs_delays_no_other_and_keeps_one_word_on_each_page(receiver, monkeypatch):
    monkeypatch.setattr(notifications, "RESEND_EVERY", 0)
    monkeypatch.setattr(pager_module, "REVIEW_EVERY", 0)
    monkeypatch.setattr("monitor.clients.http.TIMEOUT", 600)
    with Receiver() as second, socket.create_server(("127.0.0.1", 0)) as mute:
        worker = Worker(f"http://127.0.0.1:{mute.getsockname()[1]}", receiver.url, second.url)
        worker.feed(faulty())
        worker.until(lambda: len(posted(receiver)) > 5 and len(posted(second)) > 5)
        assert worker.pager.peers()[0].waiting <= 2
    worker.close()


def test_uncommitted_incidents_do_not_page_and_closing_sends_the_rest(receiver):
    with closing(Worker(receiver.url)) as worker:
        worker.feed(faulty("committed"))
        worker.feed(faulty("uncommitted"), commit=False)
    assert [page["labels"]["series"] for page in posted(receiver)] == ["committed"]


def test_a_page_that_is_refused_costs_no_other(receiver):
    receiver.answer = lambda body: 400 if '"series": "s3"' in json.dumps(body) else 200
    with closing(Worker(receiver.url)) as worker:
        worker.feed([reading for number in range(8) for reading in faulty(f"s{number}")])
    assert (len(posted(receiver)), worker.pager.peers()[0].refused) == (7, 1)


@pytest.mark.parametrize("flags", [[], ["--every-exceedance"]])
def test_old_data_pages_only_for_what_is_open(tmp_path, receiver, flags):
    over, stuck = Sensor("over"), Sensor("open")
    readings = over.read(200) + over.spike() + stuck.read(240) + stuck.read(3, shift=50)
    data = tmp_path / "data.jsonl"
    readings.sort(key=lambda reading: reading["time"])
    data.write_text("".join(json.dumps(reading) + "\n" for reading in readings))
    with Receiver() as hook:
        targets = ["--alertmanager", receiver.url, "--webhook", hook.url]
        result = monitor("run", data, "--detector", "normal", *targets, *flags)
    expected = [] if flags else ["open"]
    assert {alert["series"] for alert in result.lines} == {"over", "open"}
    assert [page["labels"]["series"] for page in posted(receiver)] == expected
    assert [alert["series"] for alert in hook.bodies] == expected


def test_a_tail_pages_for_a_short_incident_and_shows_a_dead_peer(tmp_path, receiver):
    sensor, data, log = Sensor(), tmp_path / "data.jsonl", tmp_path / "log"
    listen, dead = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"

    def append(readings):
        with data.open("a") as file:
            file.write("".join(json.dumps(reading) + "\n" for reading in readings))

    def metrics():
        return fetch(f"http://{listen}/metrics") or ""

    append(sensor.read(200))
    words = ["run", data, "--follow", "--detector", "normal", "--listen", listen]
    words += ["--alertmanager", f"http://ann:hunter2@{dead}", "--alertmanager", receiver.url]
    with (
        Receiver() as hook,
        log.open("w") as errors,
        running(*words, "--webhook", hook.url, stderr=errors) as process,
    ):
        wait_for(lambda: holds_all(metrics(), "monitor_caught_up 1", "monitor_readings_total 200"))
        append(sensor.spike())
        wait_for(lambda: posted(receiver) and len(hook.bodies) == 2)
        shown = metrics() + fetch(f"http://{listen}/healthz")
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert f'monitor_alertmanager_up{{peer="http://{dead}"}} 0' in shown
    assert f"cannot page through Alertmanager at http://{dead}" in shown
    assert "hunter2" not in shown + log.read_text()


def holds_all(text, *parts):
    return all(part in text for part in parts)
