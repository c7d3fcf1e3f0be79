"""Telling when a run watches next to nothing: it rejects most records, or no series warms up."""

import numpy as np

from monitor.core.batch import Batch, Floats, Reject
from monitor.core.jit import Records
from monitor.core.text import counted

RECENT_RECORDS = 2000
NEW_SHARE = 0.1
"""With this share of readings starting a series, the series are too short ever to warm up."""
FEWEST_SERIES, MANY_SERIES = 50, 1000
"""It takes many to give up on an input that may yet come round to each of them again."""


def count_records(batch: Batch) -> int:
    return int(np.count_nonzero(batch.record[1:] != batch.record[:-1])) + 1


def count_faults(rejects: list[Reject]) -> tuple[int, int]:
    """The records, and the rejects, that are a fault of the feed. A deletion is none."""
    places = [reject.position for reject in rejects if reject.reason != "tombstone"]
    return sum(map(dict.__ne__, places, [{}, *places])), len(places)


class RejectShare:
    """With a `memory`, older records count for less and less."""

    def __init__(self, memory: float = np.inf) -> None:
        self._memory = memory
        self.records = self.readings = self.bad_records = self.bad_readings = 0.0

    def accept(self, records: int, readings: int) -> None:
        self.records += records
        self.readings += readings
        self._fade()

    def reject(self, records: int, readings: int) -> None:
        self.bad_records += records
        self.bad_readings += readings
        self._fade()

    def _fade(self) -> None:
        if (total := self.records + self.bad_records) > self._memory:
            kept = self._memory / total
            self.records, self.bad_records = kept * self.records, kept * self.bad_records
            self.readings, self.bad_readings = kept * self.readings, kept * self.bad_readings

    @property
    def is_most(self) -> bool:
        """One record may hold many readings, and so be both read and rejected."""
        return self.bad_records > self.records or self.bad_readings > self.readings

    def __str__(self) -> str:
        shares = (
            bad / (bad + good)
            for bad, good in ((self.bad_records, self.records), (self.bad_readings, self.readings))
        )
        return f"{np.floor(100 * max(shares)):.0f}%"


class Churn:
    """Notices series that keep appearing, as when a request's id is taken for a sensor's name."""

    def __init__(self, is_feed: bool) -> None:
        self._is_feed = is_feed
        self._readings = self._series = 0
        self._is_new = self._is_scored = np.zeros(0, np.bool_)
        self._times: Floats = np.zeros(0)
        self._example = ""

    def note(self, rows: Records, admitted: int, example: str) -> None:
        """`admitted` series were new in these rows, whose last is of the series `example`."""
        self._readings, self._series = self._readings + len(rows), self._series + admitted
        if not admitted and not self._is_new.any():
            return
        is_new = np.zeros(len(rows), np.bool_)
        if admitted:
            # Of the series in these rows, the new ones are as a rule those that come last.
            is_new[np.sort(np.unique(rows["subject"], return_index=True)[1])[-admitted:]] = True
        last = slice(-RECENT_RECORDS, None)
        self._is_new = np.append(self._is_new, is_new[last])[last]
        self._is_scored = np.append(self._is_scored, ~np.isnan(rows["score"][last]))[last]
        self._times, self._example = np.append(self._times, rows["time"][last])[last], example

    def problem(self) -> str | None:
        last = slice(-max(self._readings // 4, 1), None)
        is_new = self._is_new[last]
        if self._series < FEWEST_SERIES or np.count_nonzero(is_new) < NEW_SHARE * len(is_new):
            return None
        times = self._times[last]
        timed = bool(np.isfinite(times).all())
        if self._series < MANY_SERIES and (self._is_feed or not timed):
            return None
        # Many series at one time are a fleet's first report.
        is_one_report = timed and len(np.unique(times)) <= 2 and not self._is_feed
        if is_one_report or self._is_scored[last].mean() > NEW_SHARE:
            return None
        return (
            f"{counted(self._readings, 'reading')} are of {self._series:,} series, such as "
            f"{self._example!r:.80}, which have too few each ever to warm up. If an id of each "
            "record is taken for their name, give --series none, or the field that names them"
        )
