from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.config.reading import ReadSettings
from monitor.core.errors import InputError
from monitor.formats import parse_times
from tests.formats.reading import read_text

MOMENT = datetime(2026, 1, 13, 15, 4, tzinfo=UTC).timestamp()


def read_times(*texts, **settings):
    """Each text comes twice, so that the kernel meets it too."""
    rows = "".join(f"{text}\t1\n" * 2 for text in texts)
    return read_text("time\tvalue\n" + rows, **settings).times[::2]


@pytest.mark.parametrize(
    "text",
    [
        *(f"{MOMENT:.0f}{zeros}" for zeros in ("", ".0", "000", "000000", "000000000")),
        "2026-01-13T15:04:00Z",
        "2026-01-13 15:04",
        "2026-01-13 15:04:00,000 UTC",
        "2026-01-13T20:34:00+05:30",
        "2026-01-13 10:04:00 -0500",
        "20260113T150400Z",
        "20260113150400",
        "2026/1/13 15:04",
        "2026年1月13日 15:04",
        "13.01.26 15:04",
        "13/01/2026 15:04",
        "1/13/2026 3:04:00 PM",
        "13-Jan-26 15:04:00",
        "January 13, 2026 3:04pm",
        "Tue, 13 Jan 2026 15:04:00 GMT",
    ],
)
def test_spellings(text):
    assert read_times(text) == [MOMENT]


def test_settings_decide_what_the_text_leaves_open():
    assert read_times("01/02/1970", date_order="mdy") == [86400]
    assert read_times("01/02/1970", date_order="dmy") == [31 * 86400]
    assert read_times("46035.5", time_format="excel") == [MOMENT - 3 * 3600 - 240]
    assert read_times("1500", time_format="ms") == [1.5]
    assert read_times("2026 013 15h04", time_format="%Y %j %Hh%M") == [MOMENT]


def test_the_timezone_applies_to_times_without_an_offset():
    texts = "2026-01-13 16:04", "2026-07-13 17:04", "2026-01-13 15:04Z", f"{MOMENT:.0f}"
    summer = MOMENT + 181 * 86400
    assert read_times(*texts, timezone="Europe/Berlin") == [MOMENT, summer, MOMENT, MOMENT]


@pytest.mark.parametrize(
    "text", ["2026-02-29", "2026-01-13 25:00", "2026-01-13 15:04 EST", "1e30", "0000-01-01"]
)
def test_what_is_no_time_is_rejected(text):
    read = read_text(f"time,value\n2026-01-01,1\n2026-01-01,1\n{text},1\n")
    assert read.rejects == [("time", 4)]


moments = st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1))
zones = st.integers(-12 * 60, 14 * 60).map(lambda minutes: timezone(timedelta(minutes=minutes)))


@given(st.lists(moments, min_size=1, max_size=20), zones)
def test_iso_times_agree_with_the_standard_library(naive, zone):
    aware = [moment.replace(tzinfo=zone) for moment in naive]
    expected = pytest.approx([moment.timestamp() for moment in aware], abs=2e-6, rel=0)
    assert read_times(*(moment.isoformat() for moment in aware)) == expected


def test_a_list_of_spreadsheet_day_counts_is_not_taken_for_seconds():
    with pytest.raises(InputError, match="--time-format"):
        parse_times(["46035.5", "46036"], ReadSettings())


def test_one_plain_date_settles_the_order_for_a_whole_list():
    assert parse_times(["01/02/1970", "01/13/1970"], ReadSettings()).tolist() == [86400, 12 * 86400]
    with pytest.raises(InputError, match="--date-order"):
        parse_times(["01/02/1970"], ReadSettings())
