"""Sinks that write JSON Lines."""

import os
import sys
from collections.abc import Sequence
from io import FileIO
from pathlib import Path
from typing import BinaryIO

import msgspec

from monitor.core.batch import Reject
from monitor.core.errors import MonitorError, RetryableError
from monitor.core.files import sync
from monitor.delivery.outbox import Message
from monitor.delivery.sinks.base import Sink

OTHERS_BYTES = 4 << 20
"""How much other writers may append to an alert file before we lose track of our last lines."""
BUNDLE = 100


def bundled(rejects: Sequence[Reject]) -> list[Message]:
    """Many lines to a message, for these sinks alone. An outbox row costs more than a reject."""
    encode = msgspec.json.Encoder().encode_lines
    starts = range(0, len(rejects), BUNDLE)
    return [Message("", encode(rejects[start : start + BUNDLE])[:-1]) for start in starts]


class StdoutSink(Sink):
    name = "standard output"

    def __init__(self, *_: object) -> None:
        # A write that waits for its reader would hold the buffer's lock, and so block the exit.
        self._stream = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)

    def send(self, messages: Sequence[Message]) -> None:
        _write(self._stream, as_lines(messages))


class FileSink(Sink):
    """Appends each message exactly once. The file is opened for each send, so it may be rotated.

    After a crash or a failed write, the file's end shows which messages it has: no two are alike.
    """

    def __init__(self, address: str | Path, *_: object) -> None:
        self._path = path = Path(address).expanduser()
        self.name = str(path)
        self._write_failed = False
        self._device: FileIO | None = None
        try:
            if not path.is_fifo():
                path.open("ab").close()
        except OSError as error:
            raise MonitorError(f"cannot write {path}: {error.strerror}") from error

    def send(self, messages: Sequence[Message]) -> None:
        try:
            if self._path.is_file() or not self._path.exists():
                with self._path.open("ab", buffering=0) as file:
                    _write(file, self._missing(messages))
                    sync(file.fileno())
            else:
                # Closing a named pipe would end its reader.
                self._device = self._device or self._path.open("ab", buffering=0)
                _write(self._device, as_lines(messages))
        except OSError as error:
            self._write_failed = True
            raise RetryableError(error.strerror or str(error)) from error
        self._write_failed = False

    def close(self) -> None:
        if self._device:
            self._device.close()

    def _missing(self, messages: Sequence[Message]) -> bytes:
        """Return what must be appended for the file to hold each message, on a line of its own."""
        text = as_lines(messages)
        in_doubt = self._write_failed or any(message.in_doubt for message in messages)
        *lines, unfinished = self._end(len(text) + OTHERS_BYTES if in_doubt else 1).split(b"\n")
        if in_doubt:
            present = set(lines)
            text = b"".join([line + b"\n" for line in text.splitlines() if line not in present])
            if text.startswith(unfinished):
                return text[len(unfinished) :]
        return b"\n" + text if unfinished else text

    def _end(self, length: int) -> bytes:
        with self._path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - length))
            return file.read()


def as_lines(messages: Sequence[Message]) -> bytes:
    return b"".join([message.payload + b"\n" for message in messages])


def _write(file: BinaryIO, text: bytes) -> None:
    while text:
        text = text[file.write(text) :]
