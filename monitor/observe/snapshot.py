"""What the loop hands to other threads. Totals and snapshots are replaced, never changed."""

from collections import Counter, deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

import numpy as np

from monitor.core.alert import Alert
from monitor.core.batch import Floats, Reject
from monitor.core.jit import Records
from monitor.observe.health import Liveness, Verdict
from monitor.observe.scan import COUNTS, LATEST
from monitor.observe.watchlist import Exported
from monitor.state.backend import Status

SNAPSHOT_EVERY = 1.0
LONGEST_WAIT = 5.0
CPU_SHARE = 0.005
SAVED_UP = 10.0
"""For how many seconds an unused share is kept."""
HISTORY_WAIT = 1.0
BLIND_AFTER = 100
"""So many rejects with no reading among them say that the input is not understood."""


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


class Published:
    """All that the server's threads may use of the observer."""

    def __init__(self, stall_after: float) -> None:
        self.totals, self.snapshot = Totals(), Snapshot()
        self.liveness = Liveness(stall_after)
        self._asked: deque[tuple[Sequence[str], Future[list[Records]]]] = deque(maxlen=64)
        self._rejects_in_a_row = 0

    def verdict(self) -> Verdict:
        snapshot = self.snapshot
        problems = list(snapshot.status.problems)
        if not snapshot.reload_succeeded:
            problems.append("the last reload failed, so the old settings are in force")
        if (rejected := self._rejects_in_a_row) >= BLIND_AFTER:
            problems.append(f"the last {rejected:,} records were all rejected; the log says why")
        return self.liveness.judge(snapshot.status.ready, problems, snapshot.status.blocked)

    def histories(self, names: Sequence[str]) -> list[Records] | None:
        """Have the loop copy these series' recent points. Return None if it is too busy."""
        answer: Future[list[Records]] = Future()
        self._asked.append((names, answer))
        try:
            return answer.result(HISTORY_WAIT)
        except TimeoutError:
            return None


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
