"""Times: epochs, ISO 8601 and local spellings."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from monitor.config.reading import ReadSettings
from monitor.core.batch import Floats
from monitor.core.errors import InputError
from monitor.formats.cells.conventions import AmbiguityError, Conventions, Preview
from monitor.formats.cells.values import Cell, is_missing
from monitor.formats.limits import RecordError, quoted

EARLIEST, LATEST = -6e10, 2.5e11
"""Within the years 1 to 9999, so that every time can be written as RFC 3339 in any zone."""
PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}

_EPOCH = datetime(1970, 1, 1)
EXCEL_EPOCH_DAYS = 25569
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
_MONTHS = {
    name: number
    for number, month in enumerate(MONTH_NAMES, start=1)
    for name in (month, month[:3], month[:4])
}
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d*)?(?:e[-+]?\d+)?")
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"\s?(?P<half>[ap]m)?\s?(?P<utc>z|utc|gmt)?(?P<offset>(?P<sign>[-+])(?P<east>\d\d?)"
    r"(?::?(?P<east_minute>\d\d))?)?(?: utc|\[[\w/+-]+\]|(?(offset) [a-z]{3,5}| utc))?"
)
_WRITTEN = re.compile(
    r"(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*),? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/.年]|\.? )(?P<b>\d\d?|[a-z]{3,9})(?:[-/.月]|[.,]? )"
    rf"(?P<c>\d{{1,4}})[日z]?(?:(?:[t_]|(?<=\d{{4}}):|,? +){_CLOCK})?"
)
_YEAR_LAST = re.compile(
    r"(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*) )?"
    rf"(?P<a>[a-z]{{3}})(?P<mark> ) ?(?P<b>\d\d?) {_CLOCK} (?P<c>\d{{4}})"
)
_DATE_AND_CLOCK = re.compile(
    r"(?:[^\W\d]+[.,]? +){0,2}\d{1,4}(?:[-/. ]+\w{1,9}){0,2}"
    r"\.?,?[ T]+\d\d?:\d\d[:.,\d]*[ \w+:-]{0,12}"
)
_TIME_OF_DAY = re.compile(_CLOCK)
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d[t ](?:(?!24)\d\d:\d\d:[0-5]\dz?|\d\d)|\d{8}t\d{4}.*")
_ZONE = re.compile(
    r"(?i)(?<![a-z])(?:utc|gmt)(?![a-z])(?:\s?([-+−])\s?(\d\d?)(?::?(\d\d))?)?"
    r"|\(([-+−])(\d\d):?(\d\d)\)"
)
_COMPACT_DATES = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_NUMERIC_DATE = re.compile(r"(?<![\d/-])(\d\d?)([/-])(\d\d?)\2(?:\d{4}|\d\d)(?![\d/-])")

Moment = tuple[float, bool]
"""Seconds since 1970, and whether they are on the local clock rather than in UTC."""


def _written(text: str) -> re.Match[str] | None:
    return _WRITTEN.fullmatch(text) or _YEAR_LAST.fullmatch(text)


def is_date(cell: Cell) -> bool:
    """Whether the cell is written as a date, with or without a time of day."""
    found = _written(cell.strip().lower()) if isinstance(cell, str) else None
    return (
        found is not None
        and all(part.isdigit() or part in _MONTHS for part in found.group("a", "b"))
        and (len(found["a"]) == 4 or len(found["c"]) in (2, 4))
        and (found["mark"][-1] != " " or not (found["a"] + found["b"]).isdigit())
    )


def is_moment(cell: Cell) -> bool:
    """Whether the cell is meant as a date with a time of day, even if it cannot be read."""
    if not isinstance(cell, str) or len(cell) > 80:
        return False
    if ":" not in cell:
        return re.fullmatch(r"\s*\d{8}T\d{4,6}Z?\s*", cell) is not None
    return is_date(cell) or _DATE_AND_CLOCK.fullmatch(cell.strip()) is not None


def is_time_of_day(cell: Cell) -> bool:
    return isinstance(cell, str) and _TIME_OF_DAY.fullmatch(cell.strip().lower()) is not None


def is_recent_epoch(cell: Cell) -> bool:
    """Whether the cell is a time from 2001 to 2036, in seconds to nanoseconds."""
    text = f"{cell:.0f}" if isinstance(cell, float) else str(cell).strip()
    return re.fullmatch(r"(?:1\d|20)\d{8}(?:\d{3}){0,3}(?:[.,]\d+)?", text) is not None


def compact_format(cell: Cell) -> str | None:
    """The pattern of a date that is written as one number, such as `20260131`."""
    text = str(cell).strip()
    if re.fullmatch(r"(19|20)\d+", text) and (pattern := _COMPACT_DATES.get(len(text))):
        with suppress(ValueError):
            datetime.strptime(text, pattern)
            return pattern
    return None


def offset_in(heading: str) -> int | None:
    """The seconds east of UTC that a heading names.

    >>> offset_in("Date Time, GMT-08:00"), offset_in("time_utc"), offset_in("Time")
    (-28800, 0, None)
    """
    # Windows' performance logs give the minutes to add to the local time.
    if bias := re.fullmatch(r"\(PDH-.*\) ?\((-?\d{1,3})\)", heading):
        return -60 * int(bias[1])
    if not (found := _ZONE.search(heading)):
        return None
    sign, hours, minutes = found.group(4, 5, 6) if found[4] else found.group(1, 2, 3)
    east = 3600 * int(hours or 0) + 60 * int(minutes or 0)
    return east if sign == "+" else -east


def offset_of(cell: Cell) -> int | None:
    """The seconds east of UTC that a cell holds. A bare number could be of any unit or sign.

    >>> offset_of("+02:00"), offset_of("UTC-03:30"), offset_of("Z"), offset_of("120")
    (7200, -12600, 0, None)
    """
    found = re.fullmatch(r"Z|(?:UTC|GMT)?([-+−][01]?\d:[0-5]\d)?", str(cell).strip())
    return offset_in(f"UTC{found[1] or ''}") if found and found[0] else None


def is_day_count(cell: Cell) -> bool:
    """Spreadsheets save a date of our time as a number such as 46035.5."""
    return re.fullmatch(r"(3[6-9]|4\d|5[0-4])\d{3}([.,]\d+)?", str(cell).strip()) is not None


def refuse_day_counts(texts: Sequence[str]) -> None:
    if texts and all(map(is_day_count, texts)):
        raise AmbiguityError(
            "time",
            f"the time {texts[0]} could be a spreadsheet's count of days, or seconds; "
            "give --time-format excel or --time-format s",
        )


class Times:
    """Reads the times of one input."""

    def __init__(self, conventions: Conventions, preview: Preview, is_file: bool = True) -> None:
        self.conventions = conventions
        self.preview = preview
        self.is_file = is_file
        self._undecided = False

    def parse(self, cell: Cell) -> Moment:
        try:
            moment = self._moment(cell)
            if EARLIEST < moment[0] < LATEST:
                return moment
        except (ValueError, OverflowError, KeyError, re.error):
            pass
        if is_missing(cell):
            raise RecordError("time", "the time is empty")
        raise RecordError("time", f"{quoted(cell)} is not a time; see --time and --time-format")

    def pattern(self, cell: str) -> str | None:
        """A pattern for times that are read as this one was, or None if it is a number.

        It is as for `strptime`, but `%F` is a fraction of any length, `%h` an offset in hours, and
        `%Z` takes no text and says that the time is in UTC.

        >>> Times(Conventions(), str).pattern("Tue, 13 Jan 2026 3:04:05.25 PM +01:00")
        '%a, %d %b %Y %I:%M:%S.%F %p %z'
        """
        text = cell.strip()
        if "%" in (form := self.conventions.time_format or ""):
            whole = all(re.search(f"%[{codes}]", form) for codes in ("Yy", "mbB", "d"))
            usable = whole and not re.search("%[^YymbBdaAHIMSfpz]", form)
            return form.replace("%z", "Z%Z" if text[-1:] == "Z" else "%z") if usable else "%?"
        if compact := re.fullmatch(r"\d{8}T\d{6}(Z?)", text):
            return "%Y%m%dT%H%M%S" + "Z%Z" * len(compact[1])
        if not (found := _written(text.lower()) or _TIME_OF_DAY.fullmatch(text.lower())):
            return None
        parts = found.groupdict()
        directives = {"hour": "%I" if parts["half"] else "%H", "minute": "%M", "second": "%S"}
        directives |= {"fraction": "%F", "half": "%p"}
        directives["offset"] = "%z" if parts["east_minute"] else "%h"
        if "a" in parts:
            year, month, day = self._groups(found)
            named = "%b" if len(found[month]) == 3 else "%B"
            directives[month] = named if found[month].isalpha() else "%m"
            directives |= {year: "%Y" if len(found[year]) == 4 else "%y", day: "%d"}
            directives["weekday"] = "%a" if len(parts["weekday"] or "") == 3 else "%A"
        spans = [(*found.span(part), directive) for part, directive in directives.items()]
        for start, end, directive in sorted(spans, reverse=True):
            text = text if start < 0 else text[:start] + directive + text[end:]
        return text + "%Z" * bool(parts["utc"])

    def _moment(self, cell: Cell) -> Moment:
        form = self.conventions.time_format
        if form and "%" in form:
            seconds, local = _of_datetime(datetime.strptime(str(cell).strip(), form))
            return seconds, local and not ("%Z" in form and re.search("(?i)utc|gmt", str(cell)))
        if type(cell) is int or type(cell) is float or (type(cell) is str and cell.isdecimal()):
            return self._counted(float(cell))
        text = str(cell).strip().lower()
        if _PLAIN_ISO.fullmatch(text):
            return _of_datetime(datetime.fromisoformat(text.upper()))
        if found := _written(text):
            return _at_clock(self._day(found), found)
        if _NUMBER.fullmatch(text):
            return self._counted(float(text.replace(",", ".")))
        if found := _TIME_OF_DAY.fullmatch(text):
            return _at_clock(0, found)[0], False
        raise ValueError

    def _counted(self, count: float) -> Moment:
        form = self.conventions.time_format
        if form == "excel":
            return round((count - EXCEL_EPOCH_DAYS) * 86400 * 1000) / 1000, True
        if form is None:
            size = abs(count)
            form = "s" if size < 1e11 else "ms" if size < 1e14 else "us" if size < 1e17 else "ns"
        return count / PER_SECOND[form], False

    def _groups(self, found: re.Match[str]) -> tuple[str, str, str]:
        """Which hold the year, the month and the day."""
        if found["a"].isalpha():
            return "c", "a", "b"
        if len(found["a"]) == 4:
            return "a", "b", "c"
        day_first = found["b"].isalpha() or self._order(found) == "dmy"
        return ("c", "b", "a") if day_first else ("c", "a", "b")

    def _day(self, found: re.Match[str]) -> int:
        """Days since 1970."""
        year, month, day = found.group(*self._groups(found))
        if len(year) not in (2, 4):
            raise ValueError
        century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
        written = date(century + int(year), _MONTHS.get(month) or int(month), int(day))
        return written.toordinal() - _EPOCH.toordinal()

    def _order(self, found: re.Match[str]) -> str:
        if self.conventions.date_order:
            return self.conventions.date_order
        first, second = int(found["a"]), int(found["b"])
        if found["mark"][0] == ".":
            return "dmy"
        if not (0 < min(first, second) <= 12 and max(first, second) <= 31):
            raise ValueError
        order = _evident_order(first, second) or self._previewed_order()
        # A file that starts on 01/01 will need the order by the next day.
        if order is None and (first != second or self.is_file):
            raise AmbiguityError(
                "time",
                f"{quoted(found[0])} could have the day or the month first; "
                "give --date-order dmy or --date-order mdy",
            )
        if order:
            self.conventions.settle(date_order=order)
        return order or "dmy"

    def _previewed_order(self) -> str | None:
        if self._undecided:
            return None
        for found in _NUMERIC_DATE.finditer(self.preview()):
            if order := _evident_order(int(found[1]), int(found[3])):
                return order
        self._undecided = True
        return None


def _evident_order(first: int, second: int) -> str | None:
    return "dmy" if second <= 12 < first <= 31 else "mdy" if first <= 12 < second <= 31 else None


def _at_clock(days: int, found: re.Match[str]) -> Moment:
    if not found["hour"]:
        return days * 86400.0, True
    hour, minute, second = int(found["hour"]), int(found["minute"]), int(found["second"] or 0)
    if found["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + 12 * (found["half"] == "pm")
    east_hour, east_minute = int(found["east"] or 0), int(found["east_minute"] or 0)
    if (hour, minute, second) > (24, 0, 0) or second > 60 or max(minute, east_minute) > 59:
        raise ValueError
    if east_hour > 23:
        raise ValueError
    east = (east_hour * 3600 + east_minute * 60) * (-1 if found["sign"] == "-" else 1)
    whole = days * 86400 + hour * 3600 + minute * 60 + second - east
    return whole + float(f"0.{found['fraction'] or 0}"), not (found["utc"] or found["sign"])


def _of_datetime(moment: datetime) -> Moment:
    whole, fraction = moment.replace(microsecond=0), moment.microsecond / 1e6
    if moment.tzinfo:
        return whole.timestamp() + fraction, False
    return (whole - _EPOCH).total_seconds() + fraction, True


def to_utc(local: Floats, timezone: str) -> Floats:
    """Move times from a zone's clock to UTC. An hour that comes twice is taken as the first."""
    if timezone == "UTC":
        return local
    zone = ZoneInfo(timezone)
    # Clocks change on a quarter of an hour, so one look-up serves all the times within it.
    quarters, places = np.unique(local // 900, return_inverse=True)
    offsets = [
        (zone.utcoffset(_EPOCH + timedelta(0, quarter * 900)) or timedelta()).total_seconds()
        for quarter in quarters.tolist()
    ]
    return local - np.array(offsets, np.float64).take(places)


def parse_times(texts: Iterable[str], settings: ReadSettings) -> Floats:
    """Seconds since the epoch, or NaN for an empty text. Raises `InputError` for any other.

    >>> parse_times(["1970-01-02", "02.01.1970 00:01", "5", ""], ReadSettings()).tolist()
    [86400.0, 86460.0, 5.0, nan]
    """
    cells = list(texts)
    times = Times(Conventions.given(settings), lambda: "\n".join(cells))
    try:
        if settings.time_format is None:
            refuse_day_counts([cell for cell in cells if cell])
        moments = [(math.nan, False) if is_missing(cell) else times.parse(cell) for cell in cells]
    except (RecordError, AmbiguityError) as error:
        raise InputError(error.args[1]) from None
    seconds = np.array([moment[0] for moment in moments], np.float64)
    local = np.array([moment[1] for moment in moments], np.bool_)
    seconds[local] = to_utc(seconds[local], settings.timezone)
    return seconds
