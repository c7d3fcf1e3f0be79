"""Reading whole files, in bounded memory."""

import os
from collections.abc import Callable, Iterator, Sequence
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
from monitor.formats.order import in_time_order
from monitor.formats.paths import (
    AVRO_MAGIC,
    PARQUET_MAGIC,
    expand,
    first_bytes,
    format_of,
    series_name,
)
from monitor.formats.pieces import pieces_of
from monitor.formats.records.roles import ChoiceLog
from monitor.formats.records.rows import name_text
from monitor.formats.tables.dialect import OpenQuoteError, split, trimmed
from monitor.formats.tables.header import HeaderSearch, Opening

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


def read_batches(
    settings: ReadSettings, inputs: Sequence[str], progress: Callable[[int], None] | None = None
) -> Iterator[Batch]:
    """Read files, folders, globs or `-`. A batch holds readings of one file.

    `progress` is given the number of bytes, as stored, that have been read.
    """
    for file in read_each(settings, inputs, progress):
        yield from file


def read_each(
    settings: ReadSettings, inputs: Sequence[str], progress: Callable[[int], None] | None = None
) -> Iterator[Iterator[Batch]]:
    """The batches of each file, which need not be read to its end."""
    paths = expand(inputs)
    root = Path(os.path.commonpath([path.absolute().parent for path in paths] or [Path("/")]))
    decoders, done, earlier = FileDecoders(settings, lambda: paths), 0, None

    def batches(path: Path, decoder: StreamDecoder) -> Iterator[Batch]:
        nonlocal done
        for text, size in pieces_of(path, _stored_format(path, settings)):
            batch = decoder.feed(text, final=not text)
            if progress:
                progress(done := done + size)
            if len(batch) or batch.rejects:
                yield batch

    for path in paths:
        decoder = decoders.open(str(path), series_name(path, root))
        if earlier:
            decoder.follow(earlier.snapshot())
        yield in_time_order(batches(path, decoder))
        earlier = decoder if decoder.has_readings else earlier


class FileDecoders:
    """Makes decoders for the text that files hold or, if they are binary, are turned into."""

    def __init__(
        self, settings: ReadSettings, siblings: Callable[[], Sequence[Path]] = tuple
    ) -> None:
        self._settings, self._choices, self._siblings = settings, ChoiceLog(), siblings

    def open(self, name: str, series: str | None, snapshot: bytes | None = None) -> StreamDecoder:
        changes = _AS_TEXT.get(_stored_format(Path(name), self._settings) or "", {})
        as_text = msgspec.structs.replace(self._settings, **changes)
        return StreamDecoder(as_text, name, snapshot, self._choices, series, self._siblings)


def _stored_format(path: Path, settings: ReadSettings) -> str | None:
    binary = {PARQUET_MAGIC: "parquet", AVRO_MAGIC: "avro"}
    return binary.get(first_bytes(path)) or format_of(settings, str(path))


class Table(NamedTuple):
    header: list[str] | None
    rows: list[list[str]]
    """Cells without padding. A short row is filled up with empty cells."""
    lines: list[int]
    """The line that each row starts on."""


def read_table(path: Path | str, settings: ReadSettings) -> Table:
    """Read a small CSV or TSV file as text, in whatever dialect it was saved."""
    content = bytearray()
    for text, _ in pieces_of(Path(path)):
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
