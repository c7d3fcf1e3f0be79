"""Whole commands on large inputs. A rate leaves out what the command takes on a short input."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from benchmarks.support import report
from benchmarks.support.feed import SPIKE, Feed, json_lines, write_frames
from benchmarks.support.processes import MONITOR, Cost, Monitor, Process, running

SHORT = Feed(series=10, readings=5000)
COLUMNS = 10
NORMAL = "--detector", "normal"

Shape = Callable[[pl.DataFrame], pl.DataFrame]


def long(frame: pl.DataFrame) -> pl.DataFrame:
    return frame


def wide(frame: pl.DataFrame) -> pl.DataFrame:
    """Ten readings to a record."""
    columns = {f"c{at}": frame["value"].gather_every(COLUMNS, at) for at in range(COLUMNS)}
    return frame.gather_every(COLUMNS).drop("value").with_columns(**columns)


def tagged(frame: pl.DataFrame) -> pl.DataFrame:
    """As collectors write it: several naming fields, ISO times, every digit of the value."""
    return frame.select(
        reading=pl.col("value") * 1.0000001,
        host=pl.col("series"),
        metric=pl.lit("cpu_load"),
        timestamp=pl.from_epoch("time").dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    )


def labelled(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(label=(pl.col("value") == SPIKE).cast(pl.Int8))


class Input:
    """A feed as a file, beside a short one of the same form."""

    def __init__(self, folder: Path, feed: Feed, suffix: str = "csv", shape: Shape = long) -> None:
        self.readings = feed.readings - SHORT.readings
        self.short, self.full = (
            write_frames(map(shape, each.frames()), folder / f"{name}.{suffix}")
            for name, each in (("short", SHORT), ("full", feed))
        )
        os.sync()  # Or the first commit would wait for the feed to reach the disk.

    def measure(self, command: Callable[[Path], Cost]) -> tuple[float, Cost]:
        """Readings per CPU second, and the cost of the whole run."""
        start_up = min(command(self.short).cpu for _ in range(2))  # The first may compile.
        cost = command(self.full)
        return self.readings / (cost.cpu - start_up), cost


def run(path: Path, words: tuple[str, ...] = NORMAL) -> Cost:
    with tempfile.TemporaryDirectory() as state:
        return Monitor([path, *words, "--state", state]).finish()


def offline(path: Path, words: tuple[str, ...]) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        return Process([*MONITOR, *words, path, "-o", Path(scratch, "output")]).finish()


def series(folder: Path) -> None:
    report.header("Records", "Series", "Readings", "Per CPU second", "Share", "Peak memory")
    cases = [
        ("JSON Lines", "jsonl", long, {1000: 20, 1: 20, 100_000: 20, 1_000_000: 60}),
        ("CSV, with labels", "csv", tagged, {1000: 10, 1_000_000: 60}),
    ]
    for title, suffix, shape, sizes in cases:
        rates = {}
        for count, millions in sizes.items():
            feed = Feed(count, millions * 1_000_000, calm_rounds=40)
            rates[count], cost = Input(folder, feed, suffix, shape).measure(run)
            speed = report.rate(rates[count]), f"{rates[count] / rates[1000]:.0%}"
            report.row(title, f"{count:,}", f"{millions}M", *speed, f"{cost.megabytes:.0f} MB")


def detectors(folder: Path) -> None:
    report.header("Detector", "Records", "Series", "Per CPU second", "Peak memory")
    many, few = Feed(1000, 10_000_000), Feed(10, 50_000)
    cases = [
        (many, long, [("normal",), ("auto",), ("score", "--threshold", "100")]),
        (many, wide, [("normal",), ("auto",), ("hotelling",)]),
        (few, long, [("river:HalfSpaceTrees",)]),
    ]
    for feed, shape, choices in cases:
        data = Input(folder, feed, shape=shape)
        for words in choices:
            rate, cost = data.measure(partial(run, words=("--detector", *words)))
            cells = f"{feed.series:,}", report.rate(rate), f"{cost.megabytes:.0f} MB"
            report.row(f"`{words[0]}`", shape.__name__, *cells)


def commands(folder: Path) -> None:
    report.header("Command", "1M readings", "10M readings", "Growth", "Per CPU second", "Memory")
    tenth = write_frames(map(labelled, Feed(100, 1_000_000).frames()), folder / "tenth.csv")
    data = Input(folder, Feed(100, 10_000_000), shape=labelled)
    jobs = {
        "run": run,
        "fit": partial(offline, words=("fit", *NORMAL)),
        "score": partial(offline, words=("score", *NORMAL)),
        "calibrate": partial(offline, words=("calibrate", "--label", "label", "--force", *NORMAL)),
    }
    for name, job in jobs.items():
        (rate, cost), less = data.measure(job), job(tenth)
        times = f"{less.cpu:.2f} s", f"{cost.cpu:.2f} s", f"{cost.cpu / less.cpu:.1f}x"
        report.row(f"`{name}`", *times, report.rate(rate), f"{cost.megabytes:.0f} MB")


def memory(folder: Path) -> None:
    report.header("Readings through a pipe", "Resident memory", "CPU since the first million")
    chunks: Iterator[bytes] = map(json_lines, Feed(1000, 101_000_000).frames())
    with running(Monitor(["-", "--format", "json", *NORMAL], stdin=subprocess.PIPE)) as monitor:
        monitor.stdin.write(next(chunks))
        start_up, sent = monitor.cpu_seconds(), 0
        for millions in (10, 20, 50, 100):
            monitor.stdin.writelines(islice(chunks, millions - sent))
            cpu, sent = monitor.cpu_seconds() - start_up, millions
            report.row(f"{millions}M", f"{monitor.megabytes():.1f} MB", f"{cpu:.2f} s")
