"""How soon a spike is announced, what waiting costs, and what a second worker costs.

Every figure is taken from outside real `monitor run` processes with default settings.
"""

import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median, quantiles

import numpy as np
from confluent_kafka import Producer

from benchmarks.support import report
from benchmarks.support.feed import Feed
from benchmarks.support.live import LiveTopic, spiked, wait_until_shared
from benchmarks.support.processes import Monitor, new_lines, running
from benchmarks.support.topics import Keyed, Topics, messages, scratch_topics
from monitor.pipeline.schedule import CHECKPOINT_EVERY
from tests.support.command import wait_for

RATE, SECONDS, STEP = 50_000, 12, 100
HISTORY = 200_000
FEED = Feed(series=1000, readings=HISTORY + RATE * SECONDS)
BACKLOG, ROUNDS = 2_000_000, 5
DETECTORS = "normal", "auto"
IDLE_SECONDS = 6.0


def delays(send: Callable[[Keyed], None], arrived: Callable[[], list[bytes]]) -> list[float]:
    """Seconds from when each spike was due to be sent until its alert was read."""
    keyed, found, sent = messages(FEED.frame(HISTORY, FEED.readings)), {}, 0
    spikes = np.count_nonzero(FEED.is_spike(np.arange(HISTORY, FEED.readings)))
    began = time.perf_counter()
    while len(found) < spikes:
        if time.perf_counter() - began > 2 * SECONDS:
            raise SystemExit(f"only {len(found)} of {spikes} spikes raised an alert")
        while sent < min(len(keyed), (time.perf_counter() - began) * RATE):
            send(keyed[sent : (sent := sent + STEP)])
        for index in spiked(arrived(), FEED):
            if index >= HISTORY:
                due = (index - HISTORY) // STEP * STEP / RATE
                found[index] = time.perf_counter() - began - due
        time.sleep(0.0005)
    return list(found.values())


def idle_share(monitor: Monitor) -> float:
    time.sleep(CHECKPOINT_EVERY + 0.5)  # The last readings' checkpoint is not idle work.
    before = monitor.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    return (monitor.cpu_seconds() - before) / IDLE_SECONDS


def show(title: str, detector: str, seconds: list[float], monitor: Monitor) -> None:
    marks = median(seconds), quantiles(seconds, n=100)[-1], max(seconds)
    cells = (f"{1000 * mark:.0f} ms" for mark in marks)
    report.row(title, f"`{detector}`", *cells, f"{idle_share(monitor):.2%}")


def on_kafka(topics: Topics, detector: str) -> None:
    topic = LiveTopic(topics, detector)
    topic.send(messages(FEED.frame(0, HISTORY)))
    with topic.worker() as worker:
        topic.wait_until_committed()
        with topic.alerts() as reader:
            seconds = delays(topic.send, lambda: [each.value() for each in reader.consume(100, 0)])
        show("Produce to committed alert", detector, seconds, worker)


def on_tail(folder: Path, detector: str) -> None:
    path = Feed(FEED.series, HISTORY).write(folder / "feed.jsonl")
    words = [path, "--follow", "--detector", detector, "--state", folder / "state"]
    alerts = folder / "alerts"
    with (
        alerts.open("wb") as output,
        alerts.open("rb") as reader,
        path.open("ab", buffering=0) as file,
        running(Monitor(words, stdout=output)) as monitor,
    ):
        wait_for(lambda: monitor.metric("monitor_readings_total") == HISTORY)
        seconds = delays(
            lambda keyed: file.write(b"".join(line + b"\n" for _, line in keyed)),
            partial(new_lines, reader),
        )
        show("Append to alert", detector, seconds, monitor)


def cpu_a_reading(
    topic: LiveTopic, workers: list[Monitor], producer: Producer, backlog: Keyed
) -> float:
    # Workers see nothing of a transaction until it commits, so they meet it as a backlog.
    producer.begin_transaction()
    topic.send(backlog, producer)
    producer.flush()
    before = sum(map(Monitor.cpu_seconds, workers))
    producer.commit_transaction()
    topic.wait_until_committed()
    return (sum(map(Monitor.cpu_seconds, workers)) - before) / len(backlog)


def cost_of_workers(topics: Topics) -> None:
    """One worker and a pair take turns at the same backlogs, each team on a topic of its own."""
    feed, teams = Feed(FEED.series, HISTORY + ROUNDS * BACKLOG), []
    producer = topics.new_producer({"transactional.id": topics.prefix})
    producer.init_transactions()
    with ExitStack() as stack:
        for size in (1, 2):
            topic = LiveTopic(topics, "normal")
            topic.send(messages(feed.frame(0, HISTORY)))
            teams.append((topic, [stack.enter_context(topic.worker()) for _ in range(size)]))
            wait_until_shared(teams[-1][1])
            topic.wait_until_committed()
        starts = range(HISTORY, feed.readings, BACKLOG)
        backlogs = (messages(feed.frame(first, first + BACKLOG)) for first in starts)
        rounds = [[cpu_a_reading(*team, producer, each) for team in teams] for each in backlogs]
    more = [pair / alone - 1 for alone, pair in rounds]
    report.header("CPU a reading, one worker", "Two workers", "Difference (range)")
    report.row(
        *(f"{1e9 * median(costs):.0f} ns" for costs in zip(*rounds, strict=True)),
        f"{median(more):+.0%} ({min(more):+.0%} to {max(more):+.0%})",
    )


def main() -> None:
    report.header(f"At {RATE:,} readings/s", "Detector", "Median", "p99", "Slowest", "Idle CPU")
    for detector in DETECTORS:
        with tempfile.TemporaryDirectory() as folder:
            on_tail(Path(folder), detector)
    with scratch_topics() as topics:
        for detector in DETECTORS:
            on_kafka(topics, detector)
        cost_of_workers(topics)


if __name__ == "__main__":
    main()
