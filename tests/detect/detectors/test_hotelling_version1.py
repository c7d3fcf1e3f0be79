"""Samples that release 0.1.0 made from `feed(600)`, in the middle of a fault.

The state is that of `monitor run feed.csv --detector hotelling --state state`, and the model that
of `monitor fit` on the first 500 rows.
"""

import gzip
from pathlib import Path

import polars as pl

from monitor.state.sqlite.folder import DATABASE
from tests.support.command import monitor
from tests.support.detection import START, noise

HERE = Path(__file__).parent


def feed(stop, start=0):
    table = noise((7000, 1), 1, 100, 10) + noise((7000, 3), 2, 0, 1)
    table[560:700, 1] += 12
    table[5000, 2] += 15
    rows = (
        f"{START + 60 * at:.0f},{a:.2f},{b:.2f},{c:.2f}\n" for at, (a, b, c) in enumerate(table)
    )
    return "time,a,b,c\n" + "".join(list(rows)[start:stop])


def minutes(alert):
    return (
        pl.Series([alert["time"]]).str.to_datetime(time_zone="UTC").dt.epoch("s")[0] - START
    ) / 60


def test_an_open_incident_goes_on_to_its_end_with_no_second_alert(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("state").mkdir()
    sample = (HERE / "hotelling-v1.db.gz").read_bytes()
    Path("state", DATABASE).write_bytes(gzip.decompress(sample))
    Path("feed.csv").write_text(feed(7000))
    end, blip, _ = monitor("run", "feed.csv", "--detector", "hotelling", "--state", "state").lines
    assert (end["reason"], 700 <= minutes(end) < 716) == ("recovered", True)
    assert (minutes(blip), blip["channels"]) == (5000, ["c"])


def test_a_model_needs_no_new_warm_up(tmp_path):
    (tmp_path / "feed.csv").write_text(feed(1000, 557))
    start, end = monitor("run", tmp_path / "feed.csv", "--model", HERE / "hotelling-v1.json").lines
    assert (minutes(start), start["channels"], end["reason"]) == (560, ["b"], "recovered")
