"""An open file's bytes, and what they say about which file it is."""

import fcntl
import gzip
import os
import signal
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from monitor.core.errors import InputError
from monitor.formats import is_sealed
from monitor.formats.paths import GZIP_MAGIC
from monitor.formats.pieces import pieces_of
from monitor.sources.files.records import MAX_HEAD_BYTES, Cursor

WRITE_BUFFER = 4096

Other = TypeVar("Other")


class Content:
    """Reads text by offset. Packed files are unpacked, as rotation may gzip a half-read file."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self._file = self._path.open("rb", buffering=0)
        self.packed = is_sealed(path)
        self.damage: str | None = None
        """Why the last read of a packed file stopped early. It may still be being written."""
        self._pieces: Iterator[bytes] | None = None
        self._start, self._text = 0, bytearray()

    def close(self) -> None:
        self._file.close()

    def stat(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def has_writer(self) -> bool:
        """Whether a process seems to have the file open for writing."""
        if sys.platform == "linux":
            # A read lease is refused while one has. Its default signal would end this process.
            try:
                fcntl.fcntl(self._file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(self._file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                fcntl.fcntl(self._file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
            except BlockingIOError:
                return True
            except OSError:
                pass  # Only the file's owner may ask.
            else:
                return False
        return self.stat().st_size % WRITE_BUFFER == 0

    def read(self, offset: int, length: int) -> bytes:
        if not self.packed:
            return os.pread(self._file.fileno(), length, offset)
        if self._pieces is None or offset < self._start:
            self._pieces, self._start, self._text = self._unpack(), 0, bytearray()
        self.damage = None
        try:
            while True:
                passed = min(offset - self._start, len(self._text))
                del self._text[:passed]
                self._start += passed
                if len(self._text) >= length or not (piece := next(self._pieces, b"")):
                    break
                self._text += piece
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            self.damage = f"{self._path} is a damaged or unfinished gzip file: {error}"
            self._pieces = None
        except InputError as error:
            self.damage, self._pieces = str(error), None
        return bytes(self._text[:length])

    def _unpack(self) -> Iterator[bytes]:
        if os.pread(self._file.fileno(), 2, 0) == GZIP_MAGIC or self._path.suffix == ".gz":
            self._file.seek(0)
            return iter(partial(gzip.GzipFile(fileobj=self._file).read1, 1 << 20), b"")
        stored = "avro" if self._path.suffix.lower() == ".avro" else "parquet"
        return (text for text, _ in pieces_of(self._path, stored))

    def continues(self, cursor: Cursor) -> bool:
        """Whether this holds what `cursor` has read, so that reading can go on from there."""
        head, tail = cursor.head, cursor.tail
        return (
            self.read(0, len(head)) == head
            and self.read(cursor.offset - len(tail), len(tail)) == tail
        )

    def is_read_by(self, cursor: Cursor) -> bool:
        """Whether this is an early copy of the cursor's file, with nothing unread in it."""
        return cursor.head.startswith(self.read(0, len(cursor.head))) and not self.read(
            cursor.offset, 1
        )

    def is_copy_of(self, other: "Content") -> bool:
        return other.read(0, MAX_HEAD_BYTES).startswith(self.read(0, MAX_HEAD_BYTES))


def examine(path: str, question: Callable[[Content, Other], bool], other: Other) -> bool:
    """Ask something of the file at `path`. The answer is no if it cannot be read."""
    try:
        with closing(Content(path)) as content:
            return question(content, other)
    except OSError:
        return False
