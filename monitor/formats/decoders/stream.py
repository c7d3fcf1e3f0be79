"""Decoding a file, a tail or standard input, piece by piece."""

import re
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec

from monitor.config.reading import ReadSettings
from monitor.core.batch import Batch, Position
from monitor.core.errors import ConfigError, InputError, StateError
from monitor.core.versions import Format
from monitor.formats import limits
from monitor.formats.cells.conventions import AmbiguityError, Conventions
from monitor.formats.decoders.line_reader import LineReader, OpenRecord
from monitor.formats.decoders.lines import Cut, LineCutter
from monitor.formats.fast.scanner import LINE, Scanner
from monitor.formats.influx import is_influx
from monitor.formats.json.documents import Document, opens_document
from monitor.formats.limits import RecordError
from monitor.formats.paths import GZIP_MAGIC, format_of, read_start, series_name
from monitor.formats.records.collector import Collector
from monitor.formats.records.roles import ChoiceLog
from monitor.formats.tables.dialect import MAX_LINES_ABOVE, HeaderSearch, Opening
from monitor.formats.tables.reader import Layout, header_names, lay_out


def _rename_habits(snapshot: dict[str, Any]) -> None:
    snapshot["conventions"] = snapshot.pop("habits")


SNAPSHOT = Format("the stored place in a file", 2, _rename_habits)
_JSON_START = re.compile(rb'\s*(?:\{\s*(?:"|$)|\[\s*(?:[{\]]|$))')
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or zip archive; save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    GZIP_MAGIC: "compressed; give it as a file, or unpack it with zcat",
    b"PAR1\x15": "Parquet, which can be read only as a whole file",
}


class _State(msgspec.Struct):
    version: int
    cut: Cut
    conventions: Conventions
    format: str | None = None
    """None until the first lines have shown how to read the rest."""
    first_lines: bytes = b""
    inherited: Layout | None = None
    """The previous file's columns, which hold for this one unless it has a header."""
    next_number: int = 1
    layout: Layout | None = None
    document: Document | None = None
    open_record: OpenRecord = msgspec.field(default_factory=OpenRecord)


