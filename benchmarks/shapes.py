"""`monitor run` on the same 1,000 series in the shapes that producers send, from files and Kafka.

A rate is in readings per CPU second, less the time that a short input of the shape takes. Each run
is followed by one on plain JSON, and its share is of that one. Figures are medians of the rounds.
"""

import argparse
import base64
import gzip
import io
import json
import os
import random
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path
from statistics import median
from typing import NamedTuple

import fastavro
import polars as pl

from benchmarks.support import report
from benchmarks.support.feed import GAP, START
from benchmarks.support.topics import Topics, scratch_topics
from tests.support.command import monitor

SERIES, TURNS, SHORT_TURNS, DISTINCT_TURNS = 1000, 1100, 100, 20
chance = random.Random(1)
_runs = count()


class Shape(NamedTuple):
    record: Callable[[str, float], str]
    """Given a name and a value. `EPOCH`, `ISO` and `MONTHS` stand for the time."""
    file: str | None = "jsonl"
    topic: str | None = "json"
    header: str = ""
    store: Callable[[Path], object] | None = None
    """Writes the text file again in another form."""


def plain(name: str, value: object, **more: object) -> dict:
    return {"time": "EPOCH", "series": name, "value": value, **more}


def text(record: object) -> str:
    return json.dumps(record, separators=(",", ":")).replace('"EPOCH"', "EPOCH")


def in_any_order(name: str, value: float) -> str:
    fields = list(plain(name, value, unit="C", site="north", quality="GOOD").items())
    return text(dict(chance.sample(fields, len(fields))))


def optional(name: str, value: float) -> str:
    notes = {"unit": "C", "site": "north", "seq": 7, "note": None, "firmware": "1.2.3", "rssi": -70}
    return text(plain(name, value, **{key: notes[key] for key in notes if chance.random() < 0.3}))


def listed(name: str, value: float) -> str:
    readings = [{"sensor": f"s{at}", "value": value} for at in range(chance.randint(1, 8))]
    return text({"device": name, "time": "EPOCH", "readings": readings})


def otlp(name: str, value: float) -> str:
    points = [
        {
            "attributes": [{"key": "host", "value": {"stringValue": f"{name}-{at}"}}],
            "timeUnixNano": "EPOCH000000000",
            "asDouble": value,
        }
        for at in range(chance.randint(1, 4))
    ]
    metrics = [{"name": "load", "gauge": {"dataPoints": points}}]
    return text({"resourceMetrics": [{"scopeMetrics": [{"metrics": metrics}]}]})


def debezium(name: str, value: float) -> str:
    source = {"name": "db", "table": "readings", "lsn": chance.getrandbits(30)}
    return text({"before": None, "after": plain(name, value), "source": source, "op": "c"})


def connect(name: str, value: float) -> str:
    kinds = {"time": "int64", "series": "string", "value": "bytes"}
    fields = [{"type": kind, "optional": False, "field": field} for field, kind in kinds.items()]
    fields[2] |= {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "3"}}
    payload = plain(name, base64.b64encode(round(1000 * value).to_bytes(3)).decode())
    return text({"schema": {"type": "struct", "fields": fields}, "payload": payload})


def as_array(path: Path) -> None:
    path.write_bytes(b"[" + b",".join(path.read_bytes().splitlines()) + b"]")


def as_gzip(path: Path) -> None:
    path.write_bytes(gzip.compress(path.read_bytes(), 1))


def as_parquet(path: Path) -> None:
    pl.read_csv(path.read_bytes()).write_parquet(path)


def as_avro(path: Path) -> None:
    pl.read_csv(path.read_bytes()).write_avro(path, name="Reading")


KINDS = {"time": "long", "series": "string", "value": ["null", "double"]}
FIELDS = [{"name": name, "type": kind} for name, kind in KINDS.items()]
SCHEMA = {"type": "record", "name": "Reading", "fields": FIELDS}


def avro_message(line: str, schema: object = fastavro.parse_schema(SCHEMA)) -> bytes:
    second, name, value = line.split(",")
    record = {"time": int(second), "series": name, "value": float(value)}
    fastavro.schemaless_writer(body := io.BytesIO(), schema, record)
    return b"\0\0\0\0\1" + body.getvalue()


class Registry(BaseHTTPRequestHandler):
    """Answers every request with the one schema."""

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"schema": json.dumps(SCHEMA)}).encode())

    def log_message(self, *_: object) -> None:
        pass


def start_registry() -> str:
    server = HTTPServer(("127.0.0.1", 0), Registry)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def row(name: str, value: float) -> str:
    return f"EPOCH,{name},{value}"


