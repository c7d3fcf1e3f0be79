"""Labels as a file of time ranges, as people copy them from tickets."""

import logging
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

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
    line: int


class LabelRanges:
    """Without any normal range, all time outside the anomalous ones is taken to be normal."""

    def __init__(self, source: str, ranges: Sequence[Range]) -> None:
        self._source = source
        self._elsewhere = UNKNOWN if any(each.label == NORMAL for each in ranges) else NORMAL
        self._unused = {each.line for each in ranges}
        self._by_series: dict[str, list[Range]] = {}
        for each in ranges:
            self._by_series.setdefault(each.series, []).append(each)
        self._globs = {name: glob(name) for name in self._by_series if {"*", "?"} & set(name)}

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

    def label(self, names: Iterable[str], times: Floats) -> Labels:
        """Label the readings of one series, which may go by several names. Ends are included."""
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
        ordered = times[order]
        for each in sorted(ranges, key=lambda each: each.label):
            rows = order[ordered.searchsorted(each.start) : ordered.searchsorted(each.end, "right")]
            labels[rows] = each.label
            if len(rows):
                self._unused.discard(each.line)
        return labels

    def unused(self) -> list[int]:
        """The lines of the ranges that have covered no reading so far."""
        return sorted(self._unused)

    def warn_of_unused(self) -> None:
        if lines := self.unused():
            log.warning(
                "%s: %s range(s) cover no reading (line %s%s); check the series and timezone",
                self._source,
                f"{len(lines):,}",
                ", ".join(map(str, lines[:5])),
                ", ..." if len(lines) > 5 else "",
            )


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
    return Range(series or "*", start, end, label, line)
