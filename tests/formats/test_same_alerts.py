"""The same records give the same alerts in every format and through every kind of input."""

import csv
import gzip
import io
import json
import os
import random
import tempfile
import threading
from datetime import UTC, datetime
from pathlib import Path

import fastavro
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.command import monitor

START, ROUNDS, SPIKE_AT = 1767225600, 90, 70
NORMAL = ("--detector", "normal")
TIMES = {
    "seconds": int,
    "milliseconds": lambda second: second * 1000,
    "iso": lambda second: f"{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H:%M:%SZ}",
    "month names": lambda second: f"{datetime.fromtimestamp(second, UTC):%d-%b-%Y %H:%M:%S}",
}
THINGS = [("p1", "p2"), ("Kühl 1", "Kühl 2", "a,b"), ("plant/P01", "plant/P02", "plant/P03")]


@st.composite
def feeds(draw):
    """Things that report in turn, with a few gaps and a spike in the last one."""
    time = draw(st.sampled_from(["time", "when", "t_stamp", "Timestamp"]))
    key = draw(st.sampled_from(["device", "pump", "topic", "NodeId", "Zähler"]))
    channels = draw(st.sampled_from([("value",), ("temp", "rpm"), ("temp", "signal", "NO")]))
    things, stamp = draw(st.sampled_from(THINGS)), TIMES[draw(st.sampled_from(list(TIMES)))]
    extras = draw(st.sets(st.sampled_from(["unit", "quality", "seq"])))
    noise, records = random.Random(draw(st.integers(0, 999))), []
    for turn in range(ROUNDS):
        for number, thing in enumerate(things):
            values = {name: round(noise.gauss(20 + 30 * number, 1), 2) for name in channels}
            others = {"unit": "°C", "quality": "GOOD", "seq": len(records)}
            if turn == SPIKE_AT and thing == things[-1]:
                values[channels[0]] = 900.5
            elif turn % 17 == 16 and "quality" in extras:
                values[channels[0]], others["quality"] = -9999.5, "BAD"
            elif turn % 17 == 16:
                values[channels[0]] = None
            head = {time: stamp(START + 60 * turn), key: thing}
            records.append(head | values | {name: others[name] for name in sorted(extras)})
    return records


def as_csv(records, delimiter=",", point="."):
    rows = ([_marked(cell, point) for cell in record.values()] for record in records)
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([records[0], *rows])
    return text.getvalue().encode()


def _marked(cell, point):
    return str(cell).replace(".", point) if isinstance(cell, float) else cell


def as_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def in_any_order(records):
    order = random.Random(0)
    return as_json_lines(dict(order.sample(list(each.items()), len(each))) for each in records)


def as_parquet(records):
    pl.DataFrame(records).write_parquet(file := io.BytesIO())
    return file.getvalue()


def as_avro(records):
    fields = [{"name": name, "type": ["null", "long", "double", "string"]} for name in records[0]]
    fastavro.writer(
        file := io.BytesIO(), {"type": "record", "name": "R", "fields": fields}, records
    )
    return file.getvalue()


TEXT = {
    "a.csv": as_csv,
    "german.csv": lambda records: as_csv(records, ";", ","),
    "a.tsv": lambda records: as_csv(records, "\t"),
    "a.jsonl": as_json_lines,
    "shuffled.jsonl": in_any_order,
}
WHOLE = {
    "newest-first.csv": lambda records: as_csv(records[::-1]),
    "a.csv.gz": lambda records: gzip.compress(as_csv(records)),
    "array.json": lambda records: json.dumps(records, indent=1).encode(),
    "connect.jsonl": lambda records: as_json_lines({"schema": {}, "payload": r} for r in records),
    "a.parquet": as_parquet,
    "a.avro": as_avro,
}


def alerts(*words):
    fields = ("time", "series", "status", "kind", "value", "score")
    lines = monitor("run", *words, *NORMAL).lines
    return sorted(tuple(alert[name] for name in fields) for alert in lines)


def from_file(path, content):
    path.write_bytes(content)
    return alerts(path)


def from_pipe(path, content):
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=[content], daemon=True).start()
    return alerts(path)


