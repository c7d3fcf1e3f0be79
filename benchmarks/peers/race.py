"""One contender's run, followed from outside by the alerts that it sends."""

import json
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.peers.contenders import Peer, Product
from benchmarks.support.feed import Feed
from benchmarks.support.processes import Process, new_lines, running
from benchmarks.support.topics import Topics

LOOK_EVERY = 0.002
SETTLING = 0.2
"""Seconds after the first alert that are left out, while queues fill."""
PATIENCE = 120.0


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
    """Stop it that long after its first alert, or before the end of the feed could slow it."""
    alerts, marks = [], []
    with running(process):
        while not marks or (
            marks[-1].wall - marks[0].wall < SETTLING + seconds
            and marks[-1].reached < 0.95 * feed.readings
        ):
            time.sleep(LOOK_EVERY)
            if news := arrived():
                spent = process.cpu_seconds(), process.wall_seconds()
                alerts += news
                # Before the spikes begin, alerts are too few to show progress.
                if (reached := feed.index(json.loads(news[-1]))) >= feed.calm_rounds * feed.series:
                    marks.append(Mark(reached, *spent))
            process.check()
            if process.wall_seconds() > PATIENCE:
                raise SystemExit(f"{process.args} sent too few alerts in {PATIENCE:.0f} s")
    first = next(mark for mark in marks if mark.wall >= marks[0].wall + SETTLING)
    readings, cpu, wall = np.subtract(marks[-1], first)
    spikes = _check_spikes(
        process, {feed.index(json.loads(alert)) for alert in alerts}, feed, marks[-1]
    )
    start_up = marks[0].wall - marks[0].reached * wall / readings
    return Lap(readings / cpu, readings / wall, start_up, spikes)


def _check_spikes(process: Process, alerted: set[int], feed: Feed, last: Mark) -> int:
    # Bytewax sends a batch's alerts series by series, so its last batch may be incomplete.
    planted = np.flatnonzero(feed.is_spike(np.arange(last.reached - 20_000)))
    if missed := set(planted.tolist()) - alerted:
        raise SystemExit(f"{process.args} missed {len(missed)} of {len(planted)} spikes")
    return len(planted)
