"""Learning history from a real Prometheus: our CPU time and memory, against the server's.

python -m benchmarks.prometheus_history FOLDER [--days 14] [--series 1000]

The first run fills FOLDER by promtool, which takes some minutes. Later runs reuse it.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.support.processes import Monitor, cpu_seconds, running
from benchmarks.support.report import header, row
from tests.support.prometheus_history import Stored, backfill

STEP, BLOCK, END = 60, 18 * 3600, 1_767_225_600
GAUGE, RATE = "load", "rate(requests_total[5m])"
METRICS = {60: ("load", "requests_total"), 15: ("requests_total",)}
"""By the seconds between their scrapes."""


def make_history(folder: Path, days: int, series: int, scrape: int) -> None:
    """A gauge and a counter for each host, with a daily cycle and noise."""
    random, totals = np.random.default_rng(0), np.zeros((series, 1))
    levels, phases = random.uniform(10, 100, (series, 1)), random.uniform(0, 1, (series, 1))
    start = END - days * 86400 - 300
    for first in range(start // BLOCK * BLOCK, END, BLOCK):
        times = np.arange(max(first, start), min(first + BLOCK, END), scrape)
        usual = levels * (1 + 0.3 * np.sin(2 * np.pi * (times / 86400 + phases)))
        counts = totals + random.poisson(scrape * usual).cumsum(axis=1)
        totals, gauges = counts[:, -1:], random.normal(usual, 1).round(2)
        lines = [
            pl.DataFrame(
                {
                    "series": pl.Series(
                        [f'{metric}{{host="host-{host}"}}' for host in range(series)]
                    ).gather(np.repeat(np.arange(series), len(times))),
                    "value": values.ravel(),
                    "time": np.tile(times, series),
                }
            ).write_csv(include_header=False, separator=" ", quote_style="never")
            for metric, values in (("load", gauges), ("requests_total", counts))
            if metric in METRICS[scrape]
        ]
        backfill(folder, "".join(lines))
    (folder / "made").touch()


def learn(stored: Stored, query: str, days: int, series: int, encoding: str) -> list[str]:
    """From the monitor's start until it has committed every reading, on a server just started."""
    with stored.running() as server, tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "monitor.yaml")).write_text(
            f"prometheus_headers: {{Accept-Encoding: {encoding}}}\nstate: {folder}/state"
        )
        words = [stored.address, "-c", config, "--query", query, "--since", END - days * 86400]
        before = cpu_seconds(server.pid)
        with running(Monitor(words)) as monitor:
            while monitor.metric("monitor_readings_total") < days * 86400 // STEP * series:
                time.sleep(1)
            ours, theirs = monitor.cpu_seconds(), cpu_seconds(server.pid) - before
            wall, peak = monitor.wall_seconds(), monitor.megabytes("VmHWM")
    return [f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}", f"{wall:.0f}", f"{peak:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--days", type=int, default=14)
    parser.add_argument("--series", type=int, default=1000)
    args, servers = parser.parse_args(), {}
    for scrape in METRICS:
        folder = args.folder / f"{args.days}d-{args.series}-{scrape}s"
        if not (folder / "made").exists():
            folder.mkdir(parents=True)
            make_history(folder, args.days, args.series, scrape)
        servers[scrape] = Stored(folder, lookback="5m")
    learn(servers[60], GAUGE, 1, args.series, "identity")  # Fills the cache of compiled kernels.
    figures = ("Our CPU s", "Server's CPU s", "Ratio", "Wall s", "Our peak MB")
    header("Query", "Scraped every", "Days", "Compressed", *figures)
    for query, scrape, days, encoding in (
        (RATE, 15, args.days, "identity"),
        (RATE, 60, args.days, "identity"),
        (GAUGE, 60, args.days, "gzip"),
        (GAUGE, 60, args.days, "identity"),
        (GAUGE, 60, min(args.days, 2), "identity"),
    ):
        case = f"`{query}`", f"{scrape} s", days, "yes" if encoding == "gzip" else "no"
        row(*case, *learn(servers[scrape], query, days, args.series, encoding))


if __name__ == "__main__":
    main()
