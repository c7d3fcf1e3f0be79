"""Dates and times of day, by the patterns of `Times.pattern`."""

import re

import numpy as np

from monitor.core.jit import Record, inline, rarely
from monitor.formats.cells.times import MONTH_NAMES
from monitor.formats.fast.kernels.numbers import power_of_ten, read_digits
from monitor.formats.fast.kernels.tables import DECLINED
from monitor.formats.fast.kernels.words import (
    COLON,
    LOWER_CASE,
    MINUS,
    PLUS,
    ZERO,
    Bytes,
    are_equal,
    at,
    is_digit,
    is_letter,
    meaning,
    word_table,
)

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = word_table({name: at for at, name in enumerate(MONTH_NAMES, 1)})
_SHORT_MONTHS = word_table({name[:3]: at for at, name in enumerate(MONTH_NAMES, 1)})
_DAYS = word_table(dict.fromkeys(_WEEKDAYS, 1))
_SHORT_DAYS = word_table({name[:3]: 1 for name in _WEEKDAYS})
_DAYS_BEFORE_MONTH = np.array([0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365])
_DAYS_BEFORE_1970 = 719162
_UNFIT = 10_000
"""Too large to be any part of a time."""

_DIRECTIVE, _YEAR, _SHORT_YEAR, _MONTH, _SHORT_NAME, _FULL_NAME, _DAY = b"%YymbBd"
_SHORT_WEEKDAY, _WEEKDAY, _HOUR, _HOUR_OF_12, _MINUTE, _SECOND, _HALF = b"aAHIMSp"
_MICROSECONDS, _FRACTION, _OFFSET, _OFFSET_HOURS, _UTC = b"fFzhZ"
_SHORT_MINUTE, _SHORT_SECOND, _CLOCK, _DAY_ENDS = b"NLT|"
_A, _P, _M = b"apm"


def compiled(pattern: str) -> bytes:
    """Mark where a date that comes first ends, since it seldom changes, and join a clock's parts.

    >>> compiled("%d.%m.%Y %H:%M:%S")
    b'%d.%m.%Y %|%T'
    """
    if parts := re.fullmatch(
        r"((?:%[YymbBdaA]|[^%])*%[YymbBd][^%]+)((?:%[^YymbBdaA]|[^%])+)", pattern
    ):
        pattern = f"{parts[1]}%|{parts[2]}"
    return pattern.replace("%H:%M:%S", "%T").encode()


@inline
def _pair(text: Bytes, place: int) -> tuple[int, int]:
    """Two digits: where they end, and their number."""
    if is_digit(at(text, place)) and is_digit(at(text, place + 1)):
        return place + 2, (at(text, place) - ZERO) * 10 + at(text, place + 1) - ZERO
    return place, _UNFIT


@inline
def _short(text: Bytes, place: int) -> tuple[int, int]:
    """One or two digits."""
    if is_digit(at(text, place)) and not is_digit(at(text, place + 1)):
        return place + 1, at(text, place) - ZERO
    return _pair(text, place)


@rarely
def _read_name(text: Bytes, start: int, code: int) -> tuple[int, int]:
    end = start
    while is_letter(at(text, end)):
        end += 1
    if code == _SHORT_NAME:
        return end, int(meaning(text, start, end, _SHORT_MONTHS))
    if code == _FULL_NAME:
        return end, int(meaning(text, start, end, _MONTHS))
    if code == _SHORT_WEEKDAY:
        return end, int(meaning(text, start, end, _SHORT_DAYS))
    return end, int(meaning(text, start, end, _DAYS))


@inline
def _read_offset(text: Bytes, place: int, code: int) -> tuple[int, int]:
    sign, minutes = at(text, place), 0
    place, hours = _pair(text, place + 1)
    if code == _OFFSET:
        place, minutes = _pair(text, place + (at(text, place) == COLON))
    if sign not in (PLUS, MINUS) or hours > 23 or minutes > 59:
        return DECLINED, 0
    return place, (hours * 3600 + minutes * 60) * (-1 if sign == MINUS else 1)


