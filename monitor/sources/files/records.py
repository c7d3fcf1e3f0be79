"""What is stored besides models and messages. Changing these changes the state's format."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

from monitor.config.detection import DetectSettings
from monitor.config.reading import ReadSettings
from monitor.detect.engine import Engine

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


class Setup(msgspec.Struct):
    """The settings that `monitor state` needs to see what the monitor sees. None is secret."""

    reading: ReadSettings
    detection: DetectSettings
    overrides: frozenset[str]
    webhook: bool


@dataclass
class Checkpoint:
    pages: Iterable[tuple[int, bytes]]
    """Made as they are stored, since all at once would double the memory that models take."""
    setup: bytes
    size: int = 0
    """The bytes that `rows` has given."""

    def rows(self) -> Iterator[tuple[int, bytes]]:
        for number, page in self.pages:
            self.size += len(page)
            yield number, page

    @classmethod
    def of(cls, engine: Engine) -> "Checkpoint":
        settings = engine.catalog.policy.settings
        model = settings.detection.model
        setup = Setup(
            replace(settings.reading, schema_registry=None),
            replace(settings.detection, model=model and str(Path(model).absolute())),
            settings.overrides,
            bool(settings.paging.webhook),
        )
        return cls(engine.stream_pages(), msgspec.msgpack.encode(setup, enc_hook=float))


@dataclass
class Progress:
    """What has been read since the last commit."""

    spans: list[Span] = field(default_factory=list)
    cursors: dict[int, Cursor | None] = field(default_factory=dict)
    """Those that changed. None removes one."""
    horizons: dict[str, int] = field(default_factory=dict)
    """For each input, the time up to which rotated files count as history from before we came."""

    def __bool__(self) -> bool:
        return bool(self.spans or self.cursors or self.horizons)

    def clear(self) -> None:
        self.spans.clear()
        self.cursors.clear()
        self.horizons.clear()
