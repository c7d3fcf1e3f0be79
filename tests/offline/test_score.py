import csv
import gzip
import io
import os
import pty
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.core import wording
from monitor.offline import stream
from monitor.offline.cells import rfc3339
from tests.support.command import monitor

HEADER = "time,series,value,expected,low,high,score,threshold,anomaly,alert"


@pytest.fixture
def data(tmp_path):
    values = np.random.default_rng(0).normal(-50, 1, 800)
    values[[400, 402, 601]], values[300] = 0, np.nan
    columns = {"time": 1767225600 + np.arange(800) // 2 * 60, "series": ["a", "b"] * 400}
    pl.DataFrame(columns | {"value": values}, nan_to_null=True).write_csv(tmp_path / "data.csv")
    return tmp_path / "data.csv"


def score(*words):
    out = monitor("score", *words, "--detector", "normal").out
    return list(csv.DictReader(io.StringIO(out, newline="")))


def test_every_reading_keeps_its_row(data):
    rows = score(data)
    assert ",".join(rows[0]) == HEADER
    assert [row["series"] for row in rows] == ["a", "b"] * 400
    assert [float(row["value"]) if row["value"] else None for row in rows] == list(
        pl.read_csv(data)["value"]
    )
    for unscored in (rows[0], rows[300]):
        assert [unscored[key] for key in ("score", "anomaly", "alert")] == ["", "0", "0"]
    assert [index for index, row in enumerate(rows) if row["anomaly"] == "1"] == [400, 402, 601]


@pytest.mark.parametrize("flags", [[], ["--every-exceedance"]])
def test_alerts_are_those_of_run(data, flags):
    alerts = monitor("run", data, "--detector", "normal", *flags).lines
    fired = [(a["time"], a["series"], a["score"]) for a in alerts if a["status"] == "firing"]
    rows = [row for row in score(data, *flags) if row["alert"] == "1"]
    assert [(row["time"], row["series"], float(row["score"])) for row in rows] == fired
    assert len(fired) == 2 + len(flags)


def test_batch_size_changes_nothing(data, monkeypatch):
    whole = score(data)
    monkeypatch.setattr("monitor.formats.pieces.CHUNK_BYTES", 700)
    assert score(data) == whole


def test_hotelling_writes_a_row_for_each_record(tmp_path):
    pl.DataFrame(np.random.default_rng(0).normal(size=(200, 3))).write_csv(tmp_path / "wide.csv")
    out = monitor("score", tmp_path / "wide.csv", "--detector", "hotelling").out
    assert len(out.splitlines()) == 201


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "+A1", "-A1", "@SUM(A1)", "-5", 'a,"b"', "x\n=1"]
    pl.DataFrame({"series": names, "value": -1.5}).write_ndjson(tmp_path / "names.jsonl")
    rows = score(tmp_path / "names.jsonl")
    assert [row["series"] for row in rows] == [f"'{name}" for name in names[:4]] + names[4:]
    assert {row["value"] for row in rows} == {"-1.5"}


@given(st.lists(st.floats(-6e10, 2.5e11) | st.integers(0, 2e9).map(float) | st.just(np.nan)))
def test_times_are_written_as_in_alerts(times):
    assert rfc3339(np.array(times, float)).to_list() == list(map(wording.rfc3339, times))


def test_gzip(data, tmp_path):
    assert score(data, "-o", tmp_path / "scores.csv.gz") == []
    assert gzip.decompress((tmp_path / "scores.csv.gz").read_bytes()).count(b"\n") == 801


@pytest.mark.parametrize("command", ["score", "fit"])
def test_an_input_is_never_written_over(data, tmp_path, command):
    before = data.read_bytes()
    (tmp_path / "link.txt").symlink_to(data)
    for source, flag, target in [
        (data, "-o", data),
        (data, "--report", tmp_path / "link.txt"),
        (tmp_path / "*.csv", "-o", data),
        (tmp_path, "-o", data),
    ]:
        assert "also an input" in monitor(command, source, flag, target, status=2).err
    assert data.read_bytes() == before


def test_a_failure_keeps_the_old_scores(tmp_path):
    (tmp_path / "bad.csv").write_text("time,value\n1,x\n2,y\n")
    (tmp_path / "scores.csv").write_text("old")
    result = monitor("score", tmp_path / "bad.csv", "-o", tmp_path / "scores.csv", status=1)
    assert "every record was rejected" in result.err
    assert sorted(file.name for file in tmp_path.iterdir()) == ["bad.csv", "scores.csv"]
    assert (tmp_path / "scores.csv").read_text() == "old"


def test_a_bad_record_costs_only_itself_and_is_counted(data):
    clean = monitor("score", data, "--detector", "normal").out
    data.write_text(data.read_text() + "never,a,1\n")
    result = monitor("score", data, "--detector", "normal")
    assert result.out == clean
    assert "1 rejected (time 1)" in result.err


def test_progress_shows_on_a_terminal_only(data, monkeypatch):
    monkeypatch.setattr(stream, "QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    assert "Scoring" not in monitor("score", data, "--detector", "normal").err
    screen, terminal = pty.openpty()
    with os.fdopen(terminal, "w") as stderr, os.fdopen(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stderr)
        with stream.progress_bar("Scoring", in_bytes=True) as update:
            update(5, 10)
        text = b""
        while b"50%" not in text:
            text += shown.read(4096)
    assert b"Scoring" in text
