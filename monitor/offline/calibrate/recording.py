"""Labelled data kept in temporary files, so that the real detector can be run over it again."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.config.policy import Policy
from monitor.config.windows import windowed_name
from monitor.core.batch import UNKNOWN, Batch, Floats, Identity, Integers
from monitor.core.errors import InputError
from monitor.core.jit import Records, kernel
from monitor.detect.detectors.auto import Auto
from monitor.detect.detectors.auto.judgement import SCORE_AT_1
from monitor.detect.detectors.auto.model import VIEW_COUNT
from monitor.detect.engine import Engine
from monitor.detect.outcome import Outcome
from monitor.offline.calibrate.truth import Truth
from monitor.offline.label_ranges import LabelRanges
from monitor.offline.spool import Column, Spool

_READING = np.dtype(
    [
        ("time", "f8"),
        ("value", "f8"),
        ("record", "i8"),
        ("code", "u4"),
        ("by_chance", "?"),
        ("revision", "u1"),
    ]
)
_RESULTS = np.dtype([("score", "f8"), ("anomaly", "?"), ("alert", "?"), ("shifted", "?")])
_ROW = np.dtype(
    [
        *_RESULTS.descr,
        ("troubled", "?"),
        ("threshold", "f8"),
        ("time", "f8"),
        ("elapsed", "f8"),
        ("subject", "i4"),
    ]
)
_PLACE = np.dtype([("row", "i8"), ("series", "i4"), ("label", "i1")])
VIEW = np.dtype([("row", "i8"), ("score", "f4"), ("view", "u1")])


class Trial(NamedTuple):
    """What the detector made of each row under one policy. Rows are in the order of `Truth`."""

    score: Column
    anomaly: Column
    alert: Column
    shifted: Column
    thresholds: Floats
    """One for each series."""
    views: Column
    """A `VIEW` for each of `auto`'s candidates, in order of row, if they were asked for."""


class Recording:
    """Series are numbered in order of appearance."""

    def __init__(
        self, engine: Engine, scored: Iterable[Outcome], ranges: LabelRanges | None
    ) -> None:
        """Keep the batches of a first run, which `engine` makes as `scored` is consumed."""
        self._batches, self._places = _Batches(), Spool(_PLACE)
        with Spool(_ROW) as rows, Spool(VIEW) as views:
            slots = self._keep(engine, scored, rows, views)
            self._batches.identities = {
                engine.names[slot]: engine.identity(slot) for slot in engine.slots().tolist()
            }
            self.first = self._trial(zip(rows.as_added(), views.as_added(), strict=True))
            self.elapsed = Column(self._grouped(part["elapsed"] for part in rows.as_added()))
            time = self._grouped(part["time"] for part in rows.as_added())
            troubled = self._grouped((part["troubled"] for part in rows.as_added()), bool)
        self.names = [engine.names[slot] for slot in slots]
        self.identities = [self._batches.identities[name] for name in self.names]
        self.profiles = [engine.profile(slot) for slot in slots]

        label, bounds = np.empty(len(time), np.int8), self._bounds
        for places in self._places:
            label[places["row"]] = places["label"]
        if ranges:
            self._narrow_misses(ranges, time)
            for series, (name, identity) in enumerate(
                zip(self.names, self.identities, strict=True)
            ):
                own = slice(bounds[series], bounds[series + 1])
                windowed = windowed_name(name, identity.labels)
                names = [name, identity.entity, windowed or name]
                label[own] = ranges.label(names, time[own], troubled[own], windowed is not None)
            ranges.warn_of_unused()
        unscored = np.isnan(self.first.score[:]) & (label != UNKNOWN)
        self.unscored = int(np.count_nonzero(unscored))
        label[unscored] = UNKNOWN
        self.truth = Truth(label, time, bounds)

    def run(self, policy: Policy, with_views: bool = False) -> Trial:
        engine = Engine(policy)
        auto = _keeping_ratios(engine) if with_views else None
        results = (_results(engine, engine.detect(b, with_alerts=False)) for b in self._batches)
        return self._trial((rows, _view_scores(auto, rows)) for rows in results)

    def _narrow_misses(self, ranges: LabelRanges, time: Floats) -> None:
        def statistic(series: int) -> tuple[str, Floats, Floats]:
            own = slice(self._bounds[series], self._bounds[series + 1])
            shares = self.first.score[own] / self.first.thresholds[series]
            return self.names[series], time[own], shares

        windows: dict[str, list[int]] = {}
        for series, name in enumerate(self.names):
            if windowed := windowed_name(name, self.identities[series].labels):
                windows.setdefault(windowed, []).append(series)
        for windowed, members in windows.items():
            ranges.narrow(windowed, map(statistic, members))

    def _keep(
        self, engine: Engine, scored: Iterable[Outcome], rows: Spool, views: Spool
    ) -> list[int]:
        """Find each row's place among those grouped by series, and return the series' slots."""
        counts, auto = np.zeros(0, np.int64), _keeping_ratios(engine)
        with Spool(np.dtype([("label", "i1")])) as labels:
            for outcome in scored:
                self._batches.add(outcome.batch)
                results, label = _results(engine, outcome), outcome.label
                rows.add(**{name: results[name] for name in _ROW.names or ()})
                labels.add(label=np.full(len(results), UNKNOWN) if label is None else label)
                found = _view_scores(auto, results)
                views.add(**{name: found[name] for name in VIEW.names or ()})
                more = np.bincount(results["subject"], minlength=len(counts))
                more[: len(counts)] += counts
                counts = more
            if not len(counts):
                raise InputError("the data holds no readings")
            self._bounds = np.concatenate([[0], np.cumsum(counts[counts > 0])])
            numbers, following = np.cumsum(counts > 0) - 1, self._bounds.copy()
            for part, labelled in zip(rows.as_added(), labels.as_added(), strict=True):
                series, places = numbers[part["subject"]], np.empty(len(part), np.int64)
                _place(series, following, places)
                self._places.add(row=places, series=series, label=labelled["label"])
        slots: list[int] = np.flatnonzero(counts).tolist()
        return slots

    def _grouped(self, parts: Iterable[NDArray[Any]], kind: type = float) -> NDArray[Any]:
        column: NDArray[Any] = np.empty(self._bounds[-1], kind)
        for places, part in zip(self._places.as_added(), parts, strict=True):
            column[places["row"]] = part
        return column

    def _trial(self, parts: Iterable[tuple[Records, Records]]) -> Trial:
        columns = {name: np.empty(self._bounds[-1], kind) for name, kind, *_ in _RESULTS.descr}
        thresholds = np.full(len(self._bounds) - 1, np.nan)
        placed = []
        for places, (part, found) in zip(self._places.as_added(), parts, strict=True):
            rows = places["row"].copy()
            placed.append(found.copy())
            placed[-1]["row"] = rows[found["row"]]
            for name, column in columns.items():
                column[rows] = part[name]
            np.fmax.at(thresholds, places["series"].astype(np.intp), part["threshold"].copy())
        views = np.concatenate(placed)
        views = views[np.argsort(views["row"], kind="stable")]
        return Trial._make([*map(Column, columns.values()), thresholds, Column(views)])


