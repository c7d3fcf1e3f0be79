"""What a backtest keeps of its readings and alerts, for the report."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.core import pauses
from monitor.core.alert import Alert, event_time
from monitor.core.batch import Batch
from monitor.detect.outcome import Outcome
from monitor.detect.view import EngineView
from monitor.offline.spool import Spool

POINT = np.dtype(
    [
        *((name, "f8") for name in ("time", "value", "low", "high", "threshold")),
        *((name, "f4") for name in ("score", "gap")),
        ("subject", "i4"),
        *((name, "?") for name in ("anomaly", "alert", "troubled", "labelled", "paused")),
    ]
)
ALERTS_LISTED = 500
"""Of each kind, so that no kind crowds out another."""


class Recording:
    def __init__(self, points: Spool, engine: EngineView) -> None:
        self.engine = engine
        self.zone = ZoneInfo(engine.policy.timezone)
        self.first, self.last = math.inf, -math.inf
        self.alerts_on: Counter[tuple[date, str]] = Counter()
        """By day and kind."""
        self.worst_alerts: dict[str, list[Alert]] = {}
        self.faults: dict[str, tuple[str, str, float, float]] = {}
        """The series, kind, start and end of each incident that is no anomaly, by its id."""
        self.named_channels: dict[str, Counter[str]] = defaultdict(Counter)
        self.channels: dict[int, str] = {}
        """The entity of each slot that is scored only as a part of another."""
        self._points = points
        self._slots_seen = 0

    @property
    def is_empty(self) -> bool:
        return not len(self._points)

    def add(self, outcome: Outcome) -> None:
        rows, labels = outcome.rows, outcome.label
        columns = {
            name: rows[name] for name in POINT.names or () if name in (rows.dtype.names or ())
        }
        columns["score"] = np.clip(rows["score"], -3e38, 3e38)
        admitted = slice(None) if outcome.readings is None else outcome.readings
        columns["paused"] = pauses.kinds(outcome.batch.value)[admitted] > 0
        self._points.add(**columns, labelled=labels is not None and labels == 1)
        self.first = np.fmin.reduce(rows["time"], initial=self.first)
        self.last = np.fmax.reduce(rows["time"], initial=self.last)
        if outcome.readings is not None:
            self._add_channels(outcome.batch)
        self._add_alerts(outcome.alerts)

    def moment(self, stamp: str) -> datetime:
        return datetime.fromisoformat(stamp).astimezone(self.zone)

    def rows(self, wanted: NDArray[np.bool_]) -> Iterator[pl.DataFrame]:
        """The points of the `wanted` slots, a part at a time.

        Each has its `number` within its series, and its `place` on a chart: its time or, without
        one, that number counted from 1.
        """
        passed = np.zeros(len(wanted), np.int64)
        for chunk in self._points:
            own = np.flatnonzero(wanted[chunk["subject"]])
            columns = {name: chunk[name][own] for name in POINT.names or ()}
            before = pl.Series(passed[columns["subject"]])
            yield (
                pl.DataFrame(columns, nan_to_null=True)
                .with_columns(number=pl.int_range(pl.len()).over("subject") + before)
                .with_columns(place=pl.col("time").fill_null(pl.col("number") + 1))
            )
            passed += np.bincount(columns["subject"], minlength=len(wanted))

    def _add_channels(self, batch: Batch) -> None:
        """A multivariate detector gives one row for a record, and no value in it."""
        engine = self.engine
        for slot in range(self._slots_seen, len(engine.names)):
            entity = engine.identity(slot).entity
            if engine.is_channel(slot) and entity != engine.names[slot]:
                self.channels[slot] = entity
        self._slots_seen = len(engine.names)
        found = {name: engine.find(name) for name in batch.series.unique()}
        if slots := {name: slot for name, slot in found.items() if slot in self.channels}:
            subject = batch.series.replace_strict(slots, default=-1).to_numpy()
            own = subject >= 0
            self._points.add(
                **dict.fromkeys(("low", "high", "threshold", "score", "gap"), math.nan),
                **dict.fromkeys(("anomaly", "alert", "troubled", "labelled"), False),
                time=batch.time[own],
                value=batch.value[own],
                paused=pauses.kinds(batch.value)[own] > 0,
                subject=subject[own],
            )

    def _add_alerts(self, alerts: list[Alert]) -> None:
        firing: dict[str, list[Alert]] = defaultdict(list)
        for alert in alerts:
            if alert.status == "firing":
                firing[alert.kind].append(alert)
                if alert.time:
                    self.alerts_on[self.moment(alert.time).date(), alert.kind] += 1
                if alert.channels:
                    self.named_channels[alert.series].update(alert.channels)
            if alert.kind != "anomaly" and alert.since:
                began = datetime.fromisoformat(alert.since).timestamp()
                ended = math.inf if alert.status == "firing" else event_time(alert)
                self.faults[alert.id] = alert.series, alert.kind, began, ended
        for kind, own in firing.items():
            known = self.worst_alerts.get(kind, [])
            self.worst_alerts[kind] = heapq.nlargest(ALERTS_LISTED, known + own, _score)


def _score(alert: Alert) -> float:
    return -math.inf if alert.score is None else alert.score
