"""What a backtest leaves behind for its report, in bounded memory."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from monitor.core.alert import Alert
from monitor.core.batch import Integers
from monitor.core.jit import Records
from monitor.detect.engine import Outcome
from monitor.offline.spool import Spool

POINT = np.dtype(
    [
        *((name, "f8") for name in ("time", "value", "low", "high", "threshold")),
        ("score", "f4"),
        ("subject", "i4"),
        *((name, "?") for name in ("anomaly", "alert", "troubled", "labelled")),
    ]
)
TOTALS = np.dtype(
    [("rows", "i8"), ("anomalies", "i8"), ("alerts", "i8"), ("peak", "f8"), ("threshold", "f8")]
)
ALERTS_LISTED = 100


class BacktestLog:
    def __init__(self, points: Spool, timezone: str) -> None:
        self.alerts_on: Counter[tuple[date, str]] = Counter()
        """By day and kind."""
        self.worst_alerts: list[Alert] = []
        self.first, self.last = math.inf, -math.inf
        self.zone = ZoneInfo(timezone)
        self._points = points

    def add(self, outcome: Outcome) -> None:
        rows, labels = outcome.rows, outcome.label
        columns = {name: rows[name] for name in POINT.names or () if name != "labelled"}
        columns["score"] = np.clip(rows["score"], -3e38, 3e38)
        self._points.add(**columns, labelled=labels is not None and labels == 1)
        self.first = np.fmin.reduce(rows["time"], initial=self.first)
        self.last = np.fmax.reduce(rows["time"], initial=self.last)

        firing = [alert for alert in outcome.alerts if alert.status == "firing"]
        self.alerts_on.update(
            (self.moment(each.time).date(), each.kind) for each in firing if each.time
        )
        self.worst_alerts = heapq.nlargest(ALERTS_LISTED, self.worst_alerts + firing, _severity)

    def moment(self, stamp: str) -> datetime:
        return datetime.fromisoformat(stamp).astimezone(self.zone)

    def totals(self, slots: int) -> Records:
        """A record for each slot. Its `alerts` are left to the caller."""
        rows, anomalies, alerts = np.zeros((3, slots), np.int64)
        peak = np.full(slots, -math.inf, np.float32)
        threshold = np.zeros(slots)
        for chunk in self._points:
            subject = chunk["subject"].astype(np.int64)
            threshold[subject] = chunk["threshold"]
            rows += np.bincount(subject, minlength=slots)
            anomalies += np.bincount(subject[chunk["anomaly"]], minlength=slots)
            np.maximum.at(
                peak, subject, np.where(np.isnan(chunk["score"]), -np.inf, chunk["score"])
            )
        return np.rec.fromarrays([rows, anomalies, alerts, peak, threshold], dtype=TOTALS)

    def rows_of(self, subjects: Integers, slots: int) -> Iterator[pl.DataFrame]:
        """These series' points, a part at a time, with each one's `number` within its series."""
        wanted, passed = np.zeros(slots, bool), np.zeros(slots, np.int64)
        wanted[subjects] = True
        for chunk in self._points:
            own = np.flatnonzero(wanted[chunk["subject"]])
            columns = {name: chunk[name][own] for name in POINT.names or ()}
            frame = pl.DataFrame(columns, nan_to_null=True)
            before = pl.Series(passed[columns["subject"]])
            yield frame.with_columns(number=pl.int_range(pl.len()).over("subject") + before)
            passed += np.bincount(columns["subject"], minlength=slots)


def _severity(alert: Alert) -> float:
    """A fault of the sensor or a broken limit has no score to speak of, and comes first."""
    return (alert.score or 0.0) if alert.kind == "anomaly" else math.inf
