"""How quickly a Kafka run recovers: `python -m benchmarks.failover [DETECTOR]`. Needs Linux.

Workers are real `monitor run` processes with default settings, on a real broker.
"""

import sys
import time
from contextlib import closing
from statistics import median

from benchmarks.support import report
from benchmarks.support.feed import Feed
from benchmarks.support.live import LiveTopic, spiked, wait_until_shared
from benchmarks.support.topics import Topics, messages, scratch_topics
from monitor.config import load_settings
from monitor.state.backend import Shards
from monitor.state.kafka.backend import KafkaBackend
from monitor.state.model_file import load_policy

SERIES, MANY_SERIES, CALM_ROUNDS = 1000, 100_000, 200


def failover_seconds(topics: Topics, detector: str) -> float:
    """From SIGKILL of one of two workers until a spike on every series has raised its alert."""
    calm = CALM_ROUNDS * SERIES
    feed = Feed(SERIES, calm + SERIES, spike_every=1, calm_rounds=CALM_ROUNDS)
    topic, keyed = LiveTopic(topics, detector), messages(feed.frame(0, feed.readings))
    topic.send(keyed[: calm // 2])
    with topic.worker() as victim, topic.worker() as survivor:
        wait_until_shared([victim, survivor])
        topic.send(keyed[calm // 2 : calm])
        topic.wait_until_committed()
        with topic.alerts() as reader:
            victim.kill()
            began, found = time.perf_counter(), set()
            topic.send(keyed[calm:])
            while len(found) < SERIES:
                survivor.check()
                found.update(spiked([each.value() for each in reader.consume(SERIES, 0.01)], feed))
            return time.perf_counter() - began


def restore_seconds(topics: Topics, detector: str) -> float:
    topic = LiveTopic(topics, detector)
    for frame in Feed(MANY_SERIES, 5 * MANY_SERIES).frames():
        topic.send(messages(frame))
    with topic.worker() as worker:
        topic.wait_until_committed()
        worker.terminate()
        worker.wait()
    flags = {"input": topic.url, "group": topic.name, "detector": detector}
    policy, rounds = load_policy(load_settings(flags)), []
    for _ in range(3):
        began, shards = time.perf_counter(), Shards(policy)
        with closing(KafkaBackend(policy.settings, shards)) as backend:
            while not backend.status().ready:
                backend.poll(0.01)
            rounds.append(time.perf_counter() - began)
            assert sum(map(len, shards.engines.values())) == MANY_SERIES
    return median(rounds)


def main(detector: str = "normal") -> None:
    with scratch_topics() as topics:
        report.header(f"`{detector}` on Kafka", "Time")
        waited = failover_seconds(topics, detector)
        report.row("A worker's death to its partitions' next alerts", f"{waited:.1f} s")
        waited = restore_seconds(topics, detector)
        report.row(f"Connecting and restoring {MANY_SERIES:,} series", f"{waited:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
