"""`monitor run` on each text format against the usual river loop, and the cost of bad records.

Both sides do the whole job on the same file of 1,000 series, and are timed in CPU seconds after a
warm-up, as the median of interleaved rounds. The loop reads the file's first rows only.
"""

import csv
import json
import logging
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import cache, partial
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.peers.usual import Reading, watch
from benchmarks.support.feed import START
from monitor.cli import main as monitor

READINGS, LOOP_READINGS, SERIES, ROUNDS = 1_000_000, 30_000, 1000, 5
CHANNELS = "abcdefghij"
LOOP_WARM_UP = 5
"""Short, so that the loop scores most of the few readings that it is given."""


@cache
def iso(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def from_csv(to_time: Callable[[str], float], lines: Iterable[str]) -> Iterator[Reading]:
    for row in csv.DictReader(lines):
        yield row["series"], to_time(row["time"]), float(row["value"])


def from_wide_csv(lines: Iterable[str]) -> Iterator[Reading]:
    for row in csv.DictReader(lines):
        moment = seconds(row["time"])
        yield from ((f"{row['series']}.{name}", moment, float(row[name])) for name in CHANNELS)


def from_spreadsheet(lines: Iterable[str]) -> Iterator[Reading]:
    for row in csv.DictReader(lines, delimiter=";"):
        moment = datetime.strptime(row["Time"], "%d.%m.%Y %H:%M:%S").timestamp()
        yield row["Tag"], moment, float(row["Value"].replace(",", "."))


def from_json(to_time: Callable[[str], float], lines: Iterable[str]) -> Iterator[Reading]:
    for record in map(json.loads, lines):
        yield record["series"], to_time(record["time"]), record["value"]


def from_telegraf(lines: Iterable[str]) -> Iterator[Reading]:
    for record in map(json.loads, lines):
        yield record["tags"]["id"], record["timestamp"], record["fields"]["temp"]


def from_prometheus(lines: Iterable[str]) -> Iterator[Reading]:
    for record in map(json.loads, lines):
        yield record["labels"]["id"], seconds(record["timestamp"]), float(record["value"])


def from_influx(lines: Iterable[str]) -> Iterator[Reading]:
    for name, field, moment in map(str.split, lines):
        yield name, int(moment) / 1e9, float(field.partition("=")[2])


class Format(NamedTuple):
    extension: str
    header: str
    line: str
    parse: Callable[[Iterable[str]], Iterator[Reading]]


LONG, WIDE = "time,series,value\n", f"time,series,{','.join(CHANNELS)}\n"
TELEGRAF = '{"fields":{"temp":VALUE},"name":"pump","tags":{"id":"NAME"},"timestamp":EPOCH}'
ADAPTER = '{"timestamp":"ISO","value":"VALUE","name":"t","labels":{"__name__":"t","id":"NAME"}}'
FORMATS = {
    "CSV": Format("csv", LONG, "EPOCH,NAME,VALUE", partial(from_csv, float)),
    "CSV, ISO times": Format("csv", LONG, "ISO,NAME,VALUE", partial(from_csv, seconds)),
    "CSV, 10 columns": Format("csv", WIDE, "ISO,NAME" + ",VALUE" * 10, from_wide_csv),
    "CSV, German": Format("csv", "Time;Tag;Value\n", "DOTTED;NAME;VALUE", from_spreadsheet),
    "JSON Lines": Format(
        "jsonl", "", '{"time":EPOCH,"series":"NAME","value":VALUE}', partial(from_json, float)
    ),
    "JSON Lines, ISO times": Format(
        "jsonl", "", '{"time":"ISO","series":"NAME","value":VALUE}', partial(from_json, seconds)
    ),
    "Telegraf JSON": Format("jsonl", "", TELEGRAF, from_telegraf),
    "prometheus-kafka-adapter": Format("jsonl", "", ADAPTER, from_prometheus),
    "Line protocol": Format("lp", "", "pump,id=NAME temp=VALUE EPOCH000000000", from_influx),
}


def clean_lines(form: Format) -> list[str]:
    width, noise = form.line.count("VALUE"), random.Random(1)
    values = [f"{noise.gauss(50, 5):.3f}" for _ in range(100_003)]
    values = [value.replace(".", ",") for value in values] if ";" in form.line else values
    pattern, lines = form.line.replace("VALUE", "%s").replace("NAME", "sensor-%d"), []
    name_first = form.line.index("NAME") < form.line.index("VALUE")
    for second in range(START, START + READINGS // SERIES):
        dotted = datetime.fromtimestamp(second, UTC).strftime("%d.%m.%Y %H:%M:%S")
        line = pattern.replace("EPOCH", str(second)).replace("ISO", iso(second))
        line = line.replace("DOTTED", dotted)
        for series in range(SERIES // width):
            cells = noise.choices(values, k=width)
            lines.append(line % ((series, *cells) if name_first else (*cells, series)))
    return lines


def spoilt(lines: list[str], decimal: str) -> list[str]:
    """One line in a hundred is bad: by turns cut off, or with a letter in its last number."""
    lines = lines.copy()
    for index in range(50, len(lines), 100):
        line = lines[index]
        cut = line[: len(line) // 2]
        lines[index] = cut if index % 200 == 50 else "x".join(line.rsplit(decimal, 1))
    return lines


def usual_loop(path: Path, form: Format) -> None:
    with path.open() as file:
        watch(islice(form.parse(file), LOOP_READINGS), lambda alert: None, warm_up=LOOP_WARM_UP)


_runs = count()


def monitor_run(path: Path, keep_rejects: bool = False) -> None:
    stem = path.with_name(f"run-{next(_runs)}")
    flags = [
        f"--state={stem}",
        f"--alerts={stem}.alerts",
        *[f"--rejects={stem}.bad"] * keep_rejects,
    ]
    assert monitor(["run", str(path), "--detector=normal", *flags]) == 0


def cpu_seconds(job: Callable[[], None]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def measure(form: Format, folder: Path) -> str:
    clean, bad = (folder / f"{name}.{form.extension}" for name in ("clean", "bad"))
    lines = clean_lines(form)
    clean.write_text(form.header + "\n".join(lines) + "\n")
    bad.write_text(form.header + "\n".join(spoilt(lines, "," if ";" in form.line else ".")) + "\n")
    runs = (clean, False), (bad, False), (bad, True)
    jobs = [partial(usual_loop, clean, form), *(partial(monitor_run, *run) for run in runs)]
    monitor_run(bad)
    rounds = [[cpu_seconds(job) for job in jobs] for _ in range(ROUNDS)]
    loop, ours, *with_bad = map(statistics.median, zip(*rounds, strict=True))
    rate, loop_rate = READINGS / ours, LOOP_READINGS / loop
    costs = " | ".join(f"{1 - ours / slower:.0%}" for slower in with_bad)
    return f"{rate:,.0f} | {loop_rate:,.0f} | {rate / loop_rate:.0f}x | {costs}"


def main() -> None:
    os.environ["POLARS_MAX_THREADS"] = "1"
    logging.disable(logging.WARNING)
    print("| Format | Readings/s | Usual loop | Lead | 1% bad records cost | With `--rejects` |")
    print("|---|---|---|---|---|---|")
    for name, form in FORMATS.items():
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {name} | {measure(form, Path(folder))} |", flush=True)


if __name__ == "__main__":
    main()
