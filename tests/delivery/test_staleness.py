import json

import numpy as np
import pytest

from monitor.core.batch import Batch
from monitor.delivery.staleness import MOST_HOLDS, Pace
from tests.support.command import monitor
from tests.support.examples import Sensor
from tests.support.services import Receiver


def reading_at(time):
    return Batch.of("pump", np.array([time], float), np.ones(1))


class Reading:
    """Stands for the event: each wait for it reads `speed` seconds of input for every second."""

    def __init__(self, pace, speed, ends_after=None):
        self.pace, self.speed, self.ends_after, self.waits = pace, speed, ends_after, 0
        pace.heard(reading_at(0))

    def wait(self, seconds):
        self.waits += 1
        self.pace.heard(reading_at(self.waits * seconds * self.speed))
        return self.waits == self.ends_after


@pytest.mark.parametrize(
    ("speed", "ends_after", "waits", "keeps_pace"),
    [(1, None, 1, True), (1000, 5, 5, False), (1000, None, MOST_HOLDS, False)],
)
def test_pages_are_held_while_the_monitor_gains_on_its_input(speed, ends_after, waits, keeps_pace):
    reading = Reading(pace := Pace(), speed, ends_after)
    assert (pace.hold(reading, 60), reading.waits) == (keeps_pace, waits)


def test_the_batch_that_ends_a_backlog_is_not_live_but_the_next_is():
    pace = Pace()
    for live in (False, True):
        pace.heard(reading_at(0))
        pace.note(caught_up=True)
        assert pace.is_live() == live


@pytest.mark.parametrize("source", ["file", "tail", "topic"])
def test_a_backlog_that_one_read_takes_in_pages_nobody(tmp_path, receiver, request, source):
    sensor, data = Sensor(), tmp_path / "data.jsonl"
    readings = sensor.read(200) + sensor.spike()
    data.write_text("".join(json.dumps(reading) + "\n" for reading in readings))
    words = {"file": [data], "tail": [data, "--follow"]}.get(source)
    if not words:
        broker = request.getfixturevalue("broker")
        broker.produce(topic := broker.create(), readings, key=sensor.name)
        words = [broker.url(topic), "--group", topic, "--alerts", "-"]
    words += ["--detector", "normal", "--until-idle", 0.3, "--listen", "off"]
    with Receiver() as hook:
        result = monitor("run", *words, "--alertmanager", receiver.url, "--webhook", hook.url)
    assert [alert["status"] for alert in result.lines] == ["firing", "resolved"]
    assert (any(receiver.bodies), hook.bodies) == (False, [])
