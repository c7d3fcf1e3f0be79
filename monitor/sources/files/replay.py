"""Decoding again what was read between the last checkpoint and the last commit."""

from collections.abc import Iterator
from contextlib import closing, suppress

import msgspec

from monitor.config.reading import ReadSettings
from monitor.core.batch import Batch
from monitor.formats.files import FileDecoders
from monitor.sources.base import Progress
from monitor.sources.files.content import Content
from monitor.sources.files.records import Cursor, Span, stored_cursors
from monitor.sources.files.tracker import Tracker


def replay(settings: ReadSettings, journal: list[bytes], progress: Progress) -> Iterator[Batch]:
    decoders, cursors = FileDecoders(settings), {each.id: each for each in stored_cursors(progress)}
    lost: set[int | None] = set()
    with closing(_Rereader()) as files:
        for span in (msgspec.msgpack.decode(entry, type=Span) for entry in journal):
            data, cursor = span.data, cursors.get(span.cursor or 0)
            if data is None and cursor and span.cursor not in lost:
                data = files.read(cursor, span)
                if data is None:  # It may have been rotated.
                    cursors = _relocated(cursor.input, settings, progress)
                    data = files.read(cursors[cursor.id], span)
            if data is not None:
                yield span.decode(decoders.open(span.name, span.series, span.decoder), data)
            elif span.cursor not in lost:
                lost.add(span.cursor)
                progress.losses.report(
                    "replay_gap",
                    f"{span.name} changed or vanished after a crash: its alerts were sent, "
                    "but the models lack some of its last readings",
                )


def _relocated(pattern: str, settings: ReadSettings, progress: Progress) -> dict[int, Cursor]:
    """The stored cursors, with the paths that their files have now."""
    with closing(Tracker(pattern, settings, Progress(progress.stored))) as tracker:
        tracker.scan()
        return {cursor.id: cursor for cursor in tracker.cursors}


class _Rereader:
    """Keeps the last file open, since a packed one can only be read from its start."""

    def __init__(self) -> None:
        self._open: tuple[Cursor, Content] | None = None

    def read(self, cursor: Cursor, span: Span) -> bytes | None:
        with suppress(OSError):
            checked = self._open is not None and self._open[0] is cursor
            if not (self._open and checked):
                self.close()
                self._open = cursor, Content(cursor.path)
            content = self._open[1]
            data = content.read(span.start, span.end - span.start)
            if (checked and content.packed) or content.continues(cursor):
                return data
        self.close()
        return None

    def close(self) -> None:
        if self._open:
            self._open[1].close()
        self._open = None
