"""What metrics and the live page cost: `python -m benchmarks.scrape`. Needs Linux.

A real `monitor run` reads JSON Lines from a pipe. Throughput is readings per CPU second of that
process, in rounds that alternate between nobody watching and a scrape plus a page refresh a second.
"""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median, quantiles
from threading import Event, Thread

import numpy as np

from benchmarks.support.feed import Feed, json_lines
from benchmarks.support.processes import Monitor, running
from monitor.config import load_settings
from monitor.config.policy import Policy
from monitor.core.batch import Batch
from monitor.observe.observer import Observer
from monitor.state.backend import Shards, Status

ROUNDS = 20
ROUND_SECONDS = 0.9
SCRAPES = 15


class Piped(Monitor):
    def __init__(self, series: int) -> None:
        super().__init__(["-", "--format", "json", "--detector", "normal"], stdin=subprocess.PIPE)
        self._readings = max(series, 100_000)
        calm = Feed(series, self._readings, calm_rounds=self._readings)
        self._text = json_lines(calm.frame(0, self._readings).drop("time"))
        self.feed()

    def feed(self) -> int:
        self.stdin.write(self._text)
        self.stdin.flush()
        return self._readings

    def watch(self) -> None:
        self.get("metrics")
        for view in ("live", "series", "incidents", "feedback"):
            self.get(f"{view}.json")

    def throughput(self) -> float:
        before, readings, deadline = self.cpu_seconds(), 0, time.monotonic() + ROUND_SECONDS
        while time.monotonic() < deadline:
            readings += self.feed()
        return readings / (self.cpu_seconds() - before)

    def scrape_milliseconds(self) -> str:
        times = []
        for _ in range(SCRAPES):
            started = time.perf_counter()
            self.get("metrics")
            times.append(1000 * (time.perf_counter() - started))
            time.sleep(0.1)
        return f"{median(times):.0f} ms (slowest {max(times):.0f} ms)"


@contextmanager
def meanwhile(action: Callable[[], object], pause: float) -> Iterator[None]:
    done = Event()

    def repeat() -> None:
        while not done.is_set():
            action()
            done.wait(pause)

    thread = Thread(target=repeat)
    thread.start()
    yield
    done.set()
    thread.join()


def cost_of_watching(monitor: Piped) -> str:
    losses = []
    for _ in range(ROUNDS):
        alone = monitor.throughput()
        with meanwhile(monitor.watch, 1.0):
            losses.append(1 - monitor.throughput() / alone)
    lower, middle, upper = quantiles(losses)
    return f"{middle:.1%} (quartiles {lower:.1%} and {upper:.1%})"


def cpu_milliseconds_a_watch(monitor: Piped) -> float:
    before = monitor.cpu_seconds()
    for _ in range(SCRAPES):
        monitor.watch()
    return 1000 * (monitor.cpu_seconds() - before) / SCRAPES


def nanoseconds_a_reading(series: int, size: int = 10_000) -> float:
    settings = load_settings({"detector": "normal", "listen": "off"}, environ={})
    observer, shards = Observer(settings), Shards(Policy(settings))
    engine, chance, costs = shards.open(0, {}), np.random.default_rng(0), []
    names = [f"s{at % series}" for at in range(size)]
    for number in range(200):
        seconds = (number * size + np.arange(size)) // series
        batch = Batch.of(names, seconds.astype(float), chance.normal(50, 2, size))
        outcome, started = engine.process(batch), time.thread_time()
        observer.scored(engine, outcome, 0.0)
        costs.append(time.thread_time() - started)
        observer.turned(shards, Status(), settled=True)
    return 1e9 * median(costs) / size


def measures() -> Iterator[tuple[str, str]]:
    for series in (1, 1000, 10_000):
        yield f"Observing a reading, {series:,} series", f"{nanoseconds_a_reading(series):.1f} ns"
    with running(Piped(1000)) as monitor:
        yield "Throughput lost to a scrape and a page refresh a second", cost_of_watching(monitor)
        yield "CPU for one of each", f"{cpu_milliseconds_a_watch(monitor):.0f} ms"
    with running(Piped(1_000_000)) as monitor:
        for _ in range(2):
            monitor.feed()
        yield "Scrape, 1 million series, idle", monitor.scrape_milliseconds()
        with meanwhile(monitor.feed, 0.0):
            yield "Scrape, 1 million series, under full load", monitor.scrape_milliseconds()


if __name__ == "__main__":
    print("| Measure | Result |\n|---|---|")
    for measure, result in measures():
        print(f"| {measure} | {result} |", flush=True)
