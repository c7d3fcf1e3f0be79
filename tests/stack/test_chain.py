"""Kafka, two workers, Prometheus, Alertmanager and a receiver, from the shipped config files.

Only addresses are changed and, but for the soak, the waits are shortened.
"""

import json
import re
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest

from tests.support.command import free_port, monitor, running, wait_for
from tests.support.examples import Sensor
from tests.support.services import (
    CONFIG,
    alertmanager,
    ask,
    fetch,
    firing_in,
    hastened,
    program,
    prometheus,
    succeed,
)

pytestmark = pytest.mark.timeout(1800)

PATIENCE = 600
"""Seconds for each wait. Six programs share the machine, and only a failure takes so long."""
FAULTY = "pump-7.temperature"
ODD_NAMES = ["Flow [l/min] (a|b)+", 'say "hi"', "it's", "C:\\new\\d+", "<script>$x", "pump-7.*"]

eventually = partial(wait_for, timeout=PATIENCE)


class Plant:
    """Sends a reading of each sensor ten times a second, after some history."""

    def __init__(self, broker):
        self.broker, self.topic = broker, broker.create(partitions=4)
        self.sensors = [Sensor(name, int(time.time()) - 600) for name in (FAULTY, *ODD_NAMES)]
        self.shift = 0
        self.send(600)

    def send(self, count):
        readings = [
            reading
            for sensor in self.sensors
            for reading in sensor.read(count, self.shift * (sensor.name == FAULTY))
        ]
        self.broker.produce(self.topic, readings, key=lambda reading: reading["series"])

    @contextmanager
    def sending(self):
        def loop():
            while not stop.wait(0.1):
                self.send(1)

        stop, thread = threading.Event(), threading.Thread(target=loop)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def compile_kernels(folder):
    """Or both workers would at once, and for so long that the shipped rules could page for it."""
    sensor = Sensor()
    lines = (json.dumps(reading) for reading in sensor.read(600) + sensor.spike())
    (readings := folder / "readings.jsonl").write_text("\n".join(lines))
    monitor("run", readings, "--listen", "127.0.0.1:0")


def monitor_config(folder, plant, alertmanager_url, speed):
    text = hastened((CONFIG / "stack.yaml").read_text(), ["shortest_page"], speed)
    text = text.replace("kafka://kafka:9092/readings", plant.broker.url(plant.topic))
    (folder / "stack.yaml").write_text(text.replace("http://alertmanager:9093", alertmanager_url))
    return folder / "stack.yaml"


def interpolated(expression, series=FAULTY):
    """As Grafana would send it."""
    expression = expression.replace("$__rate_interval", "1m").replace("$__range", "30m")
    return expression.replace("${job:raw}", "monitor").replace("${series:raw}", series)


def dashboards():
    paths = (CONFIG / f"grafana/dashboards/{name}.json" for name in ("data", "health"))
    return [json.loads(path.read_text()) for path in paths]


def queries():
    panels = [panel for dashboard in dashboards() for panel in dashboard["panels"]]
    return [(panel["title"], target["expr"]) for panel in panels for target in panel["targets"]]


def numbers(url, expression):
    found = [each["value"][1] for each in ask(url, "query", query=expression)["result"]]
    return [float(text) for text in found if text != "NaN"]


def choices(url, name):
    (query,) = {
        variable["query"]
        for dashboard in dashboards()
        for variable in dashboard["templating"]["list"]
        if variable["name"] == name
    }
    selector = re.fullmatch(rf"label_values\((.*), {name}\)", query)[1]
    return ask(url, f"label/{name}/values", **{"match[]": interpolated(selector)})


def assert_dashboards_work(url):
    unanswered = [interpolated(expression) for _, expression in queries()]

    def all_answer():
        unanswered[:] = [each for each in unanswered if not numbers(url, each)]
        print("No data yet:", unanswered)
        return not unanswered

    eventually(all_answer)
    assert choices(url, "job") == ["monitor"]
    assert sorted(choices(url, "series")) == sorted([FAULTY, *ODD_NAMES])
    value = next(expression for title, expression in queries() if title.startswith("Value in"))
    for name in ODD_NAMES:
        assert numbers(url, interpolated(value, name)) == [pytest.approx(20.5, abs=0.6)]
    totals = {"Series": 7, "Open incidents": 1, "Workers ready": 2}
    for title, total in totals.items():
        expression = next(expression for each, expression in queries() if each == title)
        assert numbers(url, interpolated(expression)) == [total]


