import json
import time

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.partitioner import murmur2

from monitor.config.reading import ReadSettings
from monitor.formats import read_batches
from monitor.offline.replay.pace import Pace
from tests.support.command import monitor

SOURCES = {
    "bare.txt": "1\n2.5\n-3e-9\n",
    "single.csv": "timestamp,value\n2026-01-01 00:00:00.123,1.234\n2026-01-01 00:00:01,\n",
    "long.csv": 'time,sensor,value\n1,"a,""b""",0.30000000000000004\n2,#1,1e300\n3,all,2\n',
    "wide.csv": "time,flow,heat [°C]\n1,1,2\n2,,3\n3,4,5\n",
    "things.csv": "time,device,flow,heat\n1,p1,1,2\n1,p2,3,4\n2,p1,5,6\n",
    "labels.csv": 'time,site,metric,value\n1,"Hull, UK",load,1\n1,York,load,2\n',
    "far.csv": "time,value\n1900-01-01T00:00:00Z,1\n9000-01-01T00:00:00Z,2\n",
    "mixed.lp": "cpu,rack=1 user=1,idle=2 1767225600123456789\nmem value=3 1767225601000000000\n",
    "array.jsonl": '[{"time":1,"a":1,"b":2},{"time":1,"a":3,"b":4},{"time":2,"a":5,"b":6}]\n',
}


def read_back(path, **settings):
    return [
        (batch.series[at], repr(batch.time[at] + 0), repr(batch.value[at]), batch.identify(at))
        for batch in read_batches(ReadSettings(**settings), [str(path)])
        for at in range(len(batch))
    ]


def source(folder, name):
    (folder / name).write_text(SOURCES[name])
    return folder / name


@pytest.mark.parametrize("target", ["out.jsonl", "out.csv", "out.tsv", "out.csv.gz"])
@pytest.mark.parametrize("name", SOURCES)
def test_what_is_sent_reads_back_the_same(tmp_path, name, target):
    data = source(tmp_path, name)
    result = monitor("replay", data, tmp_path / target)
    names_only = name == "mixed.lp" and target != "out.jsonl"
    assert ("names only" in result.err) == names_only
    sent, again = (
        [reading[: 3 if names_only else 4] for reading in read_back(path)]
        for path in (data, tmp_path / target)
    )
    assert sent
    assert again == sent


@pytest.mark.parametrize("target", ["out.jsonl", "out.csv"])
def test_columns_that_needed_flags_need_none_afterwards(tmp_path, target):
    (tmp_path / "odd.csv").write_text("when;line;kiln;deg\n01.02.2026 10:00;A;7;1,5\n")
    flags = ["--time", "when", "--series", "line", "--series", "kiln", "--value", "deg"]
    monitor("replay", tmp_path / "odd.csv", tmp_path / target, *flags, "--timezone", "Asia/Tokyo")
    (reading,) = read_back(tmp_path / target)
    assert reading[:3] == ("{kiln=7,line=A}", repr(np.float64(1769907600)), repr(np.float64(1.5)))


@given(
    rows=st.lists(
        st.tuples(
            st.floats(-1e9, 4e9),
            st.text('ab ,;"\\=#é\t\n', max_size=4).map(lambda text: f"[{text}]"),
            st.floats(allow_infinity=False),
        ),
        min_size=1,
        max_size=20,
    ),
    target=st.sampled_from(["out.jsonl", "out.csv"]),
)
def test_any_times_names_and_values_are_exact(tmp_path_factory, rows, target):
    folder = tmp_path_factory.mktemp("replay")
    pl.DataFrame(rows, ["time", "series", "value"], orient="row").write_ndjson(folder / "in.jsonl")
    monitor("replay", folder / "in.jsonl", folder / target)
    assert read_back(folder / target) == read_back(folder / "in.jsonl")


def test_a_record_stays_one_record_and_keeps_its_label(tmp_path):
    (tmp_path / "in.csv").write_text("time,device,flow,heat,state\n1,p1,1,2,NG\n")
    assert monitor("replay", tmp_path / "in.csv", "-", "--label", "state").lines == [
        {"time": 1, "series": "p1", "fields": {"flow": 1, "heat": 2}, "label": 1}
    ]


@pytest.mark.parametrize("target", ["out.jsonl", "out.csv", "out.csv.gz"])
def test_a_file_is_appended_to(tmp_path, target):
    data, out = source(tmp_path, "things.csv"), tmp_path / target
    monitor("replay", data, out)
    if not target.endswith(".gz"):
        out.write_text(out.read_text().rstrip())
    monitor("replay", data, out)
    assert read_back(out) == read_back(data) * 2


def test_refusals(tmp_path):
    data, other = source(tmp_path, "wide.csv"), source(tmp_path, "long.csv")
    assert "also an input" in monitor("replay", data, data, status=2).err
    assert "does not have the columns" in monitor("replay", data, other, status=1).err
    assert other.read_text() == SOURCES["long.csv"]
    assert "cannot write parquet" in monitor("replay", data, tmp_path / "a.parquet", status=2).err
    assert "above 0" in monitor("replay", data, "-", "--rate", 0, status=2).err
    untimed = source(tmp_path, "bare.txt")
    assert "use --rate" in monitor("replay", untimed, "-", "--speed", 2, status=2).err


def test_schedules():
    by_time, by_count = Pace(speed=10), Pace(rate=4)
    batches = [np.array([100.0, 110, 105]), np.array([90.0, 130])]
    assert [by_time.schedule(times).tolist() for times in batches] == [[0, 1, 1], [1, 3]]
    assert [by_count.schedule(times).tolist() for times in batches] == [[0, 0.25, 0.5], [0.75, 1]]


def test_each_record_reaches_the_file_when_it_is_due(tmp_path, monkeypatch):
    out, clock, lines_at_waits = tmp_path / "out.jsonl", [time.monotonic()], []

    def sleep(seconds):
        lines_at_waits.append((round(seconds), out.read_text().count("\n")))
        clock[0] += seconds + 0.001

    monkeypatch.setattr("monitor.offline.replay.pace.sleep", sleep)
    monkeypatch.setattr("monitor.offline.replay.pace.monotonic", lambda: clock[0])
    monitor("replay", source(tmp_path, "things.csv"), out, "--speed", 0.2)
    assert lines_at_waits == [(5, 2)]


def test_a_topic_is_keyed_as_java_clients_key_it(tmp_path, broker):
    values = np.random.default_rng(0).normal(size=300)
    names = [f"pump-{index % 12}" for index in range(300)]
    data = pl.DataFrame({"time": 1767225600.5 + np.arange(300), "series": names, "value": values})
    data.write_csv(tmp_path / "data.csv")
    topic = broker.create(partitions=4)
    monitor("replay", tmp_path / "data.csv", broker.url(topic))
    messages = broker.messages(topic)
    records = [json.loads(message.value) for message in messages]
    assert sorted(records, key=lambda record: record["time"]) == data.to_dicts()
    for message, record in zip(messages, records, strict=True):
        assert message.key.decode() == record["series"]
        assert message.partition == (murmur2(message.key) & 0x7FFFFFFF) % 4
