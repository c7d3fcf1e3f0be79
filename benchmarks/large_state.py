"""What a large state costs a live monitor: `python -m benchmarks.large_state`. Needs Linux.

Each series has a history, and then reports every 15 s, in random order. One more series crosses a
limit every 0.4 s, and the delay of its alerts is measured over two whole checkpoints. The
monitor is then stopped and started again.
"""

import argparse
import json
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.support import report
from benchmarks.support.feed import GAP, START, Feed, json_lines
from benchmarks.support.processes import Monitor, new_lines, running
from benchmarks.support.topics import messages, scratch_topics, send
from tests.support.command import wait_for

ROUND_SECONDS, TICKS_A_SECOND = 15, 10
RULES = [{"match": "probe", "max": 1, "detector": "score", "threshold": 9, "silent": False}]


class File:
    def __init__(self, stack: ExitStack, folder: Path, _: argparse.Namespace) -> None:
        feed, alerts, self._state = (folder / name for name in ("in.jsonl", "out.jsonl", "state"))
        self._feed = stack.enter_context(feed.open("ab", buffering=0))
        self._alerts = stack.enter_context(alerts.open("a+b"))
        self.config = {"input": feed, "follow": True, "alerts": alerts, "state": self._state}

    def send(self, frame: pl.DataFrame) -> None:
        self._feed.write(json_lines(frame))

    def alerts(self) -> list[bytes]:
        time.sleep(0.01)
        return new_lines(self._alerts)

    def megabytes(self) -> float:
        return sum(path.stat().st_size for path in self._state.iterdir()) / 1e6


class Topic:
    def __init__(self, stack: ExitStack, _: Path, args: argparse.Namespace) -> None:
        self._topics = topics = stack.enter_context(scratch_topics())
        self._name = name = topics.create(args.partitions)
        topics.broker.create(f"{name}.alerts")
        self._alerts = stack.enter_context(closing(topics.follower(f"{name}.alerts")))
        if args.quota:
            topics.broker.limit_producers(name, args.quota * 1e6)
        self.config = {"input": topics.broker.url(name), "group": name}
        self.config["kafka"] = {"client.id": name}

    def send(self, frame: pl.DataFrame) -> None:
        send(self._topics.producer, self._name, messages(frame))
        self._topics.producer.flush()

    def alerts(self) -> list[bytes]:
        return [message.value() for message in self._alerts.consume(1000, 0.01)]

    def megabytes(self) -> float:
        """Before the broker compacts it, if it is quick enough."""
        (folder,) = self._topics.broker.admin.describe_log_dirs()[0]["log_dirs"]
        (state,) = (t for t in folder["topics"] if t["name"] == f"{self._name}.{self._name}.state")
        return sum(partition["partition_size"] for partition in state["partitions"]) / 1e6


def live(feed: Feed) -> Iterator[pl.DataFrame]:
    """A tick's readings at a time."""
    size, probe = -(-feed.series // (ROUND_SECONDS * TICKS_A_SECOND)), count()
    for first in count(feed.readings, feed.series):
        frame = feed.frame(first, first + feed.series).sample(fraction=1, shuffle=True, seed=first)
        for part in frame.iter_slices(size):
            tick = next(probe)
            row = {"time": START + GAP * first // feed.series, "series": "probe"}
            # Its value says when it was sent.
            row["value"] = time.time() if tick % 4 == 0 else 0.0
            yield pl.concat([part, pl.DataFrame([row] * (1 if tick % 4 == 0 else 8), part.schema)])


def keep_sending(
    send: Callable[[pl.DataFrame], None], frames: Iterator[pl.DataFrame], done: threading.Event
) -> None:
    began = time.monotonic()
    for tick in count(1):
        send(next(frames))
        if done.wait(began + tick / TICKS_A_SECOND - time.monotonic()):
            return


def measure(place: File | Topic, words: list[object], feed: Feed) -> None:
    for frame in feed.frames():
        place.send(frame)
    with running(Monitor(words)) as monitor:
        wait_for(lambda: monitor.metric("monitor_readings_total") >= feed.readings, 1800)
        wait_for(lambda: not monitor.metric("monitor_saving"), 1800)
        done, delays, spans, sizes = threading.Event(), [], [], []
        sender = threading.Thread(target=keep_sending, args=(place.send, live(feed), done))
        sender.start()
        began = looked = 0.0
        while len(spans) < 2:
            fired = [a for a in map(json.loads, place.alerts()) if a["series"] == "probe"]
            delays += [time.time() - a["value"] for a in fired if a["status"] == "firing"]
            if time.monotonic() - looked > 0.5:
                looked, is_saving = time.monotonic(), monitor.metric("monitor_saving")
                if began and not is_saving:
                    spans.append(looked - began)
                    sizes.append(place.megabytes())
                began = (began or looked) if is_saving else 0.0
        done.set()
        sender.join()
        median, most, worst = np.percentile(delays, [50, 99, 100])
        report.row("Alert delay: median, p99, longest", f"{median:.2f}, {most:.2f}, {worst:.2f} s")
        report.row("A checkpoint takes", f"{spans[-1]:.0f} s")
        report.row("Stored after one, and after the next", "{:,.0f}, {:,.0f} MB".format(*sizes))
        report.row("Peak memory while running", f"{monitor.megabytes('VmHWM'):,.0f} MB")
        monitor.terminate()
        monitor.wait()
    with running(Monitor(words)) as monitor:
        wait_for(lambda: monitor.metric("monitor_caught_up"), 1800)
        report.row("From a start to having caught up", f"{monitor.wall_seconds():.0f} s")
        peak, steady = monitor.megabytes("VmHWM"), monitor.megabytes()
        report.row("Memory in that restore: peak, afterwards", f"{peak:,.0f}, {steady:,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=200_000)
    parser.add_argument("--history", type=int, default=60, help="readings of each series")
    parser.add_argument("--detector", default="auto")
    parser.add_argument("--file", action="store_true", help="follow a file instead of a topic")
    parser.add_argument("--partitions", type=int, default=1)
    parser.add_argument("--quota", type=float, default=0, help="for the monitor's writes, in MB/s")
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        place = (File if args.file else Topic)(stack, folder, args)
        settings = place.config | {"detector": args.detector, "rules": RULES}
        (config := folder / "monitor.yaml").write_text(json.dumps(settings, default=str))
        report.header(f"{args.series:,} series of `{args.detector}`", "")
        feed = Feed(args.series, args.series * args.history, calm_rounds=10**6)
        measure(place, ["-c", config], feed)


if __name__ == "__main__":
    main()