@inline
def _days_since_1970(year: int, month: int, day: int) -> tuple[bool, int]:
    if not (1000 <= year < 9000 and 1 <= month <= 12):
        return False, 0
    leap = year & 3 == 0 and (year % 100 != 0 or year % 400 == 0)
    before = _DAYS_BEFORE_MONTH[month - 1] + (leap and month > 2)
    past = np.uint32(year - 1)
    leap_days = np.int64(past // np.uint32(4) - past // np.uint32(100) + past // np.uint32(400))
    exists = 1 <= day <= _DAYS_BEFORE_MONTH[month] + (leap and month > 1) - before
    return exists, (year - 1) * 365 + leap_days + before + day - 1 - _DAYS_BEFORE_1970


@rarely
def read_time(text: Bytes, place: int, fixed: Bytes, edge: Record, has_last: bool) -> int:
    """Return where the time ends, or DECLINED, and leave its parts in the edge."""
    year = month = day = hour = minute = second = east = afternoon = 0
    fraction, local, dated, of_12 = 0.0, True, False, False
    start, index, same_day = place, edge.pattern_start, False
    if (
        has_last
        and edge.day_index
        and are_equal(text, place, text, edge.last_start, edge.day_length)
    ):
        place, index, same_day = place + edge.day_length, edge.day_index, True
    while index < edge.pattern_end and place != DECLINED:
        if at(fixed, index) != _DIRECTIVE:
            place = place + 1 if at(text, place) == at(fixed, index) else DECLINED
            index += 1
            continue
        code, index = at(fixed, index + 1), index + 2
        if code == _CLOCK:
            place, hour = _short(text, place)
            place, minute = _pair(text, place + 1) if at(text, place) == COLON else (place, _UNFIT)
            place, second = _pair(text, place + 1) if at(text, place) == COLON else (place, _UNFIT)
        elif code == _UTC:
            local = False
        elif code == _DAY_ENDS:
            edge.day_length, edge.day_index = place - start, index
        elif code == _YEAR:
            place, century = _pair(text, place)
            place, year = _pair(text, place)
            year += 100 * century
        elif code == _MONTH:
            place, month = _short(text, place)
        elif code == _DAY:
            (place, day), dated = _short(text, place), True
        elif code in (_HOUR, _HOUR_OF_12):
            (place, hour), of_12 = _short(text, place), code == _HOUR_OF_12
        elif code == _MINUTE:
            place, minute = _pair(text, place)
        elif code == _SECOND:
            place, second = _pair(text, place)
        elif code in (_FRACTION, _MICROSECONDS):
            point = place
            place, digits = read_digits(text, point, np.uint64(0))
            if not 0 < place - point <= (15 if code == _FRACTION else 6):
                return DECLINED
            fraction = float(digits) / power_of_ten(place - point)
        elif code in (_OFFSET, _OFFSET_HOURS):
            (place, east), local = _read_offset(text, place, code), False
        elif code == _SHORT_YEAR:
            place, year = _pair(text, place)
            # `strptime` and `Times` put the year 69 in different centuries.
            year += _UNFIT if year == 69 else 2000 if year < 69 else 1900
        elif code in (_SHORT_NAME, _FULL_NAME):
            place, month = _read_name(text, place, code)
        elif code in (_SHORT_WEEKDAY, _WEEKDAY):
            place, known = _read_name(text, place, code)
            place = DECLINED if known == DECLINED else place
        elif code == _HALF:
            half = at(text, place) | LOWER_CASE
            fits = half in (_A, _P) and at(text, place + 1) | LOWER_CASE == _M
            place, afternoon = (place + 2 if fits else DECLINED), 12 * (half == _P)
        elif code == _SHORT_MINUTE:
            place, minute = _short(text, place)
        elif code == _SHORT_SECOND:
            place, second = _short(text, place)
        else:
            return DECLINED
    exists = True
    if not same_day:
        exists, edge.days = _days_since_1970(year, month, day) if dated else (True, 0)
    if not exists or hour > 23 or minute > 59 or second > 59 or (of_12 and not 1 <= hour <= 12):
        return DECLINED
    hour = hour % 12 + afternoon if of_12 else hour
    edge.seconds = edge.days * 86400 + hour * 3600 + minute * 60 + second - east
    edge.fraction, edge.local, edge.dated = fraction, local, dated or same_day
    return place
