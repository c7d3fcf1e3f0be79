"""Decoding a file, a tail or standard input, piece by piece."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path

import msgspec

from monitor.config.reading import ReadSettings
from monitor.core.batch import Batch, Position
from monitor.core.errors import ConfigError, InputError
from monitor.formats import limits
from monitor.formats.cells.conventions import AmbiguityError, Conventions
from monitor.formats.decoders.line_reader import SAMPLE_BYTES, LineReader, Neighbours
from monitor.formats.decoders.lines import Cut, LineCutter
from monitor.formats.decoders.snapshot import SNAPSHOT, Earlier, State, restore
from monitor.formats.decoders.syntaxes import evident_format
from monitor.formats.fast.scanner import LINE, Scanner
from monitor.formats.json.documents import Document, opens_document
from monitor.formats.limits import RecordError
from monitor.formats.paths import GZIP_MAGIC, format_of, partition_of, series_name
from monitor.formats.previews import read_after, read_start, spread
from monitor.formats.records.collector import Collector
from monitor.formats.records.roles import ChoiceLog
from monitor.formats.tables.header import MAX_LINES_ABOVE, HeaderSearch, Opening
from monitor.formats.tables.reader import lay_out

MAX_KEPT_BYTES = 1 << 16
"""Of first records. What they leave open then stays as it is."""
_GROWTH = 1.25
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or zip archive; save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    GZIP_MAGIC: "compressed; give it as a file, or unpack it with zcat",
    b"PAR1\x15": "Parquet, which can be read only as a whole file",
}


class StreamDecoder:
    """A push parser. A file's readings are the same however it is split or the run restarted.

    A pipe can only be judged by what has come so far.
    """

    def __init__(
        self,
        settings: ReadSettings,
        source: str,
        snapshot: bytes | None = None,
        choices: ChoiceLog | None = None,
        name: str | None = None,
        siblings: Callable[[], Sequence[Path]] = tuple,
    ) -> None:
        """`siblings` gives all the files of the input."""
        self.settings = settings
        self.source = source
        self._name = (name or series_name(Path(source))) if settings.series_from_file else None
        self._tell = partial((choices or ChoiceLog(quiet=bool(snapshot))).tell, source)
        self._siblings = siblings
        self._last_bytes = b""
        self._begin(restore(snapshot, source) if snapshot else None)

    def _begin(self, state: State | None) -> None:
        self._state = state or State(
            version=SNAPSHOT.version,
            cut=Cut(self.settings.encoding),
            conventions=Conventions.given(self.settings),
            partition=partition_of(Path(self.source)),
        )
        self._cutter = LineCutter(self._state.cut)
        self._scanner: Scanner[LineReader] | None = None

    def snapshot(self) -> bytes:
        """All that a new decoder needs to go on after the bytes fed so far."""
        return msgspec.msgpack.encode(self._state)

    def next_file(self) -> None:
        """Go on with the file that replaced this one, which may or may not repeat the header."""
        old = self._state
        self._begin(None)
        self._state.conventions, self._state.inherited = (
            old.conventions,
            old.layout or old.inherited,
        )
        self._state.first_records, self._state.partition = old.first_records, old.partition

    def follow(self, snapshot: bytes) -> None:
        """Start a further file of an input with what was judged of the one before."""
        old = restore(snapshot, self.source)
        fields = {
            key: field
            for key, field in old.conventions.fields.items()
            if field.found or not (field.provisional or field.role in ("blank", "text"))
        }
        self._state.conventions.chosen = old.conventions.chosen
        self._state.earlier = Earlier(old.layout.names if old.layout else None, fields)

    @property
    def has_readings(self) -> bool:
        return self._state.conventions.has_readings

    def feed(self, data: bytes, final: bool = False) -> Batch:
        """Read the records that `data` completes. `final` says that the last one is complete."""
        state = self._state
        state.fed, self._last_bytes = state.fed + len(data), data[-256:]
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

    def _started(self) -> Scanner[LineReader]:
        if self._scanner is None:
            neighbours = Neighbours(self._following, cache(self._elsewhere), cache(self._start))
            reader = LineReader(self.settings, self._state, neighbours, self._tell, self._name)
            self._scanner = Scanner(reader)
        return self._scanner

    def _read(self, lines: bytes, final: bool, out: Collector) -> None:
        state, scanner = self._state, self._started()
        reader, planner = scanner.reader, scanner.reader.planner
        if lines and state.first_records and state.fed > state.judged:
            grown = state.fed - state.judged >= (_GROWTH - 1) * len(state.first_records)
            if grown or len(state.first_records) + len(lines) > MAX_KEPT_BYTES:
                planner.reconsider()
                state.judged = state.fed
        reader.table_start = 0
        state.next_number = scanner.scan(lines, state.next_number, out)
        reader.reached(state.next_number + final, out)
        if not planner.is_provisional:
            state.first_records = b""
        elif len(state.first_records) + len(lines) - reader.table_start > MAX_KEPT_BYTES:
            planner.conclude()
            state.first_records = b""
        else:
            state.first_records += lines[reader.table_start :]

    def _read_document(self, document: Document, text: bytes, final: bool) -> Batch:
        records, lines = document.objects(text, final)
        if len(records) > limits.MAX_RECORD_BYTES:
            sizes = list(map(len, records.split(b"\n")))
            if max(sizes) > limits.MAX_RECORD_BYTES:
                line, problem = lines[sizes.index(max(sizes))], limits.too_large().args[1]
                raise InputError(f"{self.source}, line {line}: {problem}; save it as JSON Lines")
        first = self._state.next_number
        out = Collector(self.settings, lambda number: self._locate(lines[number - first]))
        self._read(records, final, out)
        return out.batch()

    def _open(self, lines: bytes, final: bool) -> bytes:
        """Settle the format and layout if these first lines allow it, and return the records."""
        state = self._state
        for magic, what in _NOT_TEXT.items():
            if lines.startswith(magic):
                raise InputError(f"{self.source} is {what}")
        search = HeaderSearch(self.settings)
        try:
            opening = self._find_start(lines, final, search)
            if state.format is None:
                state.first_lines = lines
                return b""
            self._take_earlier()
            if opening:
                state.next_number += opening.skipped
                ends = [line.end() for line in islice(LINE.finditer(lines), opening.skipped)]
                lines = lines[ends[-1] if ends else 0 :]
                self._started().reader.examine(opening.first_row, lines)
        except (RecordError, AmbiguityError) as error:
            reason, detail = error.args
            misnamed = isinstance(error, RecordError) and detail.startswith(f"--{reason}")
            place = self.source if misnamed else f"{self.source}, line {search.count or 1}"
            raise (ConfigError if misnamed else InputError)(f"{place}: {detail}") from None
        return lines

    def _take_earlier(self) -> None:
        state = self._state
        earlier, state.earlier = state.earlier, None
        if earlier and earlier.names == (state.layout and state.layout.names):
            for field in earlier.fields.values():
                field.provisional = False
            state.conventions.fields = earlier.fields

    def _find_start(self, lines: bytes, final: bool, search: HeaderSearch) -> Opening | None:
        state, opening = self._state, None
        named = format_of(self.settings, self.source)
        if named in ("avro", "parquet"):
            raise ConfigError(f"{self.source}: {named} cannot be read as a stream of text")
        for count, found in enumerate(LINE.finditer(lines)):
            line = found[1]
            if (count > 100 * MAX_LINES_ABOVE) or found.start() > limits.MAX_RECORD_BYTES:
                raise RecordError("syntax", "no table starts in the first lines; see --format")
            if line.strip() and (form := named or evident_format(line)) not in (None, "csv"):
                state.format = form
                if form == "json" and opens_document(line):
                    state.document = Document()
                return None
            if len(line) > limits.MAX_RECORD_BYTES:
                raise limits.too_large()
            text = line.decode(errors="surrogateescape")
            if state.inherited and search.fits(
                text, state.inherited.delimiter, len(state.inherited.names)
            ):
                state.format, state.layout, state.inherited = "csv", state.inherited, None
                return None
            if opening := search.take(text):
                break
        if opening := opening or (search.finish() if final else None):
            opening = search.confirmed(opening, self._first_lines(lines))
        if not opening or opening.skipped > sum(
            1 for _ in islice(LINE.finditer(lines), opening.skipped)
        ):
            return None
        # Notes above the table may hold any bytes, but its header may not.
        limits.decode("".join(opening.header or ()).encode(errors="surrogateescape"))
        self._lay_out(opening)
        return opening

    def _first_lines(self, lines: bytes) -> list[str]:
        count = 4 * MAX_LINES_ABOVE
        found = list(islice(LINE.finditer(lines), count))
        more = LINE.finditer(self._following() if len(found) < count else b"")
        return [
            line[1].decode(errors="surrogateescape") for line in islice(chain(found, more), count)
        ]

    def _lay_out(self, opening: Opening) -> None:
        state = self._state
        old, state.inherited = state.inherited, None
        state.format, state.layout = "csv", lay_out(opening, self.settings)
        if not old or (old.delimiter, old.names) != (opening.delimiter, state.layout.names):
            chosen, state.first_records = state.conventions.chosen, b""
            state.conventions = Conventions.given(self.settings)
            state.conventions.chosen = chosen
        # A note such as `(UTC+01:00) Amsterdam` says nothing of summer time, and a zone does.
        if self.settings.timezone == "UTC" and opening.east is not None:
            state.conventions.east = opening.east

    def _following(self) -> bytes:
        """The next records of a file, as lines."""
        state = self._state
        data = read_after(self.source, state.fed, self._last_bytes, SAMPLE_BYTES)
        state.judged = state.fed + len(data)
        cutter = LineCutter(deepcopy(state.cut))
        try:
            text = cutter.transcode(data, final=False)
        except UnicodeError:
            return b""
        if state.document is None:
            return cutter.whole_lines(text, final=False)
        return deepcopy(state.document).objects(text, final=False)[0]

    def _elsewhere(self) -> bytes:
        state = self._state
        siblings = () if state.partition else self._siblings()
        return b"" if state.document else spread(self.source, siblings, bool(state.layout))

    def _start(self) -> str:
        return read_start(self.source, self._state.cut.encoding or "utf-8")
