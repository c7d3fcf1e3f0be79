"""What the wall clock asks of an engine: noticing a feed that has stopped, and expiry."""

from time import monotonic

import numpy as np

from monitor.core.alert import Alert
from monitor.core.batch import Batch
from monitor.detect.engine import Engine

SWEEP_EVERY = 5.0
EXPIRE_EVERY = 60.0
RELEASE_EVERY, RELEASE_WHEN_BEHIND = 0.5, 30.0
LONGEST_TURN = 1.0
"""A longer turn of the loop means that we were stalled, not that the feed was."""
PAUSE_MARGIN = 2
PAUSE_DECAY = 0.99
LONGEST_REST = 3600.0
"""Longer gaps, such as nights, are left to each series' routine stops."""


class Timers:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.idle = 0.0
        """Seconds without a reading, counted only while all input is known to be read."""
        self._longest_pause, self._latest = 0.0, float(engine.stream[0]["now"])
        self._turned = self._swept = self._expired = self._released = monotonic()

    @property
    def unusual_idle(self) -> float:
        return self.idle if self.idle > PAUSE_MARGIN * self.engine.usual_pause else 0.0

    def heard(self, batch: Batch) -> None:
        # A window counts a reading even if its value is missing.
        is_counted = len(batch) and self.engine.policy.detection.windows
        if is_counted or not np.isnan(batch.value).all():
            if self.idle:
                self._end_pause(batch.time[0] - self._latest)
            self._latest = batch.time[-1]

    def _end_pause(self, gap: float) -> None:
        """A file that is written once an hour is not silent in between. But a pause that leaves a
        `gap` in the readings was an outage, unless it recurs."""
        recurring = min(self.idle, self._longest_pause, LONGEST_REST)
        pause = recurring if gap > self.idle / 2 else self.idle
        self.engine.usual_pause = max(pause, self.engine.usual_pause * PAUSE_DECAY)
        self._longest_pause, self.idle = max(self.idle, self._longest_pause * PAUSE_DECAY), 0.0

    def release(self, caught_up: bool) -> list[Alert]:
        """A backlog gets some time to show that a held incident is over."""
        now = monotonic()
        if not self.engine.holds_incidents:
            self._released = now
        if now - self._released < (RELEASE_EVERY if caught_up else RELEASE_WHEN_BEHIND):
            return []
        self._released = now
        return self.engine.release(self.idle)

    def turn(self, caught_up: bool) -> list[Alert]:
        now, alerts = monotonic(), list[Alert]()
        waited, self._turned = now - self._turned, now
        if not caught_up:
            return []
        self.idle += min(waited, LONGEST_TURN)
        if now - self._swept >= SWEEP_EVERY:
            alerts += self.engine.sweep(self.unusual_idle)
            self._swept = now
        if now - self._expired >= EXPIRE_EVERY:
            alerts += self.engine.expire(now - self._expired)
            self._expired = now
        return alerts