@pytest.mark.parametrize("speed", [20, pytest.param(1, marks=pytest.mark.soak)])
def test_a_fault_is_one_notification_with_graphs_behind_it(tmp_path, broker, receiver, speed):
    compile_kernels(tmp_path)
    plant, workers = Plant(broker), [f"127.0.0.1:{free_port()}" for _ in range(2)]
    jobs = {"monitor": workers}
    with ExitStack() as stack:
        router = stack.enter_context(alertmanager(tmp_path / "alertmanager", receiver, speed))
        url = stack.enter_context(prometheus(tmp_path / "prometheus", jobs, router, speed))
        words = ["-c", monitor_config(tmp_path, plant, router, speed), "--group", uuid.uuid4().hex]
        for address in workers:
            stack.enter_context(running("run", *words, "--listen", address))
        stack.enter_context(plant.sending())
        settled = "count(monitor_shards == 2 and monitor_ready == 1 and monitor_caught_up == 1)"
        eventually(lambda: numbers(url, settled) == [2])
        broker.produce(plant.topic, [b"{not json"], key="broken")

        plant.shift = 60
        eventually(lambda: receiver.bodies)
        assert_dashboards_work(url)
        plant.shift = 0
        eventually(lambda: len(receiver.bodies) > 1)

        for address in workers:
            metrics = fetch(f"http://{address}/metrics")
            assert succeed(program("promtool"), "check", "metrics", input=metrics) == ""
        (group,) = ask(url, "rules")["groups"]
        assert {rule["health"] for rule in group["rules"]} == {"ok"}

    told = [(body["receiver"], body["status"], len(body["alerts"])) for body in receiver.bodies]
    assert told == [("on-call", "firing", 1), ("on-call", "resolved", 1)]
    (page,) = receiver.bodies[0]["alerts"]
    assert page["labels"] == {
        "alertname": "SeriesAnomaly",
        "kind": "anomaly",
        "series": FAULTY,
        "severity": "critical",
        "team": "plant",
    }
    summary = rf"{FAULTY} 8[\d.]+, expected [\d.]+ to [\d.]+, (suddenly )?high since \d\d:\d\d UTC"
    assert re.fullmatch(summary, page["annotations"]["summary"])
    assert page["generatorURL"].endswith(f"/d/monitor-data?var-series={FAULTY}")


def test_the_worker_that_takes_over_an_incident_resolves_it(tmp_path, broker, receiver):
    plant, addresses = Plant(broker), [f"127.0.0.1:{free_port()}" for _ in range(2)]

    def shows(address, line):
        return line in (fetch(f"http://{address}/metrics") or "")

    with ExitStack() as stack:
        router = stack.enter_context(alertmanager(tmp_path / "alertmanager", receiver, 100))
        words = ["-c", monitor_config(tmp_path, plant, router, 50), "--group", uuid.uuid4().hex]
        words += ["--detector", "normal"]
        workers = {
            address: stack.enter_context(running("run", *words, "--listen", address))
            for address in addresses
        }
        stack.enter_context(plant.sending())
        eventually(lambda: all(shows(address, "monitor_shards 2") for address in workers))
        plant.shift = 60
        eventually(lambda: receiver.bodies)
        incident = 'monitor_open_incidents{kind="anomaly"} 1'
        owner = eventually(lambda: next((at for at in workers if shows(at, incident)), None))
        workers.pop(owner).kill()
        eventually(lambda: shows(*workers, incident))
        assert len(firing_in(router)) == 1
        plant.shift = 0
        eventually(lambda: len(receiver.bodies) > 1)
    assert [body["status"] for body in receiver.bodies] == ["firing", "resolved"]
