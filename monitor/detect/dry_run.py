"""Running records through an engine one at a time, so that the last can be taken back."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from monitor.core.batch import Batch, Integers
from monitor.core.errors import InputError
from monitor.core.jit import Records
from monitor.core.table import as_bytes
from monitor.detect.engine import Engine
from monitor.detect.records import EVENT, EVENTS_PER_ROW, ROW
from monitor.detect.scorer import Scorer
from monitor.detect.series.calendar import local_times
from monitor.detect.series.catalog import find_slots

RECORDS_PER_COPY = 256
"""Copying the models costs as much as several records, so `undo` repeats those since the copy."""
_TABLE_ONLY = ("normal", "auto", "score")
"""The detectors that keep nothing of a series but its row and its extras."""


class DryRun:
    """For records of the same series as `sample`. Call `resume` after other use of the engine."""

    def __init__(self, engine: Engine, sample: Batch) -> None:
        self._engine, catalog = engine, engine._catalog
        self._slots, _, rejects = find_slots(catalog, sample)
        if rejects:
            raise InputError(f"{rejects[0].record!r} is {rejects[0].detail}")
        self._record, count = sample.record, len(sample)
        blank = engine.scan(self._slots, sample.time, np.full(count, np.nan), self._record)
        self._touched = np.union1d(self._slots, blank["subject"][blank["subject"] >= 0])
        self._by_scorer = list(catalog.by_scorer(self._touched))
        self._limited = catalog.with_limits(self._touched)

        self._times, self._local, self._values = np.empty((3, count))
        self._time: float | None = None
        self._rows = np.empty(count, ROW)
        self._events = np.empty(EVENTS_PER_ROW * count + 1, EVENT)
        # These are read and written several times as fast as arrays are.
        self._cells: Any = self._values.data
        self._scores: Any = self._rows["score"].data
        self._event_count = self._events["row"].data
        self._passes: list[Callable[[], None]] = []
        self._since_copy: list[tuple[float, Sequence[Any]]] = []
        self._admitted = -1
        self.resume()

    def resume(self) -> None:
        if self._admitted != self._engine.admitted:
            self._forecast = self._engine._catalog.forecasts.places(self._touched)
            columns = self._times, self._local, self._values, self._record
            self._passes = self._engine.passes(
                self._slots, *columns, self._rows, self._events, repeated=True
            )
            self._admitted = self._engine.admitted
        self._copy()

    def run(self, time: float, values: Sequence[Any]) -> float:
        """The highest score, or 0 if there is none."""
        if len(self._since_copy) >= RECORDS_PER_COPY:
            self._copy()
        cells, at = self._cells, 0
        for value in values:
            cells[at] = math.nan if value is None or math.isinf(value) else value
            at += 1
        if time is not self._time:
            self._set_time(time)
        self._event_count[0] = 0
        self._since_copy.append((time, values))
        for each in self._passes:
            each()
        if at == 1:
            score: float = self._scores[0]
            return score if score == score else 0.0
        return max([score for score in self._scores if score == score], default=0.0)

    def undo(self) -> None:
        kept, self._since_copy = self._since_copy[:-1], []
        is_plain = all(model.is_plain() for model in self._models)
        for array, rows, stored in self._copies:
            array[rows] = stored
        for model in self._models:
            model.put_back() if is_plain else model.reload(self._engine._catalog.series)
        for time, values in kept:
            self.run(time, values)
        if kept or not is_plain:
            self._copy()

    def _set_time(self, time: float) -> None:
        self._times.fill(time)
        self._time, timezone = time, self._engine._catalog.policy.timezone
        self._local.fill(time if timezone == "UTC" else local_times(self._times, timezone)[0])

    def _copy(self) -> None:
        catalog = self._engine._catalog
        series = catalog.series
        groups = catalog.families.with_heads(series["family"][self._touched])
        changing = (
            (series, self._touched),
            (catalog.stops.records(series), self._touched),
            (catalog.limits.records, self._limited),
            (catalog.forecasts.records, self._forecast),
            (catalog.families.table.records, groups),
            (self._engine._stream, np.zeros(1, np.intp)),
        )
        self._copies = [
            (view := as_bytes(array), at, view[at]) for array, at in changing if len(at)
        ]
        self._models = [_Models(scorer, own, series) for scorer, own in self._by_scorer]
        self._since_copy = []


class _Models:
    """A copy of one detector's models of some series. It holds until the detector's table grows."""

    def __init__(self, scorer: Scorer, slots: Integers, series: Records) -> None:
        self._scorer, self._slots = scorer, slots
        self._places = places = series["model"][slots].astype(np.int64)
        self._models, self._extras = scorer.dump(places), scorer.dump_extras(places)
        self._are_rows = scorer.name in _TABLE_ONLY
        self._table = as_bytes(scorer.table.records)
        self._rows = self._table[places] if self._are_rows else None

    def is_plain(self) -> bool:
        """Whether they were rows of the table and nothing more, and still are."""
        return self._are_rows and not (self._extras or self._scorer.dump_extras(self._places))

    def put_back(self) -> None:
        self._table[self._places] = self._rows

    def reload(self, series: Records) -> None:
        self._scorer.release(self._places)
        series["model"][self._slots] = places = self._scorer.load(len(self._slots), self._models)
        if self._extras:
            self._scorer.load_extras(places, self._extras)
