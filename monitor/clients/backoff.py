"""Waiting longer after each failure in a row."""

from collections.abc import Iterator

FIRST, LONGEST = 0.1, 10.0


def backoff() -> Iterator[float]:
    """Yield the seconds to wait before each new try. Start another once one succeeds."""
    pause = FIRST
    while True:
        yield pause
        pause = min(2 * pause, LONGEST)
