"""Where a replay goes."""

import gzip
import os
import sys
from pathlib import Path
from typing import BinaryIO

import polars as pl

from monitor.config import Settings
from monitor.config.reading import ReadSettings
from monitor.core.errors import (
    ConfigError,
    DeliveryError,
    MonitorError,
)
from monitor.core.files import url_scheme
from monitor.delivery.outbox import Message
from monitor.delivery.sinks import open_sink
from monitor.formats.paths import format_of
from monitor.offline.replay.encoders import CsvEncoder, JsonEncoder

Encoder = JsonEncoder | CsvEncoder


def open_target(target: str, settings: Settings) -> "FileTarget | SinkTarget":
    """Its `send` returns once a reader can see the records."""
    return SinkTarget(target, settings) if url_scheme(target) else FileTarget(target)


class FileTarget:
    """Appends whole lines. The file is opened for each send, so it may be rotated."""

    def __init__(self, name: str) -> None:
        form = format_of(ReadSettings(), name) or "json"
        if form not in ("csv", "json"):
            raise ConfigError(f"replay cannot write {form}; name a .csv or .jsonl file")
        self._path = None if name == "-" else Path(name)
        self._packed = name.lower().endswith(".gz")
        commas = name.lower().removesuffix(".gz").endswith(".csv")
        self.encoder: Encoder = (
            CsvEncoder("," if commas else "\t") if form == "csv" else JsonEncoder()
        )
        self._pipe: BinaryIO | None = None if self._path else sys.stdout.buffer

    def send(self, records: pl.DataFrame) -> None:
        text = records["line"].str.join("\n").item() + "\n"
        path = self._path
        if path and not self._pipe and path.exists() and not path.is_file():
            self._pipe, text = path.open("wb"), self._header() + text
        if self._pipe:
            self._pipe.write(self._bytes(text))
            self._pipe.flush()
        elif path:
            with path.open("a+b") as file:
                file.write(self._bytes(self._opening(file) + text))

    def close(self) -> None:
        if self._path and self._pipe:
            self._pipe.close()

    def _header(self) -> str:
        return self.encoder.header and f"{self.encoder.header}\n"

    def _bytes(self, text: str) -> bytes:
        return gzip.compress(text.encode(), 1) if self._packed else text.encode()

    def _opening(self, file: BinaryIO) -> str:
        """What must come before new lines: a header in a new file, or a missing line end."""
        if not file.seek(0, os.SEEK_END):
            return self._header()
        if header := self.encoder.header:
            file.seek(0)
            first = (gzip.GzipFile(mode="rb", fileobj=file) if self._packed else file).readline()
            if first.decode("utf-8-sig", "replace").rstrip("\r\n") != header:
                raise MonitorError(
                    f"{self._path} does not have the columns {header!r}; replay to a new file"
                )
        file.seek(-1, os.SEEK_END)
        return "" if self._packed or file.read(1) == b"\n" else "\n"


class SinkTarget:
    def __init__(self, url: str, settings: Settings) -> None:
        self.encoder: Encoder = JsonEncoder()
        self._sink = open_sink(url, settings)

    def send(self, records: pl.DataFrame) -> None:
        keys, lines = (records[name].cast(pl.Binary).to_list() for name in ("key", "line"))
        try:
            self._sink.send(list(map(Message, keys, lines)))
        except DeliveryError as error:
            raise MonitorError(f"cannot send to {self._sink.name}: {error}") from None

    def close(self) -> None:
        self._sink.close()
