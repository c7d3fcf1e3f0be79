"""One contender's run, followed from outside by the alerts that it sends."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.peers.contenders import Peer, Product
from benchmarks.support.feed import SPIKE, Feed
from benchmarks.support.processes import Process, new_lines, running
from benchmarks.support.topics import Topics
from monitor.detect.departure.record import MOST_QUIET_READINGS

LOOK_EVERY = 0.002
SETTLING = 0.2
"""Seconds after the first alert that are left out, while queues fill."""
PATIENCE = 90.0


class Mark(NamedTuple):
    """How far into the feed a contender had alerted, and at what cost."""

    reached: int
    cpu: float
    wall: float


class Lap(NamedTuple):
    per_cpu_second: float
    per_wall_second: float
    start_up: float
    spikes: int
    """All were found, or there would be no lap."""


def on_file(contender: Product | Peer, feed: Feed, path: Path, seconds: float) -> Lap:
    with tempfile.TemporaryDirectory() as scratch:
        alerts = Path(scratch, "alerts")
        with alerts.open("wb") as output, alerts.open("rb") as reader:
            options = {"stdout": output, "env": _environment(scratch)}
            process = contender.on_file(path, Path(scratch, "state"), **options)
            return _follow(process, partial(new_lines, reader), feed, seconds)


def on_kafka(
    contender: Product | Peer, feed: Feed, topics: Topics, topic: str, seconds: float
) -> Lap:
    alerts = topics.create()
    with tempfile.TemporaryDirectory() as scratch, closing(topics.follower(alerts)) as reader:

        def arrived() -> list[bytes]:
            return [message.value() for message in reader.consume(100_000, 0)]

        process = contender.on_kafka(
            topics.broker.address, topic, alerts, env=_environment(scratch)
        )
        return _follow(process, arrived, feed, seconds)


def _environment(scratch: str) -> dict[str, str]:
    return os.environ | {"TMPDIR": scratch}


def _follow(
    process: Process, arrived: Callable[[], list[bytes]], feed: Feed, seconds: float
) -> Lap:
    alerts: list[bytes] = []
    with running(process):
        marks = _marks(process, arrived, feed, alerts)
        opening = next(marks)
        first = next(mark for mark in marks if mark.wall >= opening.wall + SETTLING)
        end = first.wall + seconds
        last = next(m for m in marks if m.wall >= end or m.reached > 0.9 * feed.readings)
    readings, cpu, wall = np.subtract(last, first)
    start_up = opening.wall - opening.reached * wall / readings
    return Lap(readings / cpu, readings / wall, start_up, _spikes(process, alerts, feed, last))


def _marks(
    process: Process, arrived: Callable[[], list[bytes]], feed: Feed, alerts: list[bytes]
) -> Iterator[Mark]:
    while process.wall_seconds() < PATIENCE:
        time.sleep(LOOK_EVERY)
        if news := arrived():
            spent = process.cpu_seconds(), process.wall_seconds()
            alerts += news
            # Before the spikes begin, alerts are too few to show progress.
            if (reached := feed.index(json.loads(news[-1]))) >= feed.calm_rounds * feed.series:
                yield Mark(reached, *spent)
        elif process.poll() is not None:
            break
    process.check()
    raise SystemExit(f"{process.args} sent too few alerts to be timed")


def _spikes(process: Process, alerts: list[bytes], feed: Feed, last: Mark) -> int:
    """Check that each spike so far was announced, and return how many there were."""
    fields = [json.loads(alert) for alert in alerts]
    found = {feed.index(alert) for alert in fields if float(alert["value"]) == SPIKE}
    # A spike just after a false alarm joins that incident, and shows as its peak.
    closing_after = MOST_QUIET_READINGS * feed.series
    found |= {feed.index(alert) - closing_after for alert in fields if alert.get("peak") == SPIKE}
    planted = np.flatnonzero(feed.is_spike(np.arange(last.reached - closing_after)))
    if missed := set(planted.tolist()) - found:
        raise SystemExit(f"{process.args} missed {len(missed)} of {len(planted)} spikes")
    return len(planted)
