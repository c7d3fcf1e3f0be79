"""What the backend asks of an input, and the simplest input that there is."""

import logging
from collections import Counter
from collections.abc import Iterator
from typing import Protocol

from monitor.core.batch import Batch

log = logging.getLogger(__name__)


class Losses(Counter[str]):
    def report(self, cause: str, what: str) -> None:
        log.warning("%s", what)
        self[cause] += 1


class Source(Protocol):
    """Notes what it reads in the `Progress` that it was given, if any."""

    caught_up: bool
    finished: bool

    def read(self, timeout: float) -> Batch | None: ...

    def relocate(self) -> None:
        """Find the files again, in case they were rotated."""
        return

    def lag(self) -> dict[str, int]:
        """Unread bytes by file."""
        return {}

    def problems(self) -> list[str]:
        return []

    def close(self) -> None:
        return


class OnePass(Source):
    """Files that are read once, with no position to keep."""

    def __init__(self, batches: Iterator[Batch]) -> None:
        self._batches = batches
        self.caught_up = self.finished = False

    def read(self, timeout: float) -> Batch | None:
        batch = next(self._batches, None)
        self.caught_up = self.finished = batch is None
        return batch
