"""Telling an incident that somebody should hear of from one that is history."""

import math
from datetime import datetime
from time import monotonic

from monitor.alert import Alert

LIVE_GRACE = 10.0
"""Seconds for which a monitor may be behind before it counts as catching up."""


class Pace:
    """Whether input is being read as it arrives."""

    def __init__(self) -> None:
        self._caught_up = -math.inf

    def note(self, caught_up: bool) -> None:
        if caught_up:
            self._caught_up = monotonic()

    def is_live(self) -> bool:
        return monotonic() - self._caught_up < LIVE_GRACE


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
