"""Standard input, or a named pipe."""

import os
import select
import sys
from collections import deque
from pathlib import Path
from time import monotonic

from monitor.config import Settings
from monitor.core.batch import Batch
from monitor.formats import StreamDecoder
from monitor.formats.order import MAX_BACKWARD_BYTES, runs_backwards, too_long_to_turn
from monitor.formats.pieces import CHUNK_BYTES, FIRST_WAIT
from monitor.sources.base import Progress, Source
from monitor.sources.files.records import Span

BACKWARD_WAIT = 10.0
"""Seconds for the rest of an input that comes newest first."""


def is_pipe(name: str) -> bool:
    return name == "-" or Path(name).is_fifo() or Path(name).is_char_device()


class Pipe(Source):
    """What it reads cannot be read again, so each span carries its bytes."""

    def __init__(self, name: str, settings: Settings, progress: Progress, follow: bool) -> None:
        super().__init__(name, settings, progress, follow)
        self.endless = True
        # Holding a named pipe open for writing too keeps it from ending when its writer leaves.
        mode = os.O_RDWR if follow else os.O_RDONLY
        self._descriptor = os.dup(sys.stdin.fileno()) if name == "-" else os.open(name, mode)
        self._decoder = StreamDecoder(settings.reading, name)
        self._again: deque[Span] = deque()

    def read(self, timeout: float) -> Batch | None:
        if self._again:
            span = self._again.popleft()
            batch = self._decode(span)
        elif not self.finished and self._readable(timeout):
            span, batch = self._read_new()
        else:
            self.caught_up = True
            return None
        self.progress.record(span, span.size)
        # Series do not fall silent because a pipe has come to its end.
        self.finished, self.endless = span.final, not span.final
        self.caught_up = span.final or not (self._again or self._readable(0))
        return batch

    def _read_new(self) -> tuple[Span, Batch]:
        is_first = not self._decoder.has_readings
        data, final = self._take(CHUNK_BYTES, FIRST_WAIT * is_first)
        span = Span(name=self.address, decoder=self._decoder.snapshot(), final=final, data=data)
        batch = self._decoder.feed(data, final)
        if not (is_first and runs_backwards(batch)):
            return span, batch
        if not final:
            rest, span.final = self._take(MAX_BACKWARD_BYTES, BACKWARD_WAIT)
            span.data = data + rest
        if len(span.data or b"") > MAX_BACKWARD_BYTES:
            raise too_long_to_turn(self.address)
        span.backwards = True
        return span, self._decode(span)

    def _decode(self, span: Span) -> Batch:
        self._decoder = StreamDecoder(self.settings.reading, self.address, span.decoder)
        return span.decode(self._decoder, span.data or b"")

    def rewind(self) -> bool:
        self._again.extendleft(reversed(self.progress.journal))
        self.caught_up = self.finished = False
        return True

    def close(self) -> None:
        os.close(self._descriptor)

    def _readable(self, timeout: float) -> bool:
        return bool(select.select([self._descriptor], [], [], timeout)[0])

    def _take(self, enough: int, wait: float) -> tuple[bytes, bool]:
        """Return what comes within `wait` seconds, and whether the input ends there."""
        pieces, size, deadline = [], 0, monotonic() + wait
        while size < enough and self._readable(max(deadline - monotonic(), 0)):
            pieces.append(os.read(self._descriptor, CHUNK_BYTES))
            size += len(pieces[-1])
            if not pieces[-1]:
                return b"".join(pieces), True
        return b"".join(pieces), False