LONG = "time,series,value\n"
PLAIN = Shape(lambda name, value: text(plain(name, value)))
SHAPES = {
    "JSON, plain": PLAIN,
    "With `\\u00b0C` as its unit": Shape(lambda name, value: text(plain(name, value, unit="°C"))),
    "Escapes in names": Shape(lambda name, value: text(plain(f"Kühl/{name}", value))),
    "Six keys in varying order": Shape(in_any_order),
    "Optional fields": Shape(optional),
    "Lists of varying length": Shape(listed),
    "OTLP": Shape(otlp),
    "Debezium": Shape(debezium),
    "Connect, with its schema and a decimal": Shape(connect),
    "One JSON array": PLAIN._replace(topic=None, store=as_array),
    "JSON, gzipped": PLAIN._replace(topic=None, store=as_gzip),
    "A bare value under a key": Shape(lambda _, value: str(value), file=None),
    "CSV": Shape(row, "csv", "csv", LONG),
    "CSV, month names": Shape(lambda name, value: f"MONTHS,{name},{value}", "csv", "csv", LONG),
    "CSV, units in cells": Shape(lambda name, value: f"ISO,{name},{value} °C", "csv", "csv", LONG),
    "Line protocol": Shape("pump,id={} temp={} EPOCH000000000".format, "lp", "influx"),
    "Prometheus text": Shape('load{{host="{}"}} {} EPOCH000'.format, "prom", "prometheus"),
    "Parquet": Shape(row, "parquet", None, LONG, as_parquet),
    "Avro": Shape(row, "avro", "avro", LONG, as_avro),
}
NAMES = [f"sensor-{number}" for number in range(SERIES)]


def turns(shape: Shape, number: int) -> Iterator[str]:
    """The lines of each time."""
    distinct = [
        "".join(shape.record(name, round(chance.gauss(50, 2), 3)) + "\n" for name in NAMES)
        for _ in range(DISTINCT_TURNS)
    ]
    for turn in range(number):
        moment = datetime.fromtimestamp(second := START + GAP * turn, UTC)
        lines = distinct[turn % DISTINCT_TURNS].replace("EPOCH", str(second))
        lines = lines.replace("ISO", f"{moment:%Y-%m-%dT%H:%M:%SZ}")
        yield lines.replace("MONTHS", f"{moment:%d-%b-%Y %H:%M:%S}")


def in_file(folder: Path, shape: Shape, number: int) -> Callable[[], list[str]]:
    path = folder / f"{number}{'-plain' * (shape is PLAIN)}.{shape.file}"
    path.write_text(shape.header + "".join(turns(shape, number)))
    if shape.store:
        shape.store(path)
    return lambda: [str(path), f"--state={folder / str(next(_runs))}"]


def on_topic(topics: Topics, shape: Shape, number: int) -> Callable[[], list[str]]:
    topic, is_avro = topics.create(), shape.topic == "avro"
    for lines in turns(shape, number):
        for name, line in zip(NAMES, lines.splitlines(), strict=True):
            topics.producer.produce(
                topic, avro_message(line) if is_avro else shape.header + line, name
            )
    topics.producer.flush()
    flags = [f"--format={shape.topic}", "--until-idle=0.3", "--listen=127.0.0.1:0"]
    flags += [f"--schema-registry={start_registry()}"] if is_avro else []
    return lambda: [topics.broker.url(topic), f"--group={topic}-{next(_runs)}", *flags]


def rate(inputs: list[Callable[[], list[str]]]) -> float:
    costs = []
    for words in inputs:
        began = time.process_time()
        log = monitor("run", *words(), "--detector=normal", "--alerts=-").err
        spent = time.process_time() - began
        done = re.search(r"Done: ([\d,]+) readings.* 0 rejected", log)
        assert done, log
        costs.append((int(done[1].replace(",", "")), spent))
    (few, short), (many, long) = costs
    return (many - few) / (long - short)


def compare(title: str, place: Callable, shapes: dict[str, Shape], rounds: int) -> None:
    report.header(title, "Readings per CPU second", "Share of plain")
    usual = [place(PLAIN, number) for number in (SHORT_TURNS, TURNS)]
    rate(usual)  # Loads the kernels.
    for name, shape in shapes.items():
        own = usual if shape is PLAIN else [place(shape, each) for each in (SHORT_TURNS, TURNS)]
        pairs = [(rate(own), rate(usual)) for _ in range(rounds)]
        share = 1 if shape is PLAIN else median(ours / other for ours, other in pairs)
        report.row(name, report.rate(median(ours for ours, _ in pairs)), f"{share:.0%}")


def main() -> None:
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", choices=["file", "kafka"], help="only this one")
    parser.add_argument("--shape", default="", help="only those with this in their name")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    shapes = {name: shape for name, shape in SHAPES.items() if args.shape in name}
    with ExitStack() as stack:
        if args.input != "kafka":
            place = partial(in_file, Path(stack.enter_context(tempfile.TemporaryDirectory())))
            compare("File", place, {k: v for k, v in shapes.items() if v.file}, args.rounds)
        if args.input != "file":
            place = partial(on_topic, stack.enter_context(scratch_topics()))
            compare("Kafka", place, {k: v for k, v in shapes.items() if v.topic}, args.rounds)


if __name__ == "__main__":
    main()
