"""`monitor run` and its peers on the same 1,000 series, from Kafka, CSV and two JSON Lines files.

Each is a process of its own. Its alerts show how far it has read, and its rate is taken between
two of them, so nobody's start-up counts. Rates are medians of interleaved rounds.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.peers import race
from benchmarks.peers.contenders import AUTO, CONTENDERS, NORMAL
from benchmarks.peers.mixed import MixedFeed
from benchmarks.support import report
from benchmarks.support.feed import Feed
from benchmarks.support.topics import scratch_topics

SERIES = 1000
READINGS = {"kafka": 8_000_000, "jsonl": 30_000_000, "csv": 40_000_000, "mixed": 12_000_000}
TITLES = {"kafka": "Kafka", "jsonl": "JSON Lines", "csv": "CSV", "mixed": "Mixed JSON Lines"}


def compare(kind: str, run: Callable[..., race.Lap], rounds: int, seconds: float) -> None:
    laps = {each: [] for each in CONTENDERS if kind == "kafka" or each.reads_files}
    for product in (NORMAL, AUTO):
        run(product, seconds=0)  # Compiles the kernels, if they are not cached.
    for _ in range(rounds):
        for contender, own in laps.items():
            own.append(run(contender, seconds=seconds))
    report.header(
        TITLES[kind], "Per CPU second", "Per wall second", "Start-up", "Spikes found",
        "Lead of `normal`, CPU (range)", "Wall",
    )  # fmt: skip
    for contender, own in laps.items():
        per_cpu, per_wall, start_up, _ = map(median, zip(*own, strict=True))
        pairs = list(zip(laps[NORMAL], own, strict=True))
        leads = [ours.per_cpu_second / theirs.per_cpu_second for ours, theirs in pairs]
        wall_lead = median(ours.per_wall_second / theirs.per_wall_second for ours, theirs in pairs)
        lead = f"{median(leads):.2f}x ({min(leads):.2f} to {max(leads):.2f})", f"{wall_lead:.2f}x"
        report.row(
            contender.name, report.rate(per_cpu), report.rate(per_wall), f"{start_up:.1f} s",
            f"all {sum(lap.spikes for lap in own):,}", *(("", "") if contender is NORMAL else lead),
        )  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one short round on half the data")
    parser.add_argument("--input", choices=READINGS, action="append", help="only this one")
    args = parser.parse_args()
    rounds, seconds, share = (1, 1.0, 0.5) if args.quick else (3, 2.5, 1.0)
    for kind in args.input or READINGS:
        feed = (MixedFeed if kind == "mixed" else Feed)(SERIES, int(READINGS[kind] * share))
        if kind == "kafka":
            with scratch_topics() as topics:
                run = partial(race.on_kafka, feed=feed, topics=topics, topic=topics.fill(feed))
                os.sync()  # Or the first commits would wait for the feed to reach the disk.
                compare(kind, run, rounds, seconds)
        else:
            with tempfile.TemporaryDirectory() as folder:
                path = feed.write(Path(folder, "feed.csv" if kind == "csv" else "feed.jsonl"))
                run = partial(race.on_file, feed=feed, path=path)
                os.sync()
                compare(kind, run, rounds, seconds)


if __name__ == "__main__":
    main()
