import json
import signal
import socket
import time

import numpy as np
import pytest

from monitor.config import load_settings
from monitor.config.policy import Policy
from monitor.core.batch import Batch
from monitor.delivery import dispatcher, staleness
from monitor.delivery.sinks.alertmanager import AlertmanagerSink
from monitor.state.pages import restore_engine, take_pages
from tests.support.command import free_port, monitor, running, wait_for
from tests.support.delivery import Delivery
from tests.support.examples import LONG_AGO, Sensor, firing, resolved
from tests.support.services import Receiver, alertmanager, fetch, firing_in


class Worker(Delivery):
    """A real engine, on live input."""

    def __init__(self, *peers, pages=None, **flags):
        usual = {"alertmanager": peers, "detector": "normal", "shortest_page": "0s"}
        super().__init__(**usual | flags)
        self.engine = restore_engine(Policy(self.settings), pages or {})
        self.clock.note(caught_up=True)

    def feed(self, readings):
        names, times, values = ([r[key] for r in readings] for key in ("series", "time", "value"))
        self.hear(times[-1])
        batch = Batch.of(names, np.array(times, float), np.array(values))
        self.commit(*self.engine.process(batch).alerts)

    def until(self, condition):
        return wait_for(lambda: self.dispatcher.remind([self.engine]) or condition())

    def problems(self):
        return [peer.problem for peer in self.status if peer.problem]


def faulty(name="pump-7"):
    sensor = Sensor(name)
    return sensor.read(200) + sensor.read(3, shift=50)


def posted(receiver):
    return [alert for body in receiver.bodies for alert in body]


def test_a_page_survives_a_rebalance_and_is_resolved_by_its_new_owner(tmp_path, receiver):
    sensor, labels = Sensor('p "7" ü'), {"k8s.pod": "a", "series": "b", "team": "plant"}
    with alertmanager(tmp_path, receiver, speed=100) as url:
        link = "http://127.0.0.1/d?s={series}"
        with Worker(url, labels=labels, graph_url=link) as first:
            first.feed(sensor.read(200) + sensor.read(3, shift=50))
            (page,) = first.until(lambda: receiver.bodies)[0]["alerts"]
            stored = dict(take_pages(first.engine))
            first.dispatcher.shards_changed(lost=True)
        assert len(firing_in(url)) == 1
        with Worker(url, pages=stored, labels=labels) as second:
            second.until(lambda: second.status[0].counts["sent"])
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


def test_an_incident_that_supersedes_another_notifies_again(tmp_path, receiver):
    def notified(status):
        return {a["annotations"]["id"]: a for a in posted_alerts() if a["status"] == status}

    def posted_alerts():
        return [alert for body in receiver.bodies for alert in body["alerts"]]

    sensor = Sensor()
    with (
        alertmanager(tmp_path, receiver, speed=100) as url,
        Worker(url, shortest_page="2s") as worker,
    ):
        worker.feed(sensor.read(200) + sensor.read(30, shift=50))
        (first,) = worker.until(lambda: notified("firing"))
        worker.feed(sensor.read(30, shift=5000))
        worker.until(lambda: len(notified("firing")) == 2 and notified("resolved"))
        assert notified("resolved")[first]["annotations"]["reason"] == "superseded"
        (still_firing,) = firing_in(url)
        assert still_firing["labels"]["supersedes"] == first
        worker.feed(sensor.read(40))
        worker.until(lambda: len(notified("resolved")) == 2)
        assert not firing_in(url)


def test_a_dead_gateway_is_one_notification(tmp_path, receiver):
    sensors = [Sensor(f"meter-{number}") for number in range(400)]
    rules = [{"match": "meter-1*", "labels": {"team": "other"}}]
    other = Sensor("other")
    with (
        alertmanager(tmp_path, receiver, speed=15) as url,
        Worker(url, rules=rules) as worker,
    ):
        worker.feed([each for _ in range(60) for one in (*sensors, other) for each in one.read(1)])
        worker.feed(other.read(900))
        worker.commit(*worker.engine.sweep(0))
        (notification,) = worker.until(lambda: receiver.bodies)
    assert notification["groupLabels"] == {"alertname": "SeriesSilent"}
    assert len(notification["alerts"]) == 400


