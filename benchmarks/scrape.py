"""What metrics and the live page cost: `python -m benchmarks.scrape`. Needs Linux.

A real `monitor run` reads JSON Lines from a pipe. Throughput is readings per CPU second of that
process, in rounds that alternate between nobody watching and a scrape plus a page refresh a second.
"""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median, quantiles
from threading import Event, Thread
from urllib.request import ProxyHandler, build_opener

import numpy as np

from monitor.backends.base import Status
from monitor.batch import Batch
from monitor.config import load_settings
from monitor.detect.policy import Policy
from monitor.detect.shards import Shards
from monitor.observe.observer import Observer

ROUNDS = 20
ROUND_SECONDS = 0.9
IDLE_SECONDS = 10.0
SCRAPES = 15


class Running:
    def __init__(self, process: subprocess.Popen, series: int) -> None:
        self._input, self._readings = process.stdin, max(series, 100_000)
        values = np.random.default_rng(0).normal(50, 2, self._readings).tolist()
        records = (
            f'{{"series":"s{at % series}","value":{x:.3f}}}\n' for at, x in enumerate(values)
        )
        self._text = "".join(records).encode()
        found = (re.search(rb"http://\S+/", line) for line in process.stderr)
        self._url = next(filter(None, found))[0].decode()

    def feed(self) -> int:
        self._input.write(self._text)
        self._input.flush()
        return self._readings

    def get(self, path: str) -> bytes:
        with build_opener(ProxyHandler({})).open(self._url + path) as response:
            return response.read()

    def watch(self) -> None:
        self.get("metrics")
        self.get("live.json")

    def cpu_seconds(self) -> float:
        return float(re.search(rb"\nprocess_cpu_seconds_total (\S+)", self.get("metrics"))[1])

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
def running(series: int) -> Iterator[Running]:
    words = ["run", "-", "--format", "json", "--detector", "normal", "--listen", "127.0.0.1:0"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-m", "monitor", *words], **pipes) as process:
        try:
            monitor = Running(process, series)
            monitor.feed()
            yield monitor
        finally:
            process.kill()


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


def cost_of_watching(monitor: Running) -> str:
    losses = []
    for _ in range(ROUNDS):
        alone = monitor.throughput()
        with meanwhile(monitor.watch, 1.0):
            losses.append(1 - monitor.throughput() / alone)
    lower, middle, upper = quantiles(losses)
    return f"{middle:.1%} (quartiles {lower:.1%} and {upper:.1%})"


def cpu_milliseconds_a_watch(monitor: Running) -> float:
    before = monitor.cpu_seconds()
    for _ in range(SCRAPES):
        monitor.watch()
    return 1000 * (monitor.cpu_seconds() - before) / SCRAPES


def idle_share(monitor: Running) -> float:
    time.sleep(1)
    before = monitor.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    return (monitor.cpu_seconds() - before) / IDLE_SECONDS


def nanoseconds_a_reading(series: int, size: int = 10_000) -> float:
    settings = load_settings({"detector": "normal", "listen": "off"}, environ={})
    observer, shards = Observer(settings), Shards(Policy(settings))
    engine, chance, costs = shards.open(0, {}), np.random.default_rng(0), []
    names = [f"s{at % series}" for at in range(size)]
    for number in range(200):
        seconds = (number * size + np.arange(size)) // series
        batch = Batch.of(names, seconds.astype(float), chance.normal(50, 2, size))
        outcome, started = engine.process(batch), time.thread_time()
        observer.scored(engine, batch, outcome, 0.0)
        costs.append(time.thread_time() - started)
        observer.turned(shards, Status(), settled=True)
    return 1e9 * median(costs) / size


def measures() -> Iterator[tuple[str, str]]:
    for series in (1, 1000, 10_000):
        yield f"Observing a reading, {series:,} series", f"{nanoseconds_a_reading(series):.1f} ns"
    with running(1000) as monitor:
        yield "Throughput lost to a scrape and a page refresh a second", cost_of_watching(monitor)
        yield "CPU for one of each", f"{cpu_milliseconds_a_watch(monitor):.0f} ms"
        yield "Idle, 1,000 series", f"{idle_share(monitor):.2%} of a core"
    with running(1_000_000) as monitor:
        for _ in range(2):
            monitor.feed()
        yield "Scrape, 1 million series, idle", monitor.scrape_milliseconds()
        with meanwhile(monitor.feed, 0.0):
            yield "Scrape, 1 million series, under full load", monitor.scrape_milliseconds()


if __name__ == "__main__":
    print("| Measure | Result |\n|---|---|")
    for measure, result in measures():
        print(f"| {measure} | {result} |", flush=True)
