"""Reading whole files, in bounded memory."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import msgspec

from monitor.config.reading import ReadSettings
from monitor.core.batch import Batch
from monitor.core.errors import InputError
from monitor.formats import limits
from monitor.formats.cells.conventions import AmbiguityError
from monitor.formats.decoders.lines import Cut, LineCutter
from monitor.formats.decoders.stream import StreamDecoder
from monitor.formats.limits import RecordError
from monitor.formats.paths import (
    AVRO_MAGIC,
    GZIP_MAGIC,
    PARQUET_MAGIC,
    expand,
    first_bytes,
    format_of,
    series_name,
)
from monitor.formats.records.roles import ChoiceLog
from monitor.formats.records.rows import name_text
from monitor.formats.tables.dialect import HeaderSearch, Opening, OpenQuoteError, split, trimmed
from monitor.formats.tables.parquet import parquet_as_csv

CHUNK_BYTES = 1 << 20
MAX_TABLE_BYTES = 16 << 20
_AS_TEXT: dict[str, dict[str, object]] = {
    "parquet": {
        "format": "csv",
        "delimiter": ",",
        "header": True,
        "decimal": "point",
        "encoding": None,
    },
    "avro": {"format": "json", "encoding": None},
}

Piece = tuple[bytes, int]
"""Some text, and the number of the file's bytes that it stands for."""


def read_batches(
    settings: ReadSettings, inputs: Sequence[str], progress: Callable[[int], None] | None = None
) -> Iterator[Batch]:
    """Read files, folders, globs or `-`. A batch holds readings of one file.

    `progress` is given the number of bytes, as stored, that have been read.
    """
    paths = expand(inputs)
    root = Path(os.path.commonpath([path.absolute().parent for path in paths] or [Path("/")]))
    decoders, done = FileDecoders(settings), 0
    for path in paths:
        decoder = decoders.open(str(path), series_name(path, root))
        is_binary = _stored_format(path, settings) in _AS_TEXT
        for text, size in binary_as_text(path) if is_binary else _text(path):
            batch = decoder.feed(text, final=not text)
            if progress:
                progress(done := done + size)
            if len(batch) or batch.rejects:
                yield batch


class FileDecoders:
    """Makes decoders for the text that files hold or, if they are binary, are turned into."""

    def __init__(self, settings: ReadSettings) -> None:
        self._settings, self._choices = settings, ChoiceLog()

    def open(self, name: str, series: str | None, snapshot: bytes | None = None) -> StreamDecoder:
        changes = _AS_TEXT.get(_stored_format(Path(name), self._settings) or "", {})
        as_text = msgspec.structs.replace(self._settings, **changes)
        return StreamDecoder(as_text, name, snapshot, self._choices, series)


def _stored_format(path: Path, settings: ReadSettings) -> str | None:
    return format_of(settings, str(path)) or (
        "parquet" if first_bytes(path) == PARQUET_MAGIC else None
    )


def binary_as_text(path: Path) -> Iterator[Piece]:
    """A Parquet or Avro file as text, which ends with an empty piece."""
    if first_bytes(path) == AVRO_MAGIC:
        from monitor.formats.avro import avro_as_json

        return avro_as_json(path)
    return parquet_as_csv(path)


def _text(path: Path) -> Iterator[Piece]:
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            stored = file if isinstance(file, io.BufferedReader) else io.BufferedReader(file)  # type: ignore[type-var]
            packed = stored.peek(2).startswith(GZIP_MAGIC)
            read: Callable[[int], bytes]
            read = gzip.GzipFile(fileobj=stored).read if packed else stored.read
            if not stored.seekable() and not packed:
                read = stored.read1
            done, text = 0, b"start"
            while text:
                text = read(CHUNK_BYTES)
                size = stored.tell() - done if stored.seekable() else len(text)
                done += size
                yield text, size
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a damaged or unfinished gzip file: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


class Table(NamedTuple):
    header: list[str] | None
    rows: list[list[str]]
    """Cells without padding. A short row is filled up with empty cells."""
    lines: list[int]
    """The line that each row starts on."""


def read_table(path: Path | str, settings: ReadSettings) -> Table:
    """Read a small CSV or TSV file as text, in whatever dialect it was saved."""
    content = bytearray()
    for text, _ in _text(Path(path)):
        content += text
        if len(content) > MAX_TABLE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES >> 20} MB")
    # The delimiter and columns in the settings describe the data, not this file.
    search = HeaderSearch(ReadSettings(decimal="point"))
    try:
        utf8 = LineCutter(Cut(settings.encoding)).transcode(bytes(content), final=True)
        lines = [limits.decode(line) for line in utf8.splitlines()]
        opening = search.among(lines)
        return _table(opening, lines) if opening else Table(None, [], [])
    except (RecordError, AmbiguityError) as error:
        raise InputError(f"{path}: {error.args[1]}") from None
    except UnicodeError as error:
        raise InputError(f"{path}: {error}; check --encoding") from None


def _table(opening: Opening, lines: list[str]) -> Table:
    table = Table(opening.header, [], [])
    held: list[str] = []
    for number, line in enumerate(lines[opening.skipped :], opening.skipped + 1):
        held.append(line)
        start = number + 1 - len(held)
        try:
            cells = [] if held[0].startswith("#") else split("\n".join(held), opening.delimiter)
        except RecordError as error:
            if isinstance(error, OpenQuoteError) and number < len(lines) and len(held) < 100:
                continue
            raise RecordError(error.args[0], f"line {start}: {error.args[1]}") from None
        held = []
        if cells := trimmed([name_text(cell) for cell in cells]):
            table.rows.append(cells + [""] * (len(opening.header or ()) - len(cells)))
            table.lines.append(start)
    return table