def test_an_alertmanager_that_restarts_is_told_again(tmp_path, receiver, monkeypatch):
    monkeypatch.setattr(dispatcher, "REMIND_EVERY", 0.1)
    port = free_port()
    with Worker(f"http://127.0.0.1:{port}") as worker:
        worker.feed(faulty())
        worker.until(worker.problems)
        for _ in range(2):
            with alertmanager(tmp_path, receiver, speed=1, port=port) as url:
                worker.until(lambda: firing_in(url) and not worker.problems())


def test_a_peer_that_hangs_delays_no_other(receiver, monkeypatch):
    monkeypatch.setattr(dispatcher, "REMIND_EVERY", 0)
    monkeypatch.setattr("monitor.clients.http.TIMEOUT", 600)
    with Receiver() as second, socket.create_server(("127.0.0.1", 0)) as mute:
        peers = f"http://127.0.0.1:{mute.getsockname()[1]}", receiver.url, second.url
        with Worker(*peers) as worker, mute:
            worker.feed(faulty())
            worker.until(lambda: len(posted(receiver)) > 5 and len(posted(second)) > 5)
            assert [peer.waiting for peer in worker.status] == [1, 0, 0]
    assert worker.left is None


def test_a_finished_incident_waits_through_a_restart_for_a_peer_that_is_down(tmp_path, receiver):
    sensor, port = Sensor(), free_port()
    with Worker(f"http://127.0.0.1:{port}", folder=tmp_path) as worker:
        worker.feed(sensor.read(200) + sensor.spike())
    assert "(2): cannot deliver to Alertmanager" in worker.left
    with (
        alertmanager(tmp_path / "peer", receiver, speed=100, port=port) as url,
        Worker(url, folder=tmp_path, shortest_page="2s") as worker,
    ):
        worker.until(lambda: len(receiver.bodies) == 2)
    assert [body["status"] for body in receiver.bodies] == ["firing", "resolved"]


def test_an_incident_that_ends_after_hours_with_no_peer_pages_after_a_restart(
    tmp_path, receiver, monkeypatch
):
    url, sensor, clock = f"http://127.0.0.1:{(port := free_port())}", Sensor(), time.time
    with Worker(url, folder=tmp_path) as worker:
        with monkeypatch.context() as earlier:
            earlier.setattr(staleness, "time", lambda: clock() - 7200)
            worker.feed(Sensor("given-up").read(200) + Sensor("given-up", LONG_AGO + 200).spike())
            worker.feed(sensor.read(200) + sensor.read(3, shift=50))
        worker.until(lambda: worker.status[0].waiting <= 1)
        worker.feed(sensor.read(40))
    with (
        alertmanager(tmp_path / "peer", receiver, speed=100, port=port),
        Worker(url, folder=tmp_path, shortest_page="2s") as worker,
    ):
        worker.until(lambda: len(receiver.bodies) == 2)
    told = [(each["status"], each["commonLabels"]["series"]) for each in receiver.bodies]
    assert told == [("firing", sensor.name), ("resolved", sensor.name)]


def test_no_link_costs_a_page(tmp_path, receiver):
    links = {
        "http://grafana/d/100%/x?s={series}&p=%20": "http://grafana/d/100%25/x?s=s0&p=%20",
        "http://grafana/#/d/5%": "http://grafana/#/d/5%25",
        "http://gra%41fana/": None,
        "http://a^b@grafana/": None,
    }
    with alertmanager(tmp_path, receiver, speed=1) as url:
        for number, link in enumerate(links):
            with Worker(url, graph_url=link) as worker:
                worker.feed(faulty(f"s{number}"))
        pages = sorted(firing_in(url), key=lambda page: page["labels"]["series"])
    assert [page.get("generatorURL") for page in pages] == list(links.values())


