"""What a window costs: `python -m benchmarks.windows`.

Whole runs over one JSON Lines file, with state, with and without `--window 5m` in alternating
rounds. Memory is what the window stage alone allocates for 20,000 series.
"""

import os
import shutil
import tempfile
import time
import tracemalloc
from pathlib import Path
from statistics import median

os.environ.setdefault("POLARS_MAX_THREADS", "1")

import numpy as np
import polars as pl

from benchmarks.support import report
from benchmarks.support.feed import START, Feed, write_frames
from monitor.cli.wiring import assemble
from monitor.config import load_settings
from monitor.config.policy import Policy
from monitor.core.batch import Batch
from monitor.stages import Stages

READINGS, ROUNDS = 4_000_000, 3
FEEDS = ((1, 1), (1000, 1), (1000, 15), (1000, 60))
"""Series, and the seconds between the readings of each."""


def cpu_seconds(path: Path, **flags: str) -> float:
    shutil.rmtree(state := path.with_name("state"), ignore_errors=True)
    flags |= {"input": str(path), "state": str(state), "alerts": os.devnull}
    policy, began = Policy(load_settings(flags)), time.process_time()
    assemble(policy).run()
    return time.process_time() - began


def bytes_a_series(count: int = 20_000) -> float:
    stages = Stages(Policy(load_settings({"window": "5m"})))
    stages.process(Batch.of("first", np.array([START], float), np.ones(1)))
    names = [f"latency{{service=api-{number}}}" for number in range(count)]
    batch = Batch.of(names, np.full(count, START, float), np.ones(count))
    tracemalloc.start()
    stages.process(batch)
    return tracemalloc.get_traced_memory()[0] / count


def main() -> None:
    report.header("Series", "Readings a window", "Detector", "Plain", "Windowed", "Share")
    with tempfile.TemporaryDirectory() as folder:
        for series, gap in FEEDS:
            times = START + (pl.col("time") - START) // 60 * gap
            frames = Feed(series, READINGS, spike_every=READINGS).frames()
            path = write_frames(
                (each.with_columns(time=times) for each in frames), Path(folder, "a.jsonl")
            )
            for detector in ("auto", "normal"):
                rounds = [
                    (
                        cpu_seconds(path, detector=detector),
                        cpu_seconds(path, detector=detector, window="5m"),
                    )
                    for _ in range(ROUNDS)
                ]
                rates = (report.rate(READINGS / median(each)) for each in zip(*rounds, strict=True))
                share = median(plain / windowed for plain, windowed in rounds)
                report.row(f"{series:,}", 300 // gap, f"`{detector}`", *rates, f"{share:.0%}")
    print(f"\nThe window stage holds {bytes_a_series():,.0f} bytes a series.")


if __name__ == "__main__":
    main()
