"""Collecting garbage by the clock.

Collections set off by each batch's many small objects would halve the throughput.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

YOUNG_EVERY = 5.0
ALL_EVERY = 3600.0
LET_GO_WITHIN = 10.0
"""Seconds after which no listener still holds an engine that was dropped."""


class GarbageCollection:
    def __init__(self) -> None:
        self._young_due, self._all_due = monotonic() + YOUNG_EVERY, monotonic() + ALL_EVERY

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        gc.freeze()
        gc.disable()
        try:
            yield
        finally:
            gc.enable()
            gc.unfreeze()

    def expect_old(self) -> None:
        """Say that something long-lived was dropped, which only a full collection frees."""
        self._all_due = min(self._all_due, monotonic() + LET_GO_WITHIN)

    def collect_if_due(self) -> None:
        now = monotonic()
        if now >= self._all_due:
            gc.unfreeze()
            gc.collect()
            self._all_due = now + ALL_EVERY
        elif now >= self._young_due:
            gc.collect(1)
            self._young_due = now + YOUNG_EVERY
