"""Keeping checkpoints under a producer quota, which would otherwise delay alerts too.

A broker lets through what the quota allows in about ten seconds. It then delays each request, until
that burst has left its window, by the time that the excess should have taken.
"""

import sys
from collections import deque
from time import monotonic

WINDOW = 11.0
SHARE = 0.85
"""Of what had been sent when the broker began to delay."""
LEAST_ALLOWANCE = 100_000
GROWTH = 0.03
"""For each window that is used up without a delay, in case the quota has risen."""


class Quota:
    def __init__(self) -> None:
        self._allowance: float = sys.maxsize
        self._sent: deque[tuple[float, int]] = deque()
        self._in_window = 0

    @property
    def room(self) -> int:
        """How many bytes of a checkpoint may be sent now."""
        while self._sent and self._sent[0][0] < monotonic() - WINDOW:
            self._in_window -= self._sent.popleft()[1]
        return max(int(self._allowance) - self._in_window, 0)

    def note(self, carried: int, was_throttled: bool) -> None:
        if not carried:
            return
        self._sent.append((monotonic(), carried))
        self._in_window += carried
        self._allowance += GROWTH * carried
        if was_throttled:
            self._allowance = max(SHARE * self._in_window, LEAST_ALLOWANCE)
