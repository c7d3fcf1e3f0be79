"""The positions and journal entries of files. A change needs a step in `FILE_STATE`."""

import msgspec

from monitor.core.batch import Batch
from monitor.formats import StreamDecoder
from monitor.formats.order import oldest_first
from monitor.sources.base import Progress

HEAD_BYTES, TAIL_BYTES = 4096, 1024
MAX_HEAD_BYTES = 1 << 17


class Cursor(msgspec.Struct, kw_only=True):
    """How far one file has been read, and how to know that file again under any name."""

    id: int
    input: str
    """The absolute path or glob that brought the file in."""
    name: str
    """What positions call the file: its name before any rotation."""
    series: str
    """What `series_from_file` calls it."""
    home: str
    """The absolute path of `name`."""
    path: str
    """Where the file is now."""
    inode: int = 0
    offset: int = 0
    """Bytes read. For gzip and Parquet, these are bytes of the text that they unpack to."""
    head: bytes = b""
    """The first line, which many files share, and the `HEAD_BYTES` after it."""
    tail: bytes = b""
    """The last bytes read."""
    size: int = -1
    modified_ns: int = 0
    """With `size`, how the file looked when last read."""
    drained: bool = False
    """That read reached the end."""
    decoder: bytes | None = None
    """The decoder's snapshot at `offset`, which includes any half-written line."""
    records: int = 0
    """How many readings and rejects it has given."""
    flushed: bool = True
    """No unfinished line is held back."""
    cut: bool = False
    """The file was truncated, so its last line may have been cut in two."""
    gone: bool = False

    @property
    def is_distinct(self) -> bool:
        """Whether content can tell this file from others, which a header alone does not."""
        return self.records > 0 or self.head.count(b"\n") > 1

    def note_head(self, start: bytes) -> None:
        start = start[:MAX_HEAD_BYTES]
        if len(start) > len(self.head):
            self.head = start[: len(start.partition(b"\n")[0]) + HEAD_BYTES]

    def advance(self, data: bytes) -> None:
        if self.offset <= len(self.head):
            self.note_head(self.head[: self.offset] + data[:MAX_HEAD_BYTES])
        self.tail = (self.tail + data[-TAIL_BYTES:])[-TAIL_BYTES:]
        self.offset += len(data)


class Span(msgspec.Struct, kw_only=True):
    """One read since the last checkpoint, with all that it takes to decode it again."""

    name: str
    series: str | None = None
    cursor: int | None = None
    start: int = 0
    end: int = 0
    decoder: bytes | None = None
    final: bool = False
    data: bytes | None = None
    """A copy of the bytes, where the input may not keep them."""
    backwards: bool = False
    """They are the whole of an input that is saved newest first."""

    def decode(self, decoder: StreamDecoder, data: bytes) -> Batch:
        batch = decoder.feed(data, self.final)
        return oldest_first(batch) if self.backwards else batch

    @property
    def size(self) -> int:
        return len(self.data or b"") + len(self.decoder or b"")


def stored_cursors(progress: Progress) -> list[Cursor]:
    bodies = (body for key, body in progress.stored.items() if key.startswith("cursor "))
    return sorted(
        (msgspec.msgpack.decode(body, type=Cursor) for body in bodies), key=lambda c: c.id
    )
