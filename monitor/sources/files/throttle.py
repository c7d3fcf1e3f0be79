"""Repeating a check as often as its cost allows."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

SHORTEST_PAUSE, LONGEST_PAUSE = 0.25, 10.0
IDLE_SHARE, BUSY_SHARE = 0.002, 0.05
"""The share of a core that the check may take, by whether it found work last time."""


class Throttle:
    def __init__(self) -> None:
        self.busy = False
        self._due = self._cost = 0.0

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    @contextmanager
    def timing(self) -> Iterator[None]:
        began = time.thread_time()
        yield
        # One slow check, such as that of a rotation, says little about the next.
        before, self._cost = self._cost, time.thread_time() - began
        pause = min(before, self._cost) / (BUSY_SHARE if self.busy else IDLE_SHARE)
        self._due = time.monotonic() + min(max(pause, SHORTEST_PAUSE), LONGEST_PAUSE)
