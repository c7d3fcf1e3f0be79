"""What state costs a file run: `python -m benchmarks.durability [DETECTOR...]`. Needs Linux.

Throughput compares whole runs over one JSON Lines file, with and without `--state`, in alternating
rounds; the run with state includes its last checkpoint. Latency and idle CPU are those of a real
`monitor run --follow` process.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

os.environ.setdefault("POLARS_MAX_THREADS", "1")

import numpy as np
import polars as pl

from monitor.backends.local import LocalBackend
from monitor.config import load_settings
from monitor.detect.policy import Policy
from monitor.detect.shards import Shards
from monitor.pipeline.assemble import assemble
from monitor.pipeline.schedule import CHECKPOINT_EVERY

START = 1_767_225_600
READINGS = {1_000: 3_000_000, 100_000: 8_000_000}
SPIKE_SHARE = 1e-4
ROUNDS = 3
LIVE_SERIES, LIVE_WARM_UP, LIVE_SPIKES = 1_000, 600, 200
IDLE_SECONDS = 5.0


def write_feed(path: Path, series: int, readings: int, spike_share: float) -> None:
    chance, index = np.random.default_rng(0), np.arange(readings)
    values = chance.normal(50, 2, readings) + 60 * (chance.random(readings) < spike_share)
    frame = pl.DataFrame({"time": START + 60 * (index // series), "series": index % series})
    names = pl.format("sensor-{}", "series").alias("series")
    frame.with_columns(names, value=values.round(3)).write_ndjson(path)


def policy_for(feed: Path, detector: str, state: Path | None) -> Policy:
    flags = {"input": str(feed), "detector": detector, "alerts": os.devnull}
    return Policy.load(load_settings(flags | ({"state": str(state)} if state else {})))


def timed_run(feed: Path, detector: str, state: Path | None) -> tuple[float, float]:
    """CPU and wall seconds."""
    if state:
        shutil.rmtree(state, ignore_errors=True)
    policy, cpu, wall = policy_for(feed, detector, state), time.process_time(), time.perf_counter()
    assemble(policy).run()
    return time.process_time() - cpu, time.perf_counter() - wall


def restore_seconds(feed: Path, detector: str, state: Path, series: int) -> float:
    policy, began = policy_for(feed, detector, state), time.perf_counter()
    backend = LocalBackend(policy.settings, Shards(policy))
    seconds = time.perf_counter() - began
    assert backend.status().ready
    assert len(backend.shards.engines[0]) == series
    backend.close()
    return seconds


def cost_row(feed: Path, detector: str, series: int) -> str:
    state = feed.with_name("state")
    rounds = [
        (timed_run(feed, detector, None), timed_run(feed, detector, state)) for _ in range(ROUNDS)
    ]
    cpu, wall = (median(1 - plain[at] / kept[at] for plain, kept in rounds) for at in (0, 1))
    rate = READINGS[series] / median(kept[0] for _, kept in rounds)
    restore = median(restore_seconds(feed, detector, state, series) for _ in range(ROUNDS))
    size = sum(path.stat().st_size for path in state.iterdir())
    return (
        f"| `{detector}` | {series:,} | {rate / 1e6:.2f}M | {cpu:.0%} | {wall:.0%} "
        f"| {restore:.2f} s | {size / 1e6:.1f} MB |"
    )


def cpu_seconds(process: subprocess.Popen) -> float:
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def latencies(process: subprocess.Popen, feed: Path) -> list[float]:
    """Seconds from appending a minute's readings, one of them a spike, to that spike's alert."""
    found, chance = [], random.Random(0)
    with feed.open("a") as file:
        for spike in range(LIVE_SPIKES + 1):
            stamp = START + 60 * (LIVE_WARM_UP + spike)
            values = [1000 if at == spike else chance.gauss(50, 2) for at in range(LIVE_SERIES)]
            text = "".join(
                f'{{"time":{stamp},"series":"sensor-{at}","value":{value:.3f}}}\n'
                for at, value in enumerate(values)
            )
            time.sleep(chance.uniform(0, 0.04))
            began = time.perf_counter()
            print(text, end="", file=file, flush=True)
            wanted = b'"status":"firing","kind":"anomaly","series":"sensor-%d"' % spike
            next(line for line in process.stdout if wanted in line and b'"value":1000' in line)
            found.append(time.perf_counter() - began)
    return found[1:]  # The first waits for the start and the warm-up.


def live_row(folder: Path, detector: str) -> str:
    feed = folder / "live.jsonl"
    write_feed(feed, LIVE_SERIES, LIVE_SERIES * LIVE_WARM_UP, spike_share=0)
    command = [sys.executable, "-m", "monitor", "run", feed, "--follow", "--detector", detector]
    command += ["--state", folder / f"live-{detector}", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            seconds = latencies(process, feed)
            time.sleep(CHECKPOINT_EVERY + 1)  # The last readings' checkpoint is not idle work.
            before = cpu_seconds(process)
            time.sleep(IDLE_SECONDS)
            idle = (cpu_seconds(process) - before) / IDLE_SECONDS
        finally:
            process.kill()
    p99 = quantiles(seconds, n=100)[-1]
    return f"| `{detector}` | {median(seconds) * 1e3:.0f} ms | {p99 * 1e3:.0f} ms | {idle:.2%} |"


def main(detectors: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print("| Detector | Series | Readings per CPU s | CPU cost | Wall cost | Restore | Size |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for series, readings in READINGS.items():
            write_feed(feed := folder / "feed.jsonl", series, readings, SPIKE_SHARE)
            os.sync()  # Or the first commit would wait for the feed to reach the disk.
            for detector in detectors:
                print(cost_row(feed, detector, series), flush=True)
        print("\n| Detector | Append to alert, median | p99 | Idle, share of a core |")
        print("|---|--:|--:|--:|")
        for detector in detectors:
            print(live_row(folder, detector), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["normal", "auto"])
