"""Labels as a file of time ranges, as people copy them from tickets."""

import logging
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.config.policy import glob
from monitor.config.reading import ReadSettings
from monitor.core.batch import ANOMALOUS, NORMAL, UNKNOWN, Floats, Labels
from monitor.core.errors import InputError
from monitor.formats import parse_times, read_table
from monitor.formats.cells.conventions import Conventions
from monitor.formats.cells.labels import LabelParser
from monitor.formats.limits import RecordError
from monitor.formats.records.vocabulary import keyword

log = logging.getLogger(__name__)

_HEADINGS = {
    "start": ("start", "starttime", "startsat", "started", "startedat", "from", "begin", "began"),
    "end": ("end", "endtime", "endsat", "ended", "endedat", "to", "until", "stop", "resolved"),
    "series": ("series", "sensor", "sensorid", "metric", "device", "host"),
    "label": ("label", "kind", "anomaly"),
}
_DATE_ALONE = re.compile(r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}")
_LAST_MOMENT = " 23:59:59.999"
_WORDS = {"": ANOMALOUS, "incident": ANOMALOUS, "reviewed": NORMAL}


class Range(NamedTuple):
    series: str
    """A name or a glob."""
    start: float
    end: float
    label: int
    place: str
    """Its line, or the id of the feedback that it stands for."""


class LabelRanges:
    """Without any normal range, all time outside the anomalous ones is taken to be normal."""

    def __init__(self, source: str, ranges: Sequence[Range], is_feedback: bool = False) -> None:
        self._source, self.is_feedback = source, is_feedback
        self._elsewhere = UNKNOWN if any(each.label == NORMAL for each in ranges) else NORMAL
        self._unused = {each.place: None for each in ranges if each.label != UNKNOWN}
        self._by_series: dict[str, list[Range]] = {}
        for each in ranges:
            self._by_series.setdefault(each.series, []).append(each)
        self._globs = {name: glob(name) for name in self._by_series if {"*", "?"} & set(name)}
        if is_feedback:  # It names each series exactly.
            self._globs = {}

    @classmethod
    def read(cls, path: Path | str, reading: ReadSettings) -> "LabelRanges":
        table = read_table(path, reading)
        keys = [keyword(heading) for heading in table.header or []]
        columns = {
            role: [row[keys.index(found[0])] for row in table.rows]
            for role, names in _HEADINGS.items()
            if (found := [name for name in names if name in keys])
        }
        starts, ends, blank = columns.get("start"), columns.get("end"), [""] * len(table.rows)
        if starts is None or ends is None:
            raise InputError(f"{path} needs a header such as series,start,end,label")
        ends = [end + _LAST_MOMENT if _DATE_ALONE.fullmatch(end) else end for end in ends]
        try:
            # The data's pattern says nothing of how tickets write their times, but its unit does.
            unit = None if "%" in (reading.time_format or "") else reading.time_format
            times = parse_times(starts + ends, msgspec.structs.replace(reading, time_format=unit))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        cells = zip(
            columns.get("series", blank),
            *times.reshape(2, -1).tolist(),
            columns.get("label", blank),
            table.lines,
            strict=True,
        )
        words = LabelParser(None, Conventions())
        return cls(str(path), [_range(f"{path} line {row[-1]}", words, *row) for row in cells])

    def label(
        self,
        names: Iterable[str],
        times: Floats,
        troubled: NDArray[np.bool_] | None = None,
        is_windowed: bool = False,
    ) -> Labels:
        """Label the readings of one series, which may go by several names. Ends are included.

        Feedback takes the rest to be normal, unless it is `troubled`: in an incident.
        """
        if len(times) and np.isnan(times).all():
            raise InputError(f"{self._source} gives times, and the data has none; try --time")
        known_as = set(names)
        patterns = known_as | {
            pattern
            for pattern, compiled in self._globs.items()
            if any(map(compiled.match, known_as))
        }
        ranges = [each for pattern in patterns for each in self._by_series.get(pattern, [])]
        labels, order = np.full(len(times), self._elsewhere, np.int8), np.argsort(times)
        if self.is_feedback and troubled is not None:
            labels[:] = np.where(troubled, UNKNOWN, NORMAL)
        ordered = times[order]
        reach = _reach(ordered) if self.is_feedback and is_windowed else 0.0
        for each in sorted(ranges, key=lambda each: each.label):
            stop = ordered.searchsorted(each.end + reach, "right")
            rows = order[ordered.searchsorted(each.start) : stop]
            labels[rows] = each.label
            if len(rows):
                self._unused.pop(each.place, None)
        return labels

    def narrow(self, windowed: str, statistics: Iterable[tuple[str, Floats, Floats]]) -> None:
        """A miss on a window is one fault, which any statistic would have paged for.

        So it goes to the one that came nearest, and the others count as neither. Each is given by
        its name, its times, and its scores as shares of its threshold.
        """
        own = self._by_series.get(windowed, []) if self.is_feedback else []
        misses = [each for each in own if each.label == ANOMALOUS]
        nearest: dict[Range, tuple[float, str]] = {}
        for name, times, shares in statistics if misses else ():
            reach = _reach(np.sort(times))
            for miss in misses:
                during = (times >= miss.start) & (times <= miss.end + reach) & ~np.isnan(shares)
                if during.any():
                    found = float(shares[during].max()), name
                    nearest[miss] = max(nearest.get(miss, found), found)
        for miss, (_, name) in nearest.items():
            own[own.index(miss)] = miss._replace(label=UNKNOWN)
            self._by_series.setdefault(name, []).append(miss._replace(series=name))

    def unused(self) -> list[str]:
        """The places of the ranges that have covered no reading so far."""
        return list(self._unused)

    def notice(self) -> str | None:
        if not (places := self.unused()):
            return None
        listed = ", ".join(places[:5]) + ", ..." * (len(places) > 5)
        if self.is_feedback:
            return (
                f"{len(places):,} of the verdicts and misses cover no reading ({listed}); "
                "the input may no longer reach back to them"
            )
        return (
            f"{self._source}: {len(places):,} range(s) cover no reading (line {listed}); "
            "check the series and timezone"
        )

    def warn_of_unused(self) -> None:
        if notice := self.notice():
            log.warning("%s", notice)


def _reach(ordered: Floats) -> float:
    """A window is timed at its end, so the one that a fault ends in comes after it."""
    return 0.999 * float(np.median(np.diff(ordered))) if len(ordered) > 1 else 0.0


def _range(
    place: str, words: LabelParser, series: str, start: float, end: float, word: str, line: int
) -> Range:
    if math.isnan(start) or math.isnan(end):
        raise InputError(f"{place}: a range needs both a start and an end")
    if end < start:
        raise InputError(f"{place}: the range ends before it starts")
    try:
        label = _WORDS[word.casefold()] if word.casefold() in _WORDS else words.parse(word)
    except RecordError:
        raise InputError(f"{place}: the label {word!r} is neither anomaly nor reviewed") from None
    return Range(series or "*", start, end, label, str(line))