def from_growing_file(path, content, lines):
    found = []
    for part in (b"".join(content.splitlines(keepends=True)[:lines]), content):
        path.write_bytes(part)
        found += alerts(path, "--state", path.with_suffix(".state"))
    return sorted(found)


def from_folder(folder, name, records, cut):
    folder.mkdir()
    for number, part in enumerate((records[:cut], records[cut:])):
        (folder / f"{number}{name}").write_bytes(TEXT[name](part))
    return alerts(folder)


def expected(records):
    with tempfile.TemporaryDirectory() as folder:
        found = from_file(Path(folder, "a.jsonl"), as_json_lines(records))
    thing = list(records[-1].values())[1]
    assert any(series.startswith(thing) and value == 900.5 for _, series, *_, value, _ in found)
    return found


@settings(max_examples=20)
@given(feeds(), st.sampled_from(list(TEXT)), st.integers(12, 170))
def test_files_folders_and_pipes(records, name, cut):
    wanted = expected(records)
    with tempfile.TemporaryDirectory() as scratch:
        folder, content = Path(scratch), TEXT[name](records)
        for each, write in (TEXT | WHOLE).items():
            assert from_file(folder / each, write(records)) == wanted, each
        assert from_pipe(folder / "pipe", content) == wanted
        assert from_growing_file(folder / f"growing-{name}", content, cut) == wanted
        assert from_folder(folder / "parts", name, records, cut) == wanted


@pytest.mark.parametrize("form", ["json", "csv"])
@settings(max_examples=3)
@given(feeds(), st.integers(12, 170), st.booleans())
def test_topics(broker, monkeypatch, form, records, cut, keyed):
    monkeypatch.setenv("MONITOR_LISTEN", "127.0.0.1:0")
    topic, found = broker.create(partitions=3), []
    flags = ["--format", form, "--group", topic, "--until-idle", 0.3, "--alerts", "-"]
    things = list(dict.fromkeys(list(record.values())[1] for record in records))
    for part in (records[:cut], records[cut:]):
        for number, thing in enumerate(things):
            own = [each for each in part if thing in each.values()]
            messages = own if form == "json" else [as_csv([each]) for each in own]
            broker.produce(topic, messages, thing if keyed else None, number)
        found += alerts(broker.url(topic), *flags)
    assert sorted(found) == expected(records)


@settings(max_examples=5)
@given(st.integers(0, 999), st.sampled_from(["id", "host", "room"]))
def test_metric_formats(seed, tag):
    noise = random.Random(seed)
    points = [
        (START + 60 * turn, host, 900.5 if turn == SPIKE_AT else round(noise.gauss(20, 1), 2))
        for turn in range(ROUNDS)
        for host in "ab"
    ]
    lines = {
        "load,TAG=HOST value=VALUE TIME000000000": "",
        'load{TAG="HOST"} VALUE TIME000': "# TYPE load gauge\n",
        '{"name":"load","tags":{"TAG":"HOST"},"fields":{"value":VALUE},"timestamp":TIME}': "",
        '{"metric":{"__name__":"load","TAG":"HOST"},"value":[TIME,"VALUE"]}': "",
        ",0,TIME,VALUE,value,load,HOST": f",table,_time,_value,_field,_measurement,{tag}\n",
        '{"resourceMetrics":[{"scopeMetrics":[{"metrics":[{"name":"load","gauge":{"dataPoints":['
        '{"attributes":[{"key":"TAG","value":{"stringValue":"HOST"}}],'
        '"timeUnixNano":"TIME000000000","asDouble":VALUE}]}}]}]}]}': "",
    }
    found = []
    with tempfile.TemporaryDirectory() as folder:
        for line, head in lines.items():
            text = head + "".join(
                line.replace("TIME", str(time)).replace("HOST", host).replace("VALUE", str(value))
                + "\n"
                for time, host, value in points
            )
            found.append(from_file(Path(folder, "data"), text.replace("TAG", tag).encode()))
    assert {series for _, series, *_ in found[0]} >= {f"load{{{tag}=a}}"}
    assert found == [found[0]] * len(lines)
