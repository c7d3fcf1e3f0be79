"""Which alerts a pager is sent. The rule is the same for every pager."""

import json
import math
import time

import numpy as np
import pytest

from monitor.core.batch import Batch
from monitor.delivery import staleness
from monitor.delivery.staleness import InputClock, StaleFilter, decode_alert
from tests.support.command import monitor, wait_for
from tests.support.delivery import Delivery
from tests.support.examples import LONG_AGO, Sensor, firing, resolved
from tests.support.services import Receiver

NOW = LONG_AGO + 10**8


def incident(start, series="pump"):
    return (alert := firing(start, series)), resolved(alert, start and start + 5)


class Timeline:
    """A pager's queue, on a made-up clock."""

    def __init__(self, monkeypatch, stale_after=120):
        self.second, self.queue, self.clock = 0, [], InputClock()
        self.filter = StaleFilter(self.clock, stale_after)
        monkeypatch.setattr(staleness, "monotonic", lambda: self.second)
        monkeypatch.setattr(staleness, "time", lambda: NOW + self.second)

    def commit(self, *alerts, newest=None, live=False, every_exceedance=False, **marks):
        self.clock.note(live)
        batch = Batch.of("any", np.array([newest or math.nan]), np.ones(1))
        self.clock.heard(batch, every_exceedance)
        messages = self.clock.messages("webhook", list(alerts), [])
        self.queue += [message._replace(**marks) for message in messages]

    def sent(self, second=0, caught_up=True, arrives=True):
        self.second, told = second, []
        self.clock.note(caught_up)
        while batch := self.filter.select(lambda limit: self.queue[:limit], 1000):
            told += [decode_alert(message.payload) for message in filter(None, batch)]
            if not arrives:
                break
            del self.queue[: len(batch)]
        return [f"{alert.series} {alert.status}" for alert in told]


@pytest.fixture
def pager(monkeypatch):
    return Timeline(monkeypatch)


BOTH = ["pump firing", "pump resolved"]


def test_only_incidents_that_are_long_over_are_left_out(pager):
    alerts = [*incident(LONG_AGO, "old"), incident(LONG_AGO, "paged")[1], firing(LONG_AGO, "open")]
    pager.commit(*alerts, *incident(NOW - 30))
    assert pager.sent() == ["paged resolved", "open firing", *BOTH]


@pytest.mark.parametrize("start", [NOW, LONG_AGO, NOW + 7200, None])
@pytest.mark.parametrize("outage", [0, 86400])
def test_a_live_incident_pages_whatever_its_clock_and_however_long_it_waits(pager, start, outage):
    pager.commit(*incident(start), newest=start and start + 6, live=True)
    assert pager.sent(outage, caught_up=False) == BOTH


@pytest.mark.parametrize("start", [LONG_AGO, NOW - 600, None])
def test_a_backlog_pages_only_for_what_is_still_open(pager, start):
    pager.commit(*incident(start), firing(start, "fan"), newest=start and start + 6)
    assert pager.sent(1, caught_up=False) == []
    assert pager.sent(2) == ["fan firing"]


def test_an_upload_of_old_readings_to_a_live_monitor_is_history(pager):
    pager.commit(*incident(LONG_AGO), newest=LONG_AGO + 3600, live=True)
    assert pager.sent() == []


def test_a_long_catch_up_stays_quiet(pager):
    for second in range(900):
        start, end = incident(LONG_AGO + 1000 * second)
        pager.commit(start, newest=LONG_AGO + 1000 * second)
        assert pager.sent(second, caught_up=False) == []
        pager.commit(end, newest=LONG_AGO + 1000 * second + 10)
    assert len(pager.queue) == 2


def test_a_monitor_that_never_catches_up_pages_at_once_for_fresh_readings(pager):
    pager.commit(*incident(NOW - 10))
    assert pager.sent(caught_up=False) == BOTH


@pytest.mark.parametrize("count", [1, 2], ids=["open", "over"])
def test_a_monitor_that_stays_behind_pages_within_a_minute(pager, count):
    pager.commit(*incident(LONG_AGO)[:count], newest=LONG_AGO + 60)
    assert pager.sent(0, caught_up=False) == pager.sent(59, caught_up=False) == []
    assert pager.sent(60, caught_up=False) == BOTH[:count]


def test_nothing_is_stale_after_never(monkeypatch):
    pager = Timeline(monkeypatch, math.inf)
    pager.commit(*incident(None))
    assert pager.sent(caught_up=False) == BOTH


def test_an_old_incident_that_may_have_paged_before_a_restart_is_resolved(pager):
    pager.commit(*incident(LONG_AGO), in_doubt=True)
    assert pager.sent() == ["pump resolved"]


def test_an_old_exceedance_is_over_at_once(pager):
    pager.commit(firing(LONG_AGO, "old"), firing(NOW), every_exceedance=True)
    assert pager.sent() == ["pump firing"]


def test_an_old_incident_that_spans_two_batches_does_not_page(pager, monkeypatch):
    monkeypatch.setattr(staleness, "LOOK_AHEAD", 4)
    starts, ends = zip(*(incident(LONG_AGO, f"old-{n}") for n in range(20)), strict=True)
    overlapping = [alert for pair in zip(starts[1:], ends, strict=False) for alert in pair]
    pager.commit(starts[0], *overlapping, ends[-1], firing(LONG_AGO, "open"))
    assert pager.sent() == ["open firing"]


def test_a_retry_keeps_to_what_was_decided(pager):
    start, end = incident(LONG_AGO)
    pager.commit(start)
    assert pager.sent(arrives=False) == ["pump firing"]
    pager.commit(end)
    assert pager.sent() == BOTH


def test_the_batch_that_ends_a_backlog_is_not_live_but_the_next_is():
    clock = InputClock()
    for live in (False, True):
        clock.heard(Batch.of("pump", np.zeros(1), np.ones(1)), False)
        clock.note(caught_up=True)
        assert clock.is_live() == live


@pytest.mark.parametrize(("caught_up", "left"), [(False, 1), (True, 0)])
def test_stopping_in_a_backlog_pages_for_no_old_incident(receiver, caught_up, left):
    alerts = [firing(time.time(), "new"), firing(LONG_AGO, "open")]
    with Delivery(webhook=receiver.url) as delivery:
        delivery.commit(*alerts, caught_up=caught_up)
    assert [body["series"] for body in receiver.bodies] == ["new", "open"][: 2 - left]
    assert ("(1): kept from the webhook" in (delivery.left or "")) == bool(left)


def test_a_held_incident_pages_once_the_input_is_caught_up(receiver):
    with Delivery(webhook=receiver.url) as delivery:
        delivery.commit(firing(time.time(), "new"), firing(LONG_AGO), caught_up=False)
        wait_for(lambda: delivery.status[0].waiting == 1)
        delivery.clock.note(caught_up=True)
        wait_for(lambda: len(receiver.bodies) == 2)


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
