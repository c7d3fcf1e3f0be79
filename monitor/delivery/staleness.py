"""Telling an incident that somebody should hear of from one that is history."""

import math
import threading
from datetime import datetime
from time import monotonic

from monitor.core.alert import Alert
from monitor.core.batch import Batch

LIVE_GRACE = 10.0
"""Seconds for which a monitor may be behind before it counts as catching up."""
RACING = 2
"""Readings' times that advance this many times as fast as the clock are a backlog being read."""
MOST_HOLDS = 10
"""Even a monitor that races through its input for ever must page."""


class Pace:
    """Whether input is being read as it arrives."""

    def __init__(self) -> None:
        self.newest = math.nan
        """The time of the last reading."""
        self._furthest = -math.inf
        self._live_until = -math.inf
        self._heard_live = True

    def note(self, caught_up: bool) -> None:
        if caught_up:
            self._live_until = monotonic() + LIVE_GRACE

    def fall_behind(self) -> None:
        """Say that there is new input, which may begin with a backlog."""
        self._live_until = -math.inf

    def heard(self, batch: Batch) -> None:
        """Call it before noting whether the batch was the last one waiting."""
        if len(batch):
            self.newest = float(batch.time[-1])
            self._furthest = max(self._furthest, self.newest)
            self._heard_live = monotonic() < self._live_until

    def is_live(self) -> bool:
        return self._heard_live and monotonic() < self._live_until

    def hold(self, caught_up: threading.Event, seconds: float) -> bool:
        """Wait for `caught_up`, or for `seconds` in which the monitor gains little on its input.

        Return whether it is the latter: what waits is then as live as anything will be.
        """
        for _ in range(MOST_HOLDS):
            before = self._furthest
            if caught_up.wait(seconds):
                return False
            if not self._furthest - before > RACING * seconds:
                return True
        return False


def event_time(alert: Alert) -> float:
    """Seconds since the epoch, or NaN where the input has no times."""
    return datetime.fromisoformat(alert.time).timestamp() if alert.time else math.nan


def is_history(ended: float, stale_after: float, now: float, newest: float | None) -> bool:
    """Whether an incident that is over ended too long ago to page for.

    A monitor that keeps pace with its input gives the time of the `newest` reading, which counts
    as the present too, so that a sensor whose clock is wrong can still page.

    >>> is_history(0, 120, now=3600, newest=None), is_history(0, 120, now=3600, newest=5)
    (True, False)
    """
    if math.isinf(stale_after) or abs(now - ended) <= stale_after:
        return False
    return newest is None or newest - ended > stale_after


def is_exceedance(alert: Alert, every_exceedance: bool) -> bool:
    """Such an alert has no resolved message: it is over as soon as it fires."""
    return every_exceedance and alert.kind == "anomaly" and alert.status == "firing"
