"""What the loop hands to other threads. Totals and snapshots are replaced, never changed."""

from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from time import monotonic, time
from typing import Any, NamedTuple, TypeVar

import numpy as np

from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.alert import Alert
from monitor.core.batch import Floats, Reject
from monitor.core.errors import MonitorError
from monitor.history import History
from monitor.observe.health import Liveness, Verdict
from monitor.observe.inspection import Inspector
from monitor.observe.scan import COUNTS, LATEST
from monitor.observe.watchlist import Exported
from monitor.state.backend import OtherSeries, Status

SNAPSHOT_EVERY = 1.0
LONGEST_WAIT = 5.0
CPU_SHARE = 0.005
SAVED_UP = 10.0
"""For how many seconds an unused share is kept."""
ANSWER_WAIT = 1.0
BLIND_AFTER = 100
"""So many rejects with no reading among them say that the input is not understood."""

T = TypeVar("T")


@dataclass(frozen=True)
class Totals:
    """All that has been committed. Replaced at each commit."""

    counts: Floats = field(default_factory=lambda: np.zeros(COUNTS))
    firing: Counter[str] = field(default_factory=Counter)
    resolved: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    committed_at: float = 0.0
    rejected_at: float = 0.0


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
    policy: Policy | None = None
    shards: int = 0
    series: int = 0
    others: Callable[[], OtherSeries] = OtherSeries
    names_version: tuple[tuple[int, int, int], ...] = ()
    """Changes when series come or go."""
    exported: Exported = field(default_factory=lambda: Exported([], np.zeros(0, LATEST), {}))
    open_counts: Counter[str] = field(default_factory=Counter)
    open: tuple[Alert, ...] = ()
    rejects: tuple[Reject, ...] = ()
    samples: tuple[Sample, ...] = ()
    heard_at: float = 0.0
    reloads: Counter[bool] = field(default_factory=Counter)
    reload_failure: str | None = None

    @property
    def statistics(self) -> list[str]:
        """All that a window may have, if there are windows."""
        policy = self.policy
        return policy.detection.statistics if policy and policy.detection.windows else []

    @property
    def reload_succeeded(self) -> bool:
        return self.reload_failure is None


class Published:
    """All that the server's threads may use of the observer."""

    def __init__(self, settings: Settings) -> None:
        self.totals, self.snapshot = Totals(), Snapshot()
        self.liveness = Liveness(settings.observing.stall_after)
        self.timezone = settings.reading.timezone
        self._history: History | None = None
        self._asked: deque[tuple[Callable[[Inspector], Any], Future[Any]]] = deque(maxlen=64)
        self._rejects_in_a_row = 0

    @property
    def history(self) -> History:
        if self._history is None:
            raise MonitorError("the monitor is starting, and has not opened its history yet")
        return self._history

    def verdict(self) -> Verdict:
        snapshot = self.snapshot
        problems = list(snapshot.status.problems)
        if cause := snapshot.reload_failure:
            problems.append(f"the last reload failed, so the old settings are in force: {cause}")
        if (rejected := self._rejects_in_a_row) >= BLIND_AFTER:
            problems.append(f"the last {rejected:,} records were all rejected; the log says why")
        return self.liveness.judge(snapshot.status.ready, problems, snapshot.status.blocked)

    def ask(self, question: Callable[[Inspector], T]) -> T | None:
        """Have the loop answer between two turns. Return None if it is too busy."""
        if time() - self.liveness.last_beat() > ANSWER_WAIT:
            return None  # Waiting would tie up the threads that health probes need.
        answer: Future[T] = Future()
        self._asked.append((question, answer))
        try:
            return answer.result(ANSWER_WAIT)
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
