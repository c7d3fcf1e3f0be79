"""What `auto` costs beside `normal`: CPU time a reading, and bytes a series.

    python -m benchmarks.auto_cost

"Detector" is the detector's own pass over a batch. "Engine" adds the work that every detector
shares: finding each series, its clocks and its sensor faults. The series are ten days old, so that
every view is at work.
"""

import time

import numpy as np

from monitor.core.batch import Batch
from monitor.detect.records import SERIES
from tests.support.detection import START, engine

BATCH = 20_000
GAP = 900.0
AGE = 960
TIMED_BATCHES = 50


def batches(series):
    """A daily cycle with heavy-tailed noise, each series reporting in turn."""
    random, rounds = np.random.default_rng(0), BATCH // series
    names = [f"sensor-{number}" for number in range(series)] * rounds
    for first in range(0, AGE + (TIMED_BATCHES + 1) * rounds, rounds):
        times = np.repeat(START + GAP * (first + np.arange(rounds)), series)
        values = 50 + 10 * np.sin(2 * np.pi * times / 86400) + random.standard_t(5, BATCH)
        batch = Batch.of(names, times, values)
        yield batch, first >= AGE


def timed(function, seconds):
    def call(*arguments):
        start = time.process_time()
        function(*arguments)
        seconds.append(time.process_time() - start)

    return call


def measure(detector, series):
    """Nanoseconds a reading in the detector and in the engine, and the bytes of a series."""
    running, own, whole = engine(detector=detector), [], []
    for batch, aged in batches(series):
        if not aged:
            running.process(batch, False)
            continue
        scorer = running._catalog.scorers[detector]
        if not own:
            scorer.scan = timed(scorer.scan, own)
        timed(running.process, whole)(batch, False)
    return *(1e9 * np.mean(each) / BATCH for each in (own, whole)), scorer.dtype.itemsize


def main():
    print("| Detector | Series | Detector, ns | Engine, ns | Model, bytes | With shared state |")
    print("|---|---|---|---|---|---|")
    for series in (1, 100, 10_000):
        for detector in ("normal", "auto"):
            own, whole, size = measure(detector, series)
            print(
                f"| `{detector}` | {series:,} | {own:.0f} | {whole:.0f} "
                f"| {size:,} | {size + SERIES.itemsize:,} |"
            )


if __name__ == "__main__":
    main()
