"""Standard input, or a named pipe."""

import os
import select
import sys
from collections import deque
from pathlib import Path

from monitor.config import Settings
from monitor.core.batch import Batch
from monitor.formats import StreamDecoder
from monitor.formats.files import CHUNK_BYTES
from monitor.sources.base import Progress, Source
from monitor.sources.files.records import Span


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
            self._decoder = StreamDecoder(self.settings.reading, self.address, span.decoder)
        elif not self.finished and self._readable(timeout):
            data, final = self._take()
            span = Span(name=self.address, decoder=self._decoder.snapshot(), final=final, data=data)
        else:
            self.caught_up = True
            return None
        self.progress.record(span, span.size)
        # Series do not fall silent because a pipe has come to its end.
        self.finished, self.endless = span.final, not span.final
        self.caught_up = span.final or not (self._again or self._readable(0))
        return self._decoder.feed(span.data or b"", final=span.final)

    def rewind(self) -> bool:
        self._again.extendleft(reversed(self.progress.journal))
        self.caught_up = self.finished = False
        return True

    def close(self) -> None:
        os.close(self._descriptor)

    def _readable(self, timeout: float) -> bool:
        return bool(select.select([self._descriptor], [], [], timeout)[0])

    def _take(self) -> tuple[bytes, bool]:
        """Return what is waiting, and whether the input ends there."""
        pieces, size = [], 0
        while size < CHUNK_BYTES and self._readable(0):
            pieces.append(os.read(self._descriptor, CHUNK_BYTES))
            size += len(pieces[-1])
            if not pieces[-1]:
                return b"".join(pieces), True
        return b"".join(pieces), False
