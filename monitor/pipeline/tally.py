"""Counting a run, for the summary at its end and for failing when it watched next to nothing."""

import logging
import math
from collections import Counter
from itertools import groupby
from operator import attrgetter
from time import monotonic
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from monitor.core.alert import Alert
from monitor.core.batch import Batch, Integers, Position, Reject
from monitor.core.errors import InputError
from monitor.core.jit import Records, kernel, kernel_input
from monitor.core.text import counted, quoted_if_escaped
from monitor.detect.outcome import Outcome
from monitor.detect.view import EngineView
from monitor.pipeline.blindness import (
    RECENT_RECORDS,
    Churn,
    RejectShare,
    count_faults,
    count_records,
)
from monitor.pipeline.input_warnings import InputWarnings, Warn
from monitor.pipeline.listener import Listener

if TYPE_CHECKING:
    from monitor.state.backend import Shards, Status

log = logging.getLogger(__name__)

LOGGED_AT_FIRST = 5
LOG_EVERY = 60.0
FEWEST_REJECTS = 10
"""For health."""


class Tally(Listener):
    def __init__(self, is_feed: bool = False, warn: Warn = log.warning) -> None:
        """An input `is_feed` if this or a later run may read more of it."""
        self.readings = self.unscored = self.anomalies = self.firing = self.resolved = 0
        self.ignored = 0
        self.rejected: Counter[str] = Counter()
        self._first_reject: Reject | None = None
        self._examples: dict[str, Reject] = {}
        self._logged: dict[str, float] = {}
        self._input_warnings = InputWarnings(warn)
        self._warn, self._warned = warn, set[str]()
        self._last_reject: Reject | None = None
        self._share, self._recent_share = RejectShare(), RejectShare(RECENT_RECORDS)
        self._churn = Churn(is_feed)
        self._has_values, self._windowed = False, 0
        self._admitted: WeakKeyDictionary[EngineView, int] = WeakKeyDictionary()
        self._problems: list[str] | None = []
        self._unjudged: WeakKeyDictionary[EngineView, list[str]] = WeakKeyDictionary()
        self._uncommitted: WeakKeyDictionary[EngineView, Integers] = WeakKeyDictionary()

    def scored(self, engine: EngineView, outcome: Outcome, seconds: float) -> None:
        rows = outcome.rows
        counts = np.array([len(rows), *_count(kernel_input(rows)), outcome.ignored])
        self._add(*counts.tolist())
        self._uncommitted[engine] = self._uncommitted.get(engine, 0) + counts
        self._input_warnings.inspect(engine, outcome.batch, rows)
        self._note_unjudged(engine)
        if (read := outcome.read) is not None:
            self._accept(read, outcome.accepted)
            if engine.policy.detection.windows:
                self._windowed += outcome.accepted - outcome.ignored
        if len(rows):
            admitted = engine.admitted - self._admitted.get(engine, 0)
            self._admitted[engine] = engine.admitted
            self._churn.note(rows, admitted, engine.names[int(rows["subject"][-1])])

    def _note_unjudged(self, engine: EngineView) -> None:
        problems, before = engine.problems(), self._unjudged.get(engine)
        self._unjudged[engine] = problems
        for problem in () if before else problems:
            self._warn(problem)

    def count_unscored(self, batch: Batch) -> None:
        """For a job that only passes readings on."""
        self.readings += len(batch)
        self._accept(batch, len(batch))
        self.count_rejects(batch.rejects)

    def _accept(self, batch: Batch, readings: int) -> None:
        records = count_records(batch) if readings else 0
        self._has_values = self._has_values or not np.isnan(batch.value).all()
        self._share.accept(records, readings)
        self._recent_share.accept(records, readings)
        self._problems = None

    def turned(self, shards: "Shards", status: "Status", settled: bool) -> None:
        """Add to the problems that health checks show, and so come before their listener."""
        if self._problems is None:
            self._problems = self._find_problems(status.caught_up)
        status.problems += self._problems or []
        status.problems += next(filter(None, self._unjudged.values()), [])

    def _find_problems(self, caught_up: bool) -> list[str]:
        found = {}
        share = self._recent_share
        if share.is_most and share.bad_readings >= FEWEST_REJECTS and self._last_reject:
            reason = self._last_reject.reason
            found["rejects"] = (
                f"{share} of recent records were rejected ({reason}); the log says why"
            )
        if churn := self.churn():
            found["churn"] = churn
        for kind in found.keys() - self._warned if caught_up else ():
            self._warned.add(kind)
            self._warn(found[kind][0].upper() + found[kind][1:])
        return list(found.values())

    def discarded(self, engine: EngineView) -> None:
        self._unjudged.pop(engine, None)
        if engine in self._uncommitted:
            self._add(*(-self._uncommitted.pop(engine)).tolist())

    def _add(self, readings: int, anomalies: int, unscored: int, ignored: int) -> None:
        self.ignored += ignored
        self.readings += readings
        self.anomalies += anomalies
        self.unscored += unscored

    def committed(self, alerts: list[Alert], rejects: list[Reject], seconds: float) -> None:
        self._uncommitted.clear()
        firing = sum(alert.status == "firing" for alert in alerts)
        self.firing += firing
        self.resolved += len(alerts) - firing
        self.count_rejects(rejects)

    def count_rejects(self, rejects: list[Reject], quietly: bool = False) -> None:
        """Count them, and log the first few of each reason and then one a minute."""
        if not rejects:
            return
        now, self._last_reject, self._problems = monotonic(), rejects[-1], None
        self._first_reject = self._first_reject or rejects[0]
        faults = count_faults(rejects)
        self._share.reject(*faults)
        self._recent_share.reject(*faults)
        reason_of = attrgetter("reason")
        for reason, group in groupby(sorted(rejects, key=reason_of), reason_of):
            own, before = list(group), self.rejected[reason]
            self._examples.setdefault(reason, own[0])
            self.rejected[reason] += len(own)
            is_due = now - self._logged.get(reason, math.inf) > LOG_EVERY
            shown = 0 if quietly else max(LOGGED_AT_FIRST - before, is_due)
            for count, reject in enumerate(own[:shown], before + 1):
                self._logged[reason] = now
                log.warning("Rejected %s (%s so far)", describe(reject), f"{count:,}")

    def rejects_summary(self) -> str:
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in self.rejected.most_common())
        return f"{self.rejected.total():,} rejected" + (f" ({reasons})" if reasons else "")

    def summary(self) -> str:
        unscored = f" ({self.unscored:,} not scored)" if self.unscored else ""
        ignored = f", {self.ignored:,} ignored" if self.ignored else ""
        readings = counted(self.readings, "reading")
        if self._windowed:
            readings = f"{counted(self._windowed, 'reading')} as {counted(self.readings, 'row')}"
        return (
            f"{readings}{unscored}{ignored}, "
            f"{self.anomalies:,} over the threshold, {counted(self.firing, 'alert')} fired, "
            f"{self.resolved:,} resolved, {self.rejects_summary()}"
        )

    def require_readings(self) -> None:
        """Fail a run that, in effect, watched nothing."""
        if self._first_reject and not (self.readings or self._windowed):
            raise InputError(
                f"every record was rejected ({self.rejected.total():,}), "
                f"starting with {describe(self._first_reject)}"
            )
        if problem := self.mostly_rejected() or self.churn():
            raise InputError(problem)
        if self._windowed and not self.readings:
            self._warn("Nothing was scored: the input ends before its first window has closed")
        elif self.readings and not (self._has_values or self._windowed):
            self._warn(
                "Nothing was scored: every value is missing or flagged as bad. If a column is "
                "wrongly taken for a quality flag, rename it or, if it holds numbers, give it as "
                "a --value"
            )

    def mostly_rejected(self) -> str | None:
        if not self._share.is_most:
            return None
        example = self._examples[self.rejected.most_common(1)[0][0]]
        return f"{self._share} of the records were rejected, such as {describe(example)}"

    def churn(self) -> str | None:
        """What is wrong, if the series are too short ever to warm up."""
        return self._churn.problem()


@kernel
def _count(rows: Records) -> tuple[int, int]:
    """The anomalous and the unscored, in one pass: a batch's rows do not fit in the cache."""
    anomalies = unscored = 0
    for index in range(len(rows)):
        anomalies += rows[index].anomaly
        unscored += math.isnan(rows[index].score)
    return anomalies, unscored


def describe(reject: Reject) -> str:
    return f"{_place(reject.position)}: {reject.reason}: {quoted_if_escaped(reject.detail)}"


def _place(position: Position) -> str:
    return " ".join(str(at) if key == "file" else f"{key} {at}" for key, at in position.items())
