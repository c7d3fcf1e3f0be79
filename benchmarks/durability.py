"""What state costs a file run: `python -m benchmarks.durability [DETECTOR...]`.

Throughput compares whole runs over one JSON Lines file, with and without `--state`, in alternating
rounds; the run with state includes its last checkpoint.
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

os.environ.setdefault("POLARS_MAX_THREADS", "1")


from benchmarks.support.feed import Feed
from monitor.cli.wiring import assemble
from monitor.config import load_settings
from monitor.config.policy import Policy
from monitor.state.backend import Shards
from monitor.state.model_file import load_policy
from monitor.state.sqlite.backend import SqliteBackend

READINGS = {1_000: 8_000_000, 100_000: 8_000_000}
ROUNDS = 3


def policy_for(feed: Path, detector: str, state: Path | None) -> Policy:
    flags = {"input": str(feed), "detector": detector, "alerts": os.devnull}
    return load_policy(load_settings(flags | ({"state": str(state)} if state else {})))


def timed_run(feed: Path, detector: str, state: Path | None) -> tuple[float, float]:
    """CPU and wall seconds."""
    if state:
        shutil.rmtree(state, ignore_errors=True)
    policy, cpu, wall = policy_for(feed, detector, state), time.process_time(), time.perf_counter()
    assemble(policy).run()
    return time.process_time() - cpu, time.perf_counter() - wall


def restore_seconds(feed: Path, detector: str, state: Path, series: int) -> float:
    policy, began = policy_for(feed, detector, state), time.perf_counter()
    backend = SqliteBackend(policy.settings, Shards(policy))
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


def main(detectors: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print("| Detector | Series | Readings per CPU s | CPU cost | Wall cost | Restore | Size |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for series, readings in READINGS.items():
            feed = Feed(series, readings).write(folder / "feed.jsonl")
            os.sync()  # Or the first commit would wait for the feed to reach the disk.
            for detector in detectors:
                print(cost_row(feed, detector, series), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["normal", "auto"])
