"""Times, numbers and summaries as a person reads them on a pager."""

import math
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@lru_cache(256)  # Alerts come in bursts, with the same few times.
def rfc3339(time: float) -> str | None:
    """
    >>> rfc3339(1767225600.25)
    '2026-01-01T00:00:00.250000Z'
    """
    if math.isnan(time):
        return None
    return (_EPOCH + timedelta(seconds=time)).isoformat()[:-6] + "Z"


@lru_cache(256)
def since(began: float, zone: tzinfo) -> str:
    if math.isnan(began):
        return ""
    moment = (_EPOCH + timedelta(seconds=began)).astimezone(zone)
    return f" since {moment.hour:02}:{moment.minute:02} {moment.tzname()}"


def span(seconds: float) -> str:
    """
    >>> span(45), span(5400), span(200000)
    ('45 s', '90 min', '2.3 days')
    """
    for unit, size, limit in (("s", 1, 120), ("min", 60, 7200), ("h", 3600, 172800)):
        if seconds < limit:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds / 86400:.1f} days"


def against_band(value: float, low: float, high: float) -> str:
    """The value and its expected range, with enough digits to tell them apart.

    >>> against_band(84.234, 61.02, 67.4)
    '84.2, expected 61 to 67.4'
    >>> against_band(1000000.5, 1000000.01, 1000000.03)
    '1000000.5, expected 1000000.01 to 1000000.03'
    >>> against_band(0.44, 0, 3e-15), against_band(499, 999.7, 1195)
    ('0.44, expected 0', '499, expected 1000 to 1195')
    """
    if not (math.isfinite(low) and math.isfinite(high)):
        if math.isfinite(low) or math.isfinite(high):
            edge = f"at least {low:g}" if math.isfinite(low) else f"at most {high:g}"
            return f"{value:g}, expected {edge}"
        return f"{value:g}"
    if 0 in (low, high) and high - low < 1e-5 * min(abs(value), 1):
        low = high = 0.0
    size = max(abs(low), abs(high))
    width = high - low if high - low > max(1e-13 * size, 1e-200) else 0.0
    if width < 1e-7 * min(size, abs(value - low)):
        width = 0.0
    finest = min(width or math.inf, abs(value - low) + abs(value - high)) or 1.0
    needed = math.log10(max(size, 1e-300)) - math.log10(min(finest, 1e300)) + 2
    digits = min(max(3, int(needed)), 15)
    shown = number(value, digits)
    if not width:
        return f"{shown}, expected {number((low + high) / 2, max(digits, 6))}"
    return f"{shown}, expected {number(low, digits)} to {number(high, digits)}"


def number(value: float, digits: int) -> str:
    return f"{value:.0f}" if 10**digits - 0.5 <= abs(value) < 1e15 else f"{value:.{digits}g}"
