"""What the wall clock asks of an engine: noticing a feed that has stopped, and expiry."""

from time import monotonic

import numpy as np

from monitor.core.alert import Alert
from monitor.core.batch import Batch
from monitor.core.clocks import SILENT_AFTER_SECONDS
from monitor.detect.engine import Engine

SWEEP_EVERY = 5.0
EXPIRE_EVERY = 60.0
RELEASE_EVERY, RELEASE_WHEN_BEHIND = 0.5, 30.0
LONGEST_TURN = 1.0
"""A longer turn of the loop means that we were stalled, not that the feed was."""
PAUSE_MARGIN = 2
PAUSE_DECAY = 0.99
STEADY_DELIVERIES = 100
"""A pause would be forgotten after so many, so remembering it could only delay the next page."""


class Timers:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.idle = 0.0
        """Seconds without a reading, counted only while all input is known to be read."""
        self._deliveries = 0
        """Since the last pause that was long enough to page."""
        self._turned = self._swept = self._expired = self._released = monotonic()

    @property
    def unusual_idle(self) -> float:
        return self.idle if self.idle > PAUSE_MARGIN * self.engine.usual_pause else 0.0

    def heard(self, batch: Batch) -> None:
        # A window counts a reading even if its value is missing.
        is_counted = len(batch) and self.engine.policy.detection.windows
        if self.idle and (is_counted or not np.isnan(batch.value).all()):
            self._end_pause()

    def _end_pause(self) -> None:
        """A file that is written once an hour is not silent in between, but an outage of a steady
        feed is not usual."""
        is_long = self.unusual_idle > SILENT_AFTER_SECONDS
        if not (is_long and self._deliveries >= STEADY_DELIVERIES):
            self.engine.usual_pause = max(self.idle, self.engine.usual_pause * PAUSE_DECAY)
        self.idle, self._deliveries = 0.0, 0 if is_long else self._deliveries + 1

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
