"""Holding records back until they are due."""

import logging
import math
from collections.abc import Iterator
from time import monotonic, sleep

import numpy as np

from monitor.core.batch import Floats
from monitor.core.errors import ConfigError
from monitor.core.wording import span

log = logging.getLogger(__name__)

SHORTEST_WAIT = 0.002
LONG_WAIT = 30.0


class Pace:
    """`speed` is a multiple of event time, and `rate` is in records a second. Neither: no wait.

    Waits are measured from the first record, so that their errors do not add up.
    """

    def __init__(self, speed: float | None = None, rate: float | None = None) -> None:
        self._speed, self._rate = speed, rate
        self._count = 0
        self._first = self._latest = self._began = math.nan

    def schedule(self, times: Floats) -> Floats:
        """When the next records are due, in seconds from the first. A late one is due at once."""
        start, self._count = self._count, self._count + len(times)
        if self._rate:
            return np.arange(start, self._count) / self._rate
        if not self._speed:
            return np.zeros(len(times))
        if not start:
            self._first = self._latest = times[0]
        if math.isnan(self._first):
            raise ConfigError("--speed needs times, and the data has none; use --rate")
        latest = np.fmax.accumulate(np.fmax(times, self._latest))
        self._latest = latest[-1]
        return (latest - self._first) / self._speed

    def release(self, times: Floats) -> Iterator[slice]:
        """Yield runs of records as they fall due."""
        due, sent = self.schedule(times), 0
        if math.isnan(self._began):
            self._began = monotonic()
        while sent < len(due):
            elapsed = monotonic() - self._began
            if (ready := int(due.searchsorted(elapsed, "right"))) > sent:
                yield slice(sent, ready)
                sent = ready
                continue
            if (wait := due[sent] - elapsed) > LONG_WAIT and self._speed:
                log.info("The next record is due in %s", span(wait))
            sleep(min(max(wait, SHORTEST_WAIT), 86400.0))
