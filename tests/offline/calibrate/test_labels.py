"""Labels as users have them."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from monitor.config.reading import ReadSettings
from monitor.core.errors import InputError
from monitor.offline.label_ranges import LabelRanges
from tests.support.command import monitor
from tests.support.detection import START
from tests.support.labelled import calibrate, save, spiky

NORMAL = ("--detector", "normal")
HOURS = START + 3600.0 * np.arange(6)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return calibrate(save(tmp_path_factory.mktemp("plain") / "data.csv", spiky()), *NORMAL)


@pytest.mark.parametrize(
    ("normal", "anomalous", "flags"),
    [
        ("false", "TRUE", ()),
        ("OK", "NG", ()),
        ("1", "0", ("--anomaly-label", "0")),
        ("B", "M", ("--anomaly-label", "M")),
    ],
)
def test_any_wording_gives_the_same_result(tmp_path, plain, normal, anomalous, flags):
    frame = spiky().with_columns(pl.col("label").replace_strict({0: normal, 1: anomalous}))
    assert calibrate(save(tmp_path / "data.csv", frame), *NORMAL, *flags) == plain


def test_several_files_give_the_same_result_as_one(tmp_path, plain):
    files = [save(tmp_path / f"{at}.csv", spiky()[at : at + 1000]) for at in (0, 1000, 2000)]
    assert calibrate(*files, *NORMAL) == plain


def test_a_file_of_ranges_gives_the_same_result_as_a_column(tmp_path, plain):
    moments = [datetime.fromtimestamp(time, UTC) for time in spiky().filter(label=1)["time"]]
    lines = [f"INC-1;pump;{moment:%d.%m.%Y %H:%M};{moment:%d.%m.%Y %H:%M}" for moment in moments]
    tickets = tmp_path / "tickets.csv"
    tickets.write_text("\r\n".join(["Ticket;Sensor;From;To", *lines]), encoding="utf-8-sig")
    data = save(tmp_path / "data.csv", spiky().drop("label"))
    assert calibrate(data, *NORMAL, "--labels", tickets) == plain


def test_rows_with_an_empty_label_count_as_neither_class(tmp_path):
    unsure = pl.int_range(3000) % 100 == 90
    frame = spiky().with_columns(pl.col("value") + 40 * unsure, pl.when(~unsure).then("label"))
    summary = calibrate(save(tmp_path / "data.csv", frame), *NORMAL)
    assert summary["rows"]["unlabelled"] == 30
    assert summary["fp"] == summary["incident"]["false_alerts"] == 0


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (spiky().drop("label"), "--label"),
        (spiky().with_columns(label=None), "no row has a label"),
        (spiky()[:20], "warm-up"),
    ],
)
def test_nothing_to_calibrate_on_is_one_line(tmp_path, frame, message):
    data = save(tmp_path / "data.csv", frame)
    assert message in monitor("calibrate", data, *NORMAL, "--force", status=1).err


def ranges(tmp_path, text, **reading):
    (tmp_path / "ranges.csv").write_text(text)
    return LabelRanges.read(tmp_path / "ranges.csv", ReadSettings(**reading))


def test_once_any_period_is_reviewed_the_rest_is_neither_class(tmp_path):
    labels = ranges(
        tmp_path,
        "series,start,end,label\n"
        "pump-1,2026-01-01 02:00,2026-01-01 03:00,anomaly\n"
        "pump-*,2026-01-01 01:00,2026-01-01 04:00,reviewed\n",
    )
    assert labels.label(["pump-1.flow", "pump-1"], HOURS).tolist() == [-1, 0, 1, 1, 0, -1]
    assert labels.label(["pump-2"], HOURS[::-1]).tolist() == [-1, 0, 0, 0, 0, -1]
    assert labels.label(["fan"], HOURS).tolist() == [-1] * 6


def test_a_date_is_the_whole_day_in_the_timezone(tmp_path):
    labels = ranges(tmp_path, "start,end\n2025-12-31,2025-12-31\n", timezone="America/Sao_Paulo")
    assert labels.label(["any"], HOURS).tolist() == [1, 1, 1, 0, 0, 0]


def test_ranges_that_cover_nothing_are_pointed_out(tmp_path, caplog):
    labels = ranges(
        tmp_path, "series,start,end\npump,2026-01-01,2026-01-02\npmup,2026-01-01,2026-01-02"
    )
    labels.label(["pump"], HOURS)
    labels.warn_of_unused()
    assert "(line 3)" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("series,when\npump,2026-01-01\n", "needs a header"),
        ("start,end\n2026-01-02,2026-01-01\n", "line 2: the range ends before"),
        ("start,end\n2026-01-02,\n", "line 2: a range needs both"),
        ("start,end\n2026-01-02,soon\n", "soon"),
        ("start,end,label\n2026-01-02,2026-01-03,maybe\n", "'maybe' is neither"),
    ],
)
def test_a_bad_file_of_ranges_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        ranges(tmp_path, text)