def test_a_peer_that_returns_after_a_restart_does_not_page_again(tmp_path, receiver):
    sensor = Sensor()
    with Receiver() as down:
        down.answer = lambda body: 503
        with Worker(receiver.url, down.url, folder=tmp_path) as worker:
            worker.feed(sensor.read(200) + sensor.spike())
        assert posted(receiver)
        down.answer = lambda body: 200
        with Worker(receiver.url, down.url, folder=tmp_path):
            pass
    assert posted(down) == []


def test_a_page_that_no_peer_took_waits_for_each(tmp_path, receiver):
    with Receiver() as down:
        down.answer = lambda body: 503
        with Worker(receiver.url, down.url, folder=tmp_path) as worker:
            worker.feed(faulty("taken"))
            wait_for(lambda: not worker.status[0].waiting)
            receiver.answer = down.answer
            worker.feed(faulty("waiting"))
        assert [peer.waiting for peer in worker.status] == [1, 1]


@pytest.mark.parametrize(("last_answer", "pages"), [(200, ["open"]), (503, [])])
def test_a_backlog_behind_an_open_incident_does_not_pile_up_for_a_dead_peer(
    receiver, monkeypatch, last_answer, pages
):
    monkeypatch.setattr(AlertmanagerSink, "batch_size", 10)
    monkeypatch.setattr(staleness, "LOOK_AHEAD", 10)
    receiver.answer = lambda body: 503
    starts = [firing(LONG_AGO, f"old-{number}") for number in range(200)]
    history = [alert for start in starts for alert in (start, resolved(start, LONG_AGO + 5))]
    with Delivery(alertmanager=receiver.url) as delivery:
        delivery.commit(firing(LONG_AGO, "open"), *history)
        wait_for(lambda: not delivery.status[0].waiting)
        receiver.answer = lambda body: last_answer
    assert [page["labels"]["series"] for page in posted(receiver)] == pages
    assert (delivery.left is None) == bool(pages)


@pytest.mark.parametrize(("last", "status"), [(99, 1), (1, 0)], ids=["a page waits", "none does"])
def test_a_run_fails_if_it_ends_with_pages_that_no_peer_took(tmp_path, last, status):
    (data := tmp_path / "data.csv").write_text("value\n" + "1\n2\n" * 50 + f"{last}\n")
    result = monitor(
        "run", data, "--alertmanager", f"http://127.0.0.1:{free_port()}", status=status
    )
    assert len(result.lines) == status


def test_a_dead_peer_does_not_fill_the_outbox_and_still_gets_the_pages(receiver, monkeypatch):
    monkeypatch.setattr(AlertmanagerSink, "batch_size", 4)
    receiver.answer = lambda body: 503
    with Worker(receiver.url) as worker:
        worker.feed([reading for number in range(10) for reading in faulty(f"s{number}")])
        wait_for(lambda: worker.status[0].waiting == 2)
        receiver.answer = lambda body: 200
    assert len(posted(receiver)) == 10


def test_an_inherited_incident_is_sent_once_it_is_known_to_be_still_open(receiver):
    (engine := restore_engine(Policy(load_settings({"detector": "normal"})), {})).process(
        Batch.of("pump", None, np.array([1.0, 2.0] * 50 + [99.0]))
    )
    with Worker(receiver.url, pages=dict(take_pages(engine))) as worker:
        worker.clock.note(caught_up=False)
        worker.until(lambda: receiver.bodies)
        assert posted(receiver) == []
        worker.clock.note(caught_up=True)
        worker.until(lambda: posted(receiver))


def test_a_page_that_is_refused_costs_no_other(receiver):
    receiver.answer = lambda body: 400 if '"series": "s3"' in json.dumps(body) else 200
    with Worker(receiver.url) as worker:
        worker.feed([reading for number in range(8) for reading in faulty(f"s{number}")])
    assert (len(posted(receiver)), worker.status[0].counts["dropped"]) == (7, 1)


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
    # An open incident is resent on catching up, which may come before or after its first send.
    paged = {(page["labels"]["series"], page["annotations"]["id"]) for page in posted(receiver)}
    assert [series for series, _ in paged] == expected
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
    assert f"cannot deliver to Alertmanager at http://{dead}" in shown
    assert "hunter2" not in shown + log.read_text()


def holds_all(text, *parts):
    return all(part in text for part in parts)
