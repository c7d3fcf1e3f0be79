"""Counting a run, for the summary at its end and for failing when nothing could be read."""

import logging
import math
from collections import Counter
from time import monotonic
from weakref import WeakKeyDictionary

import numpy as np

from monitor.core.alert import Alert
from monitor.core.batch import Integers, Position, Reject
from monitor.core.errors import InputError
from monitor.core.text import counted, quoted_if_escaped
from monitor.detect.engine import Outcome
from monitor.detect.view import EngineView
from monitor.pipeline.input_warnings import InputWarnings
from monitor.pipeline.listener import Listener

log = logging.getLogger(__name__)

LOGGED_AT_FIRST = 5
LOG_EVERY = 60.0


class Tally(Listener):
    def __init__(self) -> None:
        self.readings = self.unscored = self.anomalies = self.firing = self.resolved = 0
        self.rejected: Counter[str] = Counter()
        self._first_reject: Reject | None = None
        self._logged: dict[str, float] = {}
        self._input_warnings = InputWarnings()
        self._uncommitted: WeakKeyDictionary[EngineView, Integers] = WeakKeyDictionary()

    def scored(self, engine: EngineView, outcome: Outcome, seconds: float) -> None:
        rows = outcome.rows
        unscored = np.count_nonzero(np.isnan(rows["score"]))
        counts = np.array([len(rows), np.count_nonzero(rows["anomaly"]), unscored])
        self._add(*counts.tolist())
        self._uncommitted[engine] = self._uncommitted.get(engine, 0) + counts
        self._input_warnings.inspect(engine, outcome.batch, rows)

    def discarded(self, engine: EngineView) -> None:
        if engine in self._uncommitted:
            self._add(*(-self._uncommitted.pop(engine)).tolist())

    def _add(self, readings: int, anomalies: int, unscored: int) -> None:
        self.readings += readings
        self.anomalies += anomalies
        self.unscored += unscored

    def committed(self, alerts: list[Alert], rejects: list[Reject], seconds: float) -> None:
        self._uncommitted.clear()
        firing = sum(alert.status == "firing" for alert in alerts)
        self.firing += firing
        self.resolved += len(alerts) - firing
        self.count_rejects(rejects)

    def count_rejects(self, rejects: list[Reject]) -> None:
        """Count them, and log the first few of each reason and then one a minute."""
        now = monotonic()
        for reject in rejects:
            self._first_reject = self._first_reject or reject
            self.rejected[reject.reason] += 1
            count = self.rejected[reject.reason]
            if (
                count <= LOGGED_AT_FIRST
                or now - self._logged.get(reject.reason, math.inf) > LOG_EVERY
            ):
                self._logged[reject.reason] = now
                log.warning("Rejected %s (%s so far)", describe(reject), f"{count:,}")

    def rejects_summary(self) -> str:
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in self.rejected.most_common())
        return f"{self.rejected.total():,} rejected" + (f" ({reasons})" if reasons else "")

    def summary(self) -> str:
        unscored = f" ({self.unscored:,} not scored)" if self.unscored else ""
        return (
            f"{counted(self.readings, 'reading')}{unscored}, "
            f"{self.anomalies:,} over the threshold, {counted(self.firing, 'alert')} fired, "
            f"{self.resolved:,} resolved, {self.rejects_summary()}"
        )

    def require_readings(self) -> None:
        if self._first_reject and not self.readings:
            raise InputError(
                f"every record was rejected ({self.rejected.total():,}), "
                f"starting with {describe(self._first_reject)}"
            )


def describe(reject: Reject) -> str:
    return f"{_place(reject.position)}: {reject.reason}: {quoted_if_escaped(reject.detail)}"


def _place(position: Position) -> str:
    return " ".join(str(at) if key == "file" else f"{key} {at}" for key, at in position.items())
