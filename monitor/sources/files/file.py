"""Reading one file onward from its cursor."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from monitor.core.batch import Batch, Reject
from monitor.core.errors import InputError
from monitor.formats import StreamDecoder, is_sealed
from monitor.formats.files import FileDecoders
from monitor.formats.order import MAX_BACKWARD_BYTES, oldest_first, runs_backwards, too_long_to_turn
from monitor.sources.base import Progress
from monitor.sources.files.content import Content, examine
from monitor.sources.files.listing import stat_file
from monitor.sources.files.records import MAX_HEAD_BYTES, Cursor, Span

READ_BYTES = 1 << 20


class DisplacedError(Exception):
    """The file no longer holds what was read from it."""


class TailedFile:
    def __init__(self, cursor: Cursor, decoders: FileDecoders, progress: Progress) -> None:
        self.cursor = cursor
        self.packed = is_sealed(cursor.path)
        self.stat: os.stat_result | None = None
        """Reads stop at this size, so that files are read in the order they were written."""
        self._decoders, self._progress = decoders, progress
        self._content: Content | None = None
        self._decoder: StreamDecoder | None = None

    @property
    def rotated(self) -> bool:
        return self.cursor.path != self.cursor.home

    @property
    def is_open(self) -> bool:
        return self._content is not None

    @property
    def content(self) -> Content:
        if self._content is None:
            content = Content(self.cursor.path)
            if content.stat().st_ino != self.cursor.inode or not content.continues(self.cursor):
                content.close()
                raise DisplacedError
            self._content, self.packed = content, content.packed
        return self._content

    def close(self) -> None:
        if self._content is not None:
            self._content.close()
        self._content = self._decoder = None

    def intact(self) -> bool:
        """Whether the file, open or at its path, still holds what was read from it."""
        try:
            with self._borrowed() as content:
                return content.packed or content.continues(self.cursor)
        except (DisplacedError, FileNotFoundError):
            return False
        except OSError:
            return True  # Reading it will report the problem.

    def note_head(self) -> None:
        with suppress(OSError, DisplacedError), self._borrowed() as content:
            self.cursor.note_head(content.read(0, MAX_HEAD_BYTES))

    def has_copy_at(self, path: str) -> bool:
        copy = False
        with suppress(OSError), self._borrowed() as content:
            copy = examine(path, Content.is_copy_of, content)
        if not copy and not self.intact():
            raise DisplacedError
        return copy

    @contextmanager
    def _borrowed(self) -> Iterator[Content]:
        was_open = self.is_open
        try:
            yield self.content
        finally:
            if not was_open:
                self.close()

    def move(self, path: str, inode: int) -> None:
        if inode != self.cursor.inode:
            self.close()
        self.cursor.path, self.cursor.inode = path, inode
        self.packed, self.stat = is_sealed(path), None
        self.save()

    def save(self) -> None:
        self._progress.positions[f"cursor {self.cursor.id}"] = self.cursor

    def refresh(self) -> bool:
        """Look at the file's size. Return whether there may be something to read."""
        self.stat = self._content.stat() if self._content else stat_file(self.cursor.path)
        return self.has_news()

    def has_news(self) -> bool:
        return self.stat is not None and not (self.cursor.drained and self.unchanged(self.stat))

    def unchanged(self, stat: os.stat_result) -> bool:
        cursor = self.cursor
        return (stat.st_size, stat.st_mtime_ns) == (cursor.size, cursor.modified_ns)

    def unread(self) -> int:
        """Bytes known to be unread. A file that is not plain text counts whole until it is done."""
        cursor = self.cursor
        size = self.stat.st_size if self.stat else cursor.size
        if self.packed:
            return 0 if cursor.drained else max(size, 0)
        return max(size - cursor.offset, 0)

    def inherit(self, snapshot: bytes) -> None:
        """Start with the columns of the file before this one: a header may not be written again."""
        self._decoder = self._resume(snapshot)
        self._decoder.next_file()
        self.cursor.decoder = self._decoder.snapshot()

    def follow(self, snapshot: bytes) -> None:
        """Start with what was judged of another file of the input."""
        self._decoder = self._resume(None)
        self._decoder.follow(snapshot)
        self.cursor.decoder = self._decoder.snapshot()

    def read(self) -> Batch | None:
        """Read the next stretch, up to the size at the last `refresh`."""
        assert self.stat is not None
        cursor, stat = self.cursor, self.stat
        batch, cursor.drained = self._read_text()
        cursor.size, cursor.modified_ns = stat.st_size, stat.st_mtime_ns
        self.save()
        return batch

    def flush(self) -> Batch:
        """Take the last line as it stands, since no more of it will come."""
        cursor = self.cursor
        self.save()
        piece = cursor.tail.rpartition(b"\n")[2].strip(b"\0\r").decode(errors="replace")
        if not (cursor.cut and piece):
            return self._decode(b"", final=True)
        # The `12` of `12.5` would pass for a reading.
        batch = Batch.of([], None, np.empty(0))
        detail = "the file was truncated before this line was finished"
        batch.rejects.append(Reject("unfinished", detail, {"file": cursor.name}, piece))
        cursor.flushed = True
        return batch

    def last_line_is_whole(self) -> bool:
        # Half a row of CSV can parse, and a buffered writer stops anywhere.
        if not self.packed and self.content.has_writer():
            return False
        trial = self._resume(self.cursor.decoder)
        return not trial.feed(b"", final=True).rejects

    def _resume(self, snapshot: bytes | None) -> StreamDecoder:
        return self._decoders.open(self.cursor.name, self.cursor.series, snapshot)

    def _read_text(self) -> tuple[Batch | None, bool]:
        cursor, content = self.cursor, self.content
        if content.packed:
            data = content.read(cursor.offset, READ_BYTES)
            if content.damage and not data:
                raise InputError(content.damage)
            return self._decode(data) if data else None, not data
        data = content.read(cursor.offset, min(READ_BYTES, self.unread()))
        # Checked after the read, so that a truncation at any moment before it is seen.
        if not content.continues(cursor):
            raise DisplacedError
        text = data
        if data.startswith(b"\0") and not cursor.tail.strip(b"\0"):
            # A writer that does not append leaves a hole where the truncated bytes were.
            text = data.lstrip(b"\0")
            cursor.advance(data[: len(data) - len(text)])
        return self._decode(text) if text else None, not data or not self.unread()

    def _decode(self, data: bytes, final: bool = False) -> Batch:
        cursor = self.cursor
        decoder = self._decoder or self._resume(cursor.decoder)
        self._decoder = None  # Not to be used again if it raises.
        is_first = not decoder.has_readings
        batch = decoder.feed(data, final=final)
        if backwards := is_first and runs_backwards(batch):
            data = data and self.content.read(cursor.offset, MAX_BACKWARD_BYTES + 1)
            if len(data) > MAX_BACKWARD_BYTES:
                raise too_long_to_turn(cursor.name)
            decoder, final = self._resume(cursor.decoder), True
            batch = oldest_first(decoder.feed(data, final))
        span = Span(
            cursor=cursor.id,
            name=cursor.name,
            series=cursor.series,
            start=cursor.offset,
            end=cursor.offset + len(data),
            decoder=cursor.decoder,
            final=final,
            data=None if self._progress.has_gaps else data,
            backwards=backwards,
        )
        self._progress.record(span, span.size)
        cursor.advance(data)
        cursor.records += len(batch) + len(batch.rejects)
        # A decoder may hold back whole lines too, until it has seen enough to know the layout.
        cursor.flushed = final or (data.endswith(b"\n") and bool(len(batch) or batch.rejects))
        cursor.decoder, self._decoder = decoder.snapshot(), decoder
        return batch
