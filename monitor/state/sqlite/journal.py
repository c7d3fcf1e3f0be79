"""Choosing between copying input into the journal and taking a checkpoint.

A replay needs the bytes read since the last checkpoint, and a pipe or a rotation can take those
away. So live input is copied. A large backlog is not, as one checkpoint at its end costs less.
"""

from collections.abc import Sequence

from monitor.sources.base import Source
from monitor.sources.files.records import Checkpoint, Span

LEAST_ROOM = 64 << 20
ROOM_PER_CHECKPOINT_BYTE = 2
"""Large models get more room, or what piles up during one checkpoint would force the next."""


class JournalBudget:
    def __init__(self, input_may_vanish: bool, inherited: bool) -> None:
        self._may_vanish = input_may_vanish
        self._room, self._used = LEAST_ROOM, 0
        self._has_gaps = inherited

    def admit(self, spans: Sequence[Span], source: Source) -> None:
        """Strip new spans of the copies that are not worth keeping."""
        for span in spans:
            if span.cursor and (not self._may_vanish or self._has_gaps or self._is_behind(source)):
                span.data, self._has_gaps = None, True
            self._used += len(span.data or b"") + len(span.decoder or b"")

    def needs_checkpoint(self, source: Source) -> bool:
        return self._used > self._room or (self._has_gaps and source.caught_up)

    def note(self, checkpoint: Checkpoint) -> None:
        self._room = max(LEAST_ROOM, ROOM_PER_CHECKPOINT_BYTE * checkpoint.size)
        self._used, self._has_gaps = 0, False

    def _is_behind(self, source: Source) -> bool:
        return sum(source.lag().values()) > self._room / 2
