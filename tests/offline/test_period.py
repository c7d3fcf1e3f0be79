"""`--since` and `--until`."""

import json
import time
from datetime import UTC, datetime

import polars as pl
import pytest

from monitor.config import load_settings
from monitor.formats.period import Period
from tests.support.command import monitor
from tests.support.detection import START
from tests.support.labelled import calibrate, save, scores, spiky

NOW = 1_800_000_000
NORMAL = ("--detector", "normal")


def at(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("written", "since", "until"),
    [
        ("14d", NOW - 14 * 86400, None),
        ("now-1h30m", NOW - 5400, None),
        ("2h ago", NOW - 7200, None),
        ("now", NOW, None),
        ("1767225600", START, None),
        ("2026-03-02T14:00:00Z", at(2026, 3, 2, 14), None),
        ("2026-03-02 14:00", at(2026, 3, 2, 13), None),
        ("2 March 2026 2:00 pm", at(2026, 3, 2, 13), None),
        ("2026-03-02", at(2026, 3, 1, 23), at(2026, 3, 2, 23)),
        ("20260302", at(2026, 3, 1, 23), at(2026, 3, 2, 23)),
    ],
)
def test_each_end_is_a_time_or_a_duration_before_now(written, since, until):
    settings = load_settings({"since": written, "until": written, "timezone": "Europe/Berlin"})
    assert Period.of(settings, NOW) == pytest.approx((since, until or since), abs=1e-3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--since", "last week"), "since: 'last week' is neither a time"),
        (("--until", "14:00"), "until: '14:00' is neither a time"),
        (("--since", ""), "since: '' is neither a time"),
        (("--since", "14"), "since: '14' needs a unit"),
        (("--since", "01/02/2026"), "--date-order"),
        (("--since", "1h", "--until", "2h"), "until: '2h' is before since"),
    ],
)
def test_a_bad_end_is_named(tmp_path, flags, message):
    data = save(tmp_path / "data.csv", spiky(100))
    assert message in monitor("score", data, *NORMAL, *flags, status=2).err


def test_every_command_gives_what_a_file_of_that_period_alone_would(tmp_path):
    frame = pl.concat([spiky(), spiky(series="fan", seed=1)]).sort("time", maintain_order=True)
    since, until = int(START + 60 * 500), int(START + 60 * 2500)
    whole = (save(tmp_path / "whole.csv", frame), "--since", since, "--until", until, *NORMAL)
    part = frame.filter(pl.col("time").is_between(since, until))
    alone = (save(tmp_path / "part.csv", part), *NORMAL)
    assert scores(*whole).equals(scores(*alone))
    assert calibrate(*whole) == calibrate(*alone)
    fits = [json.loads(monitor("fit", *words, "--json").out) for words in (whole, alone)]
    assert fits[0] == fits[1]


def test_bad_records_of_other_times_are_not_counted(tmp_path):
    now = int(time.time())
    old = [f"{now - 9000 + second},oops" for second in range(500)]
    recent = [f"{now - 50 + second},{'oops' if second == 5 else second}" for second in range(50)]
    first = [f"{now - 20_000 + second},1" for second in range(2000)]
    (data := tmp_path / "data.csv").write_text("\n".join(["time,value", *first, *old, *recent, ""]))
    result = monitor("score", data, *NORMAL, "--since", "1h")
    assert "49 readings" in result.err and "1 rejected" in result.err


def test_a_period_with_no_reading_is_an_error_that_says_what_there_is(tmp_path):
    data = save(tmp_path / "data.csv", spiky(100))
    error = monitor("fit", data, "--since", "2026-02-01", status=1).err
    assert "no reading is since 2026-02-01T00:00:00Z" in error and "2026-01-01T01:39:00Z" in error
    save(data, spiky(100).drop("time"))
    assert "need times" in monitor("fit", data, "--since", "1d", status=1).err
