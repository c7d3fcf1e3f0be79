"""Dates and times of day in digits, as in ISO 8601 and the usual local spellings."""

import numpy as np

from monitor.core.jit import inline
from monitor.formats.fast.kernels.numbers import (
    DECLINED,
    LOWER_CASE,
    MINUS,
    PLUS,
    POINT,
    SPACE,
    ZERO,
    Bytes,
    at,
    is_digit,
    power_of_ten,
    read_digits,
)
from monitor.formats.fast.kernels.tables import MONTH_FIRST, UNKNOWN_ORDER

COLON, SLASH, UPPER_T, _UPPER_Z, _LOWER_A, _LOWER_P, _LOWER_M = b":/TZapm"
_DAYS_BEFORE_MONTH = np.array([0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365])
_DAYS_BEFORE_1970 = 719162


@inline
def _pair(text: Bytes, place: int) -> int:
    """Two digits as a number. Anything else gives a number too large to be part of a time."""
    if is_digit(at(text, place)) and is_digit(at(text, place + 1)):
        return (at(text, place) - ZERO) * 10 + at(text, place + 1) - ZERO
    return 100


@inline
def _short(text: Bytes, place: int) -> tuple[int, int]:
    """One or two digits: where they end, and their number."""
    if not is_digit(at(text, place)):
        return place, 100
    if not is_digit(at(text, place + 1)):
        return place + 1, at(text, place) - ZERO
    return place + 2, _pair(text, place)


@inline
def _year(text: Bytes, place: int) -> int:
    century = _pair(text, place)
    within = _pair(text, place + 2) if century < 100 else 100
    return century * 100 + within if 10 <= century < 90 and within < 100 else DECLINED


@inline
def read_day(text: Bytes, place: int, order: int) -> tuple[int, int]:
    """Return where the date ends, or DECLINED, and the seconds from 1970 to its start."""
    year = _year(text, place)
    if year == DECLINED:
        place, day = _short(text, place)
    else:
        place, day = place + 4, 0
    mark = at(text, place)
    if mark != MINUS and mark != SLASH and mark != POINT:
        return DECLINED, 0
    place, month = _short(text, place + 1)
    if at(text, place) != mark:
        return DECLINED, 0
    if year != DECLINED:
        place, day = _short(text, place + 1)
    else:
        year, place = _year(text, place + 1), place + 5
        if year == DECLINED or (order == UNKNOWN_ORDER and mark != POINT):
            return DECLINED, 0
        if order == MONTH_FIRST:
            day, month = month, day
    if not 1 <= month <= 12:
        return DECLINED, 0
    leap = year & 3 == 0 and (year % 100 != 0 or year % 400 == 0)
    before = _DAYS_BEFORE_MONTH[month - 1] + (leap and month > 2)
    if not 1 <= day <= _DAYS_BEFORE_MONTH[month] + (leap and month > 1) - before:
        return DECLINED, 0
    past = np.uint32(year - 1)
    leap_days = np.int64(past // np.uint32(4) - past // np.uint32(100) + past // np.uint32(400))
    return place, ((year - 1) * 365 + leap_days + before + day - 1 - _DAYS_BEFORE_1970) * 86400


@inline
def read_clock(text: Bytes, place: int) -> tuple[int, int, float, bool]:
    """Return the end or DECLINED, whole seconds, their fraction, and whether they are local."""
    place, hour = _short(text, place)
    minute = _pair(text, place + 1) if at(text, place) == COLON else 100
    if hour > 23 or minute > 59:
        return DECLINED, 0, 0.0, False
    place, second, fraction = place + 3, 0, 0.0
    if at(text, place) == COLON:
        place, second = place + 3, _pair(text, place + 1)
        if second > 59:
            return DECLINED, 0, 0.0, False
        if at(text, place) == POINT:
            start = place + 1
            place, digits = read_digits(text, start, np.uint64(0))
            if not 0 < place - start < 16:
                return DECLINED, 0, 0.0, False
            fraction = float(digits) / power_of_ten(place - start)
    if at(text, place) == SPACE and hour <= 12:
        half = at(text, place + 1) | LOWER_CASE
        if half in (_LOWER_A, _LOWER_P) and at(text, place + 2) | LOWER_CASE == _LOWER_M:
            place, hour = place + 3, hour % 12 + 12 * (half == _LOWER_P)
    end, east = _read_offset(text, place)
    return end, hour * 3600 + minute * 60 + second - east, fraction, end == place


@inline
def _read_offset(text: Bytes, place: int) -> tuple[int, int]:
    sign = at(text, place)
    if sign != PLUS and sign != MINUS:
        return place + (sign == _UPPER_Z), 0
    hours, minutes = _pair(text, place + 1), 0
    if hours > 23:
        return DECLINED, 0
    place += 3
    if at(text, place) == COLON or is_digit(at(text, place)):
        place += at(text, place) == COLON
        place, minutes = place + 2, _pair(text, place)
    east = hours * 3600 + minutes * 60
    return (place if minutes < 60 else DECLINED), (-east if sign == MINUS else east)
