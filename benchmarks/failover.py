"""How quickly a Kafka run alerts and recovers: `python -m benchmarks.failover [DETECTOR]`.

Every figure is taken from outside real `monitor run` processes with default settings, on a real
broker, by sending a spike and waiting for its committed alert. Needs Linux.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from statistics import median, quantiles

import msgspec
import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.durability import IDLE_SECONDS, START, cpu_seconds
from monitor.backends.kafka.backend import KafkaBackend
from monitor.config import load_settings
from monitor.detect.policy import Policy
from monitor.detect.shards import Shards
from tests.support.broker import any_broker
from tests.support.command import running, wait_for

PARTITIONS = 4
RATE, LIVE_SERIES, LIVE_SECONDS, WARM_UP = 50_000, 1_000, 10, 600
SPIKE = 1000.0
MANY_SERIES = 100_000


class Feed:
    """A topic keyed by series, with a reading a minute for each."""

    def __init__(self, broker, detector: str, series: int) -> None:
        self.broker, self.detector, self.series = broker, detector, series
        self.topic = broker.create(partitions=PARTITIONS)
        self.sent = 0
        self._chance = np.random.default_rng(0)
        self._producer = Producer(
            {"bootstrap.servers": broker.address, "queue.buffering.max.messages": 0}
        )

    def send(self, count: int, spikes: range = range(0)) -> None:
        for value in self._chance.normal(50, 2, count).tolist():
            minute, number = divmod(self.sent, self.series)
            name, shown = b"sensor-%d" % number, SPIKE if number in spikes else value
            text = b'{"time":%d,"series":"%s","value":%.3f}' % (START + 60 * minute, name, shown)
            self._producer.produce(self.topic, text, name, number % PARTITIONS)
            self.sent += 1
        self._producer.poll(0)

    def wait_until_committed(self) -> None:
        def committed() -> int:
            offsets = self.broker.admin.list_group_offsets(self.topic)[self.topic]
            return sum(at.offset for at in offsets.values())

        self._producer.flush()
        wait_for(lambda: committed() == self.sent, timeout=300)

    def worker(self):
        words = ["--group", self.topic, "--detector", self.detector, "--listen", "127.0.0.1:0"]
        return running("run", self.broker.url(self.topic), *words, stderr=subprocess.DEVNULL)


@contextmanager
def alert_reader(feed: Feed) -> Iterator[Consumer]:
    settings = {"bootstrap.servers": feed.broker.address, "group.id": "benchmark"}
    with closing(Consumer(settings | {"isolation.level": "read_committed"})) as reader:
        reader.assign([TopicPartition(f"{feed.topic}.alerts", 0, 0)])
        while reader.poll(1.5):
            pass
        yield reader


def spiked(reader: Consumer, timeout: float) -> list[int]:
    """The series whose spikes have just been announced."""
    alerts = [msgspec.json.decode(message.value()) for message in reader.consume(100, timeout)]
    firing = (alert for alert in alerts if alert["value"] == SPIKE and alert["status"] == "firing")
    return [int(alert["series"].removeprefix("sensor-")) for alert in firing]


def latencies(feed: Feed, reader: Consumer) -> tuple[list[float], float]:
    """Seconds from producing each spike to reading its alert, and the rate that was reached."""
    step, sent_at, found = LIVE_SERIES // 10, {}, []
    began, steps = time.perf_counter(), LIVE_SECONDS * RATE // step
    for number in range(steps):
        # Ten in every hundred steps hold a spike, each on a series that has had none.
        spike = feed.sent % LIVE_SERIES + number // 100 if number % 100 % 11 == 0 else -1
        sent_at[spike] = time.perf_counter()
        feed.send(step, range(spike, spike + 1))
        while True:
            found += [time.perf_counter() - sent_at.pop(series) for series in spiked(reader, 0)]
            if time.perf_counter() >= began + (number + 1) * step / RATE:
                break
            time.sleep(0.0005)
    rate = steps * step / (time.perf_counter() - began)
    while sent_at.keys() - {-1}:
        assert time.perf_counter() < began + 20 * LIVE_SECONDS, "some spikes raised no alert"
        found += [time.perf_counter() - sent_at.pop(series) for series in spiked(reader, 0.001)]
    return found, rate


def failover_seconds(feed: Feed, reader: Consumer, victim: subprocess.Popen) -> float:
    """From SIGKILL until a spike on every partition has raised its alert."""
    admin, spikes = feed.broker.admin, range(LIVE_SERIES - PARTITIONS, LIVE_SERIES)
    wait_for(lambda: len(admin.describe_groups([feed.topic])[feed.topic]["members"]) == 2)
    time.sleep(3)
    feed.send(10 * LIVE_SERIES)
    feed.wait_until_committed()
    victim.kill()
    began, waiting = time.perf_counter(), set(spikes)
    feed.send(LIVE_SERIES, spikes)
    while waiting:
        waiting.difference_update(spiked(reader, 0.01))
    return time.perf_counter() - began


def live_rows(broker, detector: str) -> Iterator[str]:
    feed = Feed(broker, detector, LIVE_SERIES)
    feed.send(WARM_UP * LIVE_SERIES)
    with ExitStack() as stack:
        first = stack.enter_context(feed.worker())
        feed.wait_until_committed()
        reader = stack.enter_context(alert_reader(feed))
        seconds, rate = latencies(feed, reader)
        middle, p99 = median(seconds) * 1e3, quantiles(seconds, n=100)[-1] * 1e3
        yield (
            f"| Produce to committed alert at {rate:,.0f} readings/s, median and p99 "
            f"| {middle:.0f} ms, {p99:.0f} ms |"
        )
        time.sleep(6)  # For the last checkpoint.
        before = cpu_seconds(first)
        time.sleep(IDLE_SECONDS)
        yield f"| Idle, share of a core | {(cpu_seconds(first) - before) / IDLE_SECONDS:.2%} |"
        stack.enter_context(feed.worker())
        waited = failover_seconds(feed, reader, first)
        feed.wait_until_committed()
        yield f"| A worker's death to its partitions' next alerts | {waited:.1f} s |"


def restore_row(broker, detector: str) -> str:
    feed = Feed(broker, detector, MANY_SERIES)
    feed.send(5 * MANY_SERIES)
    with feed.worker() as worker:
        feed.wait_until_committed()
        worker.terminate()
        worker.wait()
    flags = {"input": broker.url(feed.topic), "group": feed.topic, "detector": detector}
    policy, rounds = Policy.load(load_settings(flags)), []
    for _ in range(3):
        began, shards = time.perf_counter(), Shards(policy)
        with closing(KafkaBackend(policy.settings, shards)) as backend:
            while not backend.status().ready:
                backend.poll(0.01)
            rounds.append(time.perf_counter() - began)
            assert sum(map(len, shards.engines.values())) == MANY_SERIES
    return f"| Connecting and restoring {MANY_SERIES:,} series | {median(rounds):.2f} s |"


def main(detector: str = "normal") -> None:
    with any_broker() as broker:
        print(f"| `{detector}` on Kafka | |\n|---|--:|")
        for row in live_rows(broker, detector):
            print(row, flush=True)
        print(restore_row(broker, detector))


if __name__ == "__main__":
    main(*sys.argv[1:])
