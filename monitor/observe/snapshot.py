"""What the loop hands to other threads. Once handed over, nothing in it changes."""

from collections import Counter
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

import numpy as np

from monitor.core.alert import Alert
from monitor.core.batch import Floats, Reject
from monitor.observe.scan import COUNTS, LATEST
from monitor.observe.watchlist import Exported
from monitor.state.backend import Status

SNAPSHOT_EVERY = 1.0
LONGEST_WAIT = 5.0
CPU_SHARE = 0.005
SAVED_UP = 10.0
"""For how many seconds an unused share is kept."""


@dataclass(frozen=True)
class Totals:
    """All that has been committed. Replaced at each commit."""

    counts: Floats = field(default_factory=lambda: np.zeros(COUNTS))
    firing: Counter[str] = field(default_factory=Counter)
    resolved: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    committed_at: float = 0.0


class Sample(NamedTuple):
    """The totals at one moment, from which the page works out rates."""

    time: float
    readings: float
    rejected: int


@dataclass(frozen=True)
class Snapshot:
    """How things stand. Replaced after commits, and once a second."""

    status: Status = field(default_factory=lambda: Status(ready=False))
    detector: str = ""
    shards: int = 0
    series: int = 0
    exported: Exported = field(default_factory=lambda: Exported([], np.zeros(0, LATEST), {}))
    open_counts: Counter[str] = field(default_factory=Counter)
    open: tuple[Alert, ...] = ()
    """The newest few."""
    past: tuple[Alert, ...] = ()
    rejects: tuple[Reject, ...] = ()
    samples: tuple[Sample, ...] = ()
    heard_at: float = 0.0
    reloads: Counter[bool] = field(default_factory=Counter)
    reload_succeeded: bool = True


class SnapshotSchedule:
    """When to take a snapshot: at once if there is news, yet for only a small share of the time."""

    def __init__(self) -> None:
        self.has_news = False
        self._taken = self._paid_for = monotonic() - SAVED_UP

    def is_due(self) -> bool:
        now = monotonic()
        return now >= self._paid_for and (self.has_news or now - self._taken >= SNAPSHOT_EVERY)

    def note(self, cpu_seconds: float) -> None:
        self.has_news, self._taken = False, monotonic()
        paid_for = max(self._paid_for, self._taken - SAVED_UP) + cpu_seconds / CPU_SHARE
        self._paid_for = min(paid_for, self._taken + LONGEST_WAIT)