class StreamDecoder:
    """A push parser. The readings are the same however the bytes are split or the run restarted."""

    def __init__(
        self,
        settings: ReadSettings,
        source: str,
        snapshot: bytes | None = None,
        choices: ChoiceLog | None = None,
        name: str | None = None,
    ) -> None:
        self.settings = settings
        self.source = source
        self._name = (name or series_name(Path(source))) if settings.series_from_file else None
        self._tell = partial((choices or ChoiceLog(quiet=bool(snapshot))).tell, source)
        self._state = (
            _restore(snapshot, source)
            if snapshot
            else _State(SNAPSHOT.version, Cut(settings.encoding), Conventions.given(settings))
        )
        self._cutter = LineCutter(self._state.cut)
        self._scanner: Scanner[LineReader] | None = None

    def snapshot(self) -> bytes:
        """All that a new decoder needs to go on after the bytes fed so far."""
        return msgspec.msgpack.encode(self._state)

    def next_file(self) -> None:
        """Go on with the file that replaced this one, which may or may not repeat the header."""
        old = self._state
        self._state = _State(SNAPSHOT.version, Cut(self.settings.encoding), old.conventions)
        self._state.inherited = old.layout or old.inherited
        self._cutter, self._scanner = LineCutter(self._state.cut), None

    def feed(self, data: bytes, final: bool = False) -> Batch:
        """Read the records that `data` completes. `final` says that the last one is complete."""
        state = self._state
        try:
            text = self._cutter.transcode(data, final)
        except UnicodeError as error:
            raise InputError(f"{self.source}: {error}; check --encoding") from None
        if state.document is None:
            text = self._lines(text, final)
        if state.document is not None:
            return self._read_document(state.document, text, final)
        out = Collector(self.settings, self._locate)
        if state.format is not None:
            self._read(text, final, out)
        return out.batch()

    def _locate(self, line: int) -> Position:
        return {"file": self.source, "line": int(line)}

    def _lines(self, text: bytes, final: bool) -> bytes:
        """The whole lines that can be read now, or all the text if it proves to be a document."""
        state = self._state
        if state.format is not None:
            return self._cutter.whole_lines(text, final)
        unfinished = bytes(state.cut.held) if len(state.cut.held) + len(text) > 1 << 20 else None
        lines = self._cutter.whole_lines(text, final)
        if not (lines or final):
            return b""
        earlier, state.first_lines = state.first_lines, b""
        rest = self._open(earlier + lines, final)
        if state.document is not None:
            rest = rest + state.cut.held if unfinished is None else earlier + unfinished + text
            state.cut.held.clear()
        return rest

    def _read(self, lines: bytes, final: bool, out: Collector) -> None:
        state = self._state
        if self._scanner is None:
            reader = LineReader(
                self.settings,
                state.conventions,
                cache(self._preview),
                self._tell,
                self._name,
                str(state.format),
                state.layout,
                state.open_record,
            )
            self._scanner = Scanner(reader)
        state.next_number = self._scanner.scan(lines, state.next_number, out)
        self._scanner.reader.reached(state.next_number + final, out)

    def _read_document(self, document: Document, text: bytes, final: bool) -> Batch:
        records, lines = document.objects(text, final)
        if records and max(map(len, records)) > limits.MAX_RECORD_BYTES:
            line = lines[records.index(max(records, key=len))]
            problem = limits.too_large().args[1]
            raise InputError(f"{self.source}, line {line}: {problem}; save it as JSON Lines")
        first = self._state.next_number
        out = Collector(self.settings, lambda number: self._locate(lines[number - first]))
        self._read(b"\n".join([*records, b""]), final, out)
        return out.batch()

    def _open(self, lines: bytes, final: bool) -> bytes:
        """Settle the format and layout if these first lines allow it, and return the records."""
        state = self._state
        for magic, what in _NOT_TEXT.items():
            if lines.startswith(magic):
                raise InputError(f"{self.source} is {what}")
        search = HeaderSearch(self.settings)
        try:
            skipped = self._find_start(lines, final, search)
        except (RecordError, AmbiguityError) as error:
            reason, detail = error.args
            misnamed = isinstance(error, RecordError) and detail.startswith(f"--{reason}")
            place = self.source if misnamed else f"{self.source}, line {search.count or 1}"
            raise (ConfigError if misnamed else InputError)(f"{place}: {detail}") from None
        if state.format is None:
            state.first_lines = lines
            return b""
        state.next_number += skipped
        start = 0
        for _, line in zip(range(skipped), LINE.finditer(lines), strict=False):
            start = line.end()
        return lines[start:]

    def _find_start(self, lines: bytes, final: bool, search: HeaderSearch) -> int:
        state, opening = self._state, None
        named = format_of(self.settings, self.source)
        if named in ("avro", "parquet"):
            raise ConfigError(f"{self.source}: {named} cannot be read as a stream of text")
        for count, found in enumerate(LINE.finditer(lines)):
            line = found[1]
            if (count > 100 * MAX_LINES_ABOVE) or found.start() > limits.MAX_RECORD_BYTES:
                raise RecordError("syntax", "no table starts in the first lines; see --format")
            if line.strip() and (form := named or _evident_format(line)) not in (None, "csv"):
                state.format = form
                if form == "json" and opens_document(line):
                    state.document = Document()
                return 0
            if len(line) > limits.MAX_RECORD_BYTES:
                raise limits.too_large()
            text = line.decode(errors="surrogateescape")
            if state.inherited and search.fits(
                text, state.inherited.delimiter, len(state.inherited.names)
            ):
                state.format, state.layout, state.inherited = "csv", state.inherited, None
                return 0
            if opening := search.take(text):
                break
        if opening := opening or (search.finish() if final else None):
            # Notes above the table may hold any bytes, but its header may not.
            limits.decode("".join(opening.header or ()).encode(errors="surrogateescape"))
            state.format, state.layout = "csv", self._lay_out(opening)
            return opening.skipped
        return 0

    def _lay_out(self, opening: Opening) -> Layout:
        state = self._state
        old, state.inherited = state.inherited, None
        if old and (old.delimiter, old.names) == (
            opening.delimiter,
            header_names(opening.header or [""]),
        ):
            return old
        state.conventions = Conventions.given(self.settings)
        return lay_out(opening, self.settings, state.conventions, self._preview)

    def _preview(self) -> str:
        return read_start(self.source, self._state.cut.encoding or "utf-8")


def _evident_format(line: bytes) -> str | None:
    if _JSON_START.match(line):
        return "json"
    return "influx" if line[:1] != b"#" and is_influx(line.decode(errors="replace")) else None


def _restore(snapshot: bytes, source: str) -> _State:
    try:
        return SNAPSHOT.decode(snapshot, _State)
    except (ValueError, LookupError) as error:
        raise StateError(f"the stored place in {source} is corrupt: {error}") from None
