"""`since` and `until`: the stretch of time that is read."""

import math
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.config import Settings
from monitor.config.reading import TIME_UNITS, ReadSettings
from monitor.config.section import Duration
from monitor.core.batch import Batch, Position
from monitor.core.errors import ConfigError, InputError
from monitor.core.wording import rfc3339
from monitor.formats.cells.times import (
    compact_format,
    is_date,
    is_recent_epoch,
    is_time_of_day,
    parse_times,
)
from monitor.formats.order import taken

_BEFORE_NOW = re.compile(r"(?:now\s*)?-?\s*(\d.*[smhdw])(?:\s+ago)?")
_NUMBER = re.compile(r"[-+]?[\d.]+")


class Period(NamedTuple):
    """Seconds since the epoch. Both ends are included."""

    since: float = -math.inf
    until: float = math.inf

    @classmethod
    def of(cls, settings: Settings, now: float | None = None) -> "Period":
        now = time.time() if now is None else now
        since, until = settings.period.since, settings.period.until
        period = cls(
            -math.inf if since is None else moment("since", since, settings.reading, now),
            math.inf if until is None else moment("until", until, settings.reading, now),
        )
        if period.until < period.since:
            raise ConfigError(f"bad setting: until: {until!r} is before since, {since!r}")
        return period

    def __str__(self) -> str:
        ends = zip(self._fields, self, strict=True)
        return " and ".join(f"{key} {rfc3339(int(at))}" for key, at in ends if math.isfinite(at))

    def select(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Pass on the readings of the period. Fail at the end if there were only others."""
        if self == Period():
            yield from batches
            return
        kept, first, last = 0, math.inf, -math.inf
        for batch in batches:
            if np.isnan(batch.time).any():
                raise InputError(
                    "--since and --until need times, and the data has none; try --time"
                )
            first, last = batch.time.min(initial=first), batch.time.max(initial=last)
            rows = np.flatnonzero((batch.time >= self.since) & (batch.time <= self.until))
            kept += len(rows)
            if len(rows) == len(batch):
                yield batch
            elif len(rows):
                yield _without_other_rejects(taken(batch, rows))
        if not kept and first <= last:
            raise InputError(
                f"no reading is {self}; those read are from "
                f"{rfc3339(int(first))} to {rfc3339(int(last))}"
            )


def moment(key: str, written: str, reading: ReadSettings, now: float) -> float:
    """A time, or a duration before `now`. For the key `until`, a date alone is the day's end.

    >>> [moment("until", each, ReadSettings(), 1e4) for each in ("1h", "now", "1970-01-01")]
    [6400.0, 10000.0, 86399.999999]
    """
    text = written.strip().lower()
    if text == "now":
        return now
    if span := _BEFORE_NOW.fullmatch(text):
        with suppress(ValueError):
            return now - Duration.parse(span[1])
    # The data's pattern says nothing of how people type a time, but its unit does.
    unit = reading.time_format if reading.time_format in TIME_UNITS else None
    form = unit or compact_format(text)
    if _NUMBER.fullmatch(text) and not (form or is_recent_epoch(text) or is_date(text)):
        raise ConfigError(
            f"bad setting: {key}: {written!r} needs a unit to be a duration, such as {text}h, "
            "or --time-format s to be a time"
        )
    if key == "until" and form == "%Y%m%d":
        text, form = f"{text[:4]}-{text[4:6]}-{text[6:]}", None
    if key == "until" and is_date(text) and ":" not in text:
        text += " 23:59:59.999999"
    try:
        seconds = parse_times([text], msgspec.structs.replace(reading, time_format=form)).item()
    except InputError as error:
        if "--date-order" in str(error):
            raise ConfigError(f"bad setting: {key}: {error}") from None
        seconds = math.nan
    if math.isnan(seconds) or is_time_of_day(text):
        raise ConfigError(
            f"bad setting: {key}: {written!r} is neither a time, such as 2026-03-02T14:00, "
            "nor a duration before now, such as 14d"
        )
    return float(seconds)


def _without_other_rejects(batch: Batch) -> Batch:
    """A rejected record has no time, so it belongs to the period if it lies among its readings."""

    def number(position: Position) -> int:
        return int(position.get("line", position.get("offset", 0)))

    low, high = (number(batch.locate(int(at))) for at in (batch.record.min(), batch.record.max()))
    return replace(batch, rejects=[r for r in batch.rejects if low <= number(r.position) <= high])
