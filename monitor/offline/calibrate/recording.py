"""Labelled data held in memory, so that the real detector can be run over it many times."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.config.policy import Policy
from monitor.core.batch import UNKNOWN, Batch, Floats
from monitor.core.errors import InputError
from monitor.detect.engine import Engine, Outcome
from monitor.offline.calibrate.truth import Flags, Truth
from monitor.offline.label_ranges import LabelRanges

Columns = dict[str, NDArray[Any]]

_RESULTS = ("score", "anomaly", "alert", "shifted", "threshold")


class Trial(NamedTuple):
    """What the detector made of each row under one policy. Rows are in the order of `Truth`."""

    score: Floats
    anomaly: Flags
    alert: Flags
    shifted: Flags
    thresholds: Floats
    """One for each series."""


class Recording:
    """Series are numbered in order of appearance."""

    def __init__(
        self, engine: Engine, scored: Iterable[Outcome], ranges: LabelRanges | None
    ) -> None:
        """Keep the batches of a first run, which `engine` makes as `scored` is consumed."""
        self._batches: list[Batch] = []
        columns = _joined(self._keep(engine, scored))
        if not columns:
            raise InputError("the data holds no readings")
        self._order = np.argsort(columns["subject"], kind="stable")
        counts = np.bincount(columns.pop("subject"))
        self._bounds = bounds = np.concatenate([[0], np.cumsum(counts[counts > 0])])
        self.first = self._trial(columns)
        label, time, self.elapsed = (
            columns.pop(name)[self._order] for name in ("label", "time", "elapsed")
        )

        slots = np.flatnonzero(counts).tolist()
        self.names = [engine.names[slot] for slot in slots]
        self.identities = [engine.identity(slot) for slot in slots]
        self.profiles = [engine.profile(slot) for slot in slots]

        if ranges:
            for series, (name, identity) in enumerate(
                zip(self.names, self.identities, strict=True)
            ):
                rows = slice(bounds[series], bounds[series + 1])
                label[rows] = ranges.label([name, identity.entity], time[rows])
            ranges.warn_of_unused()
        unscored = np.isnan(self.first.score) & (label != UNKNOWN)
        self.unscored = int(unscored.sum())
        label[unscored] = UNKNOWN
        self.truth = Truth(label, time, bounds)

    def run(self, policy: Policy) -> Trial:
        engine = Engine(policy)
        outcomes = (engine.detect(batch, with_alerts=False) for batch in self._batches)
        return self._trial(_joined(_results(engine, outcome) for outcome in outcomes))

    def _trial(self, columns: Columns) -> Trial:
        score, anomaly, alert, shifted, threshold = (
            columns.pop(name)[self._order] for name in _RESULTS
        )
        return Trial(score, anomaly, alert, shifted, np.fmax.reduceat(threshold, self._bounds[:-1]))

    def _keep(self, engine: Engine, scored: Iterable[Outcome]) -> Iterator[Columns]:
        for outcome in scored:
            self._batches.append(outcome.batch)
            rows, label = outcome.rows, outcome.label
            yield {
                "label": np.full(len(rows), UNKNOWN, np.int8) if label is None else label,
                **{name: rows[name].copy() for name in ("subject", "time", "elapsed")},
                **_results(engine, outcome),
            }


def _results(engine: Engine, outcome: Outcome) -> Columns:
    rows = outcome.rows
    columns = {name: rows[name].copy() for name in _RESULTS}
    smallest = engine.profiles["min_deviation"]
    if smallest.any():
        # The engine scales such a score to stay under the threshold, whatever that is.
        needed = smallest[engine.series["profile"][rows["subject"]]]
        columns["score"][(needed > 0) & (np.abs(rows["value"] - rows["expected"]) <= needed)] = 0
    return columns


def _joined(parts: Iterable[Columns]) -> Columns:
    kept = list(parts)
    names = list(kept[0]) if kept else []
    return {name: np.concatenate([part.pop(name) for part in kept]) for name in names}