class _Batches:
    def __init__(self) -> None:
        self.identities: dict[str, Identity] = {}
        self._readings = Spool(_READING)
        self._emptied: list[Batch] = []

    def add(self, batch: Batch) -> None:
        """Its own functions would keep its arrays alive. An engine asks only for its file."""
        code = np.arange(len(batch)) if batch.code is None else batch.code
        by_chance = False if batch.by_chance is None else batch.by_chance
        self._readings.add(
            time=batch.time,
            value=batch.value,
            record=batch.record,
            code=code,
            by_chance=by_chance,
            revision=0 if batch.revision is None else batch.revision,
        )
        position, nothing = batch.locate(batch.record.item(0)), Batch.of([], None, np.empty(0))
        self._emptied.append(replace(nothing, names=batch.names, locate=lambda _: position))

    def __iter__(self) -> Iterator[Batch]:
        return map(self._filled, self._emptied, self._readings.as_added())

    def _filled(self, emptied: Batch, readings: Records) -> Batch:
        columns: dict[str, NDArray[Any]] = {
            name: readings[name].copy() for name in _READING.names or ()
        }
        names, code = emptied.names, columns["code"]
        return replace(
            emptied,
            identify=lambda reading: self.identities[names[code.item(reading)]],
            **columns,  # type: ignore[arg-type]
        )


@kernel
def _place(series: Integers, following: Integers, places: Integers) -> None:
    for index in range(len(series)):
        places[index] = following[series[index]]
        following[series[index]] += 1


def _keeping_ratios(engine: Engine) -> Auto | None:
    policy = engine.policy
    named = [policy.detector, *(rule.detector for rule in policy.detection.rules)]
    auto = engine.scorer("auto") if "auto" in named else None
    if not isinstance(auto, Auto):
        return None
    auto.keeps_ratios = True
    return auto


def _view_scores(auto: Auto | None, rows: Records) -> Records:
    if not (auto and len(rows)):
        return np.zeros(0, VIEW)
    ratios, auto.ratios = auto.ratios, auto.ratios[:0]
    row, view = np.divmod(np.flatnonzero(ratios), VIEW_COUNT)
    found, ratio = np.empty(len(row), VIEW), ratios[row, view]
    found["row"], found["view"] = auto.scored(rows)[row], view + VIEW_COUNT * (ratio > 0)
    found["score"] = SCORE_AT_1 * np.minimum(np.abs(ratio), 1e15) ** 2
    return found


def _results(engine: Engine, outcome: Outcome) -> Records:
    rows = outcome.rows
    smallest = engine.profiles["min_deviation"]
    if smallest.any():
        # The engine scales such a score to stay under the threshold, whatever that is.
        rows, needed = rows.copy(), smallest[engine.series["profile"][rows["subject"]]]
        rows["score"][(needed > 0) & (np.abs(rows["value"] - rows["expected"]) <= needed)] = 0
    return rows
