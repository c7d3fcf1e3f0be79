"""The records in JSON: flat, nested, in arrays, in envelopes, and in standard formats."""

from collections.abc import Iterator, Sequence
from typing import Any

from monitor.formats import limits
from monitor.formats.cells.holes import Hole, pinned, plain
from monitor.formats.cells.times import is_moment, is_recent_epoch
from monitor.formats.cells.values import Cell, is_numeric
from monitor.formats.json import connect, metrics
from monitor.formats.json.marking import holes_of, rows_in, with_holes
from monitor.formats.json.text import load_json
from monitor.formats.limits import RecordError
from monitor.formats.records.rows import Path, Record
from monitor.formats.records.vocabulary import TIME_NAMES, is_value_name, keyword

Fields = dict[Path, Cell]
Arrays = dict[Path, list[Any]]

_VALUE = (("value",),)
_PAIRS = ("values", "datapoints", "points", "data")
_VALUE_NAMES = ("dsnames", "names")
_HEADINGS = ("columns", "labels", "fields", "headers")


class JsonSyntax:
    def records(self, line: bytes) -> list[Record]:
        try:
            content = load_json(line)
        except RecordError:
            # A bare value such as ON or +1.5 is not JSON, and needs no quotes.
            if len(line) > 40 or not line.strip() or line[0] in b"{[":
                raise
            if not is_numeric(content := limits.decode(line)):
                raise
        return _Walk(content).records

    def marked(self, line: str, start: int, end: int) -> tuple[list[Hole], list[Record]]:
        load_json(line[start:end].encode())
        try:
            content = with_holes(line, start)
            records = _Walk(content).records
            return list(holes_of(content, line)), records
        except RecursionError:
            raise limits.too_deep() from None


class _Walk:
    def __init__(self, content: Any) -> None:
        self.records: list[Record] = []
        self._cells = 0
        self._sent: Sequence[Cell] = ()
        self._visit(content, {}, 0)
        if not self.records:
            raise RecordError("value", "the record holds no readings")

    def _visit(self, content: Any, inherited: Fields, depth: int) -> None:
        if depth > limits.MAX_DEPTH:
            raise limits.too_deep()
        if isinstance(content, list):
            for item in rows_in(content):
                if not isinstance(item, dict):
                    raise RecordError("syntax", "an array must hold objects, one for each reading")
                self._visit(item, inherited, depth + 1)
        elif not isinstance(content, dict):
            self.records.append(Record(_VALUE, [content]))
        elif "payload" in content and connect.is_envelope(content):
            self._visit(connect.payload(content), inherited, depth + 1)
        elif "op" in content and connect.is_change(content):
            row, self._sent = connect.changed_row(content)
            self._visit(row, inherited, depth + 1)
        elif (standard := metrics.records_in(content)) is not None:
            self.records += standard
        else:
            self._visit_object(content, inherited, depth)

    def _visit_object(self, content: dict[str, Any], inherited: Fields, depth: int) -> None:
        own: Fields = {}
        arrays: Arrays = {}
        _flatten(content, (), own, arrays, depth)
        own |= _named_values(arrays)
        lists = [rows_in(each) for each in arrays.values() if isinstance(each[0], dict)]
        if not arrays or any(is_value_name(path[-1]) for path in (*inherited, *own)):
            self._add(inherited, own)
            return
        rows = list(_rows_of_columns(arrays))
        fields = self._add(inherited, own, outer=bool(lists or rows))
        for row in rows:
            self._add(fields, row)
        for array in lists:
            self._visit(array, fields, depth + 1)

    def _add(self, inherited: Fields, own: Fields, outer: bool = False) -> Fields:
        fields = {path: cell for path, cell in inherited.items() if path not in own}
        count, fields = len(fields), (fields | own if fields else own)
        self._cells += len(fields) + 1
        if len(fields) > limits.MAX_FIELDS:
            raise limits.too_many_fields()
        if self._cells > limits.MAX_CELLS:
            raise limits.too_many_cells()
        cells = list(fields.values())
        self.records.append(
            Record(tuple(fields), cells, sent=self._sent, inherited=count, outer=outer)
        )
        return fields


def _flatten(
    content: dict[str, Any], prefix: Path, fields: Fields, arrays: Arrays, depth: int
) -> None:
    if depth + len(prefix) >= limits.MAX_DEPTH:
        raise limits.too_deep()
    if len(fields) + len(content) > limits.MAX_FIELDS:
        raise limits.too_many_fields()
    for key, item in content.items():
        if isinstance(item, dict):
            if item and sum(map(len, prefix)) > limits.MAX_NAME_LENGTH:
                raise limits.name_too_long()
            _flatten(item, (*prefix, key), fields, arrays, depth)
        elif not isinstance(item, list):
            fields[(*prefix, key)] = item
        elif item:
            arrays[(*prefix, key)] = item


def _named_values(arrays: Arrays) -> Fields:
    """Values in one array, with their names in another, as collectd sends them."""
    values = arrays.get(("values",), [])
    names = next((arrays[key,] for key in _VALUE_NAMES if (key,) in arrays), [])
    if not names or len(names) != len(values) or not _is_flat(names + values):
        return {}
    if isinstance(values[0], Hole):
        raise RecordError("syntax", "the kernel reads no arrays of names")
    return {(str(name),): cell for name, cell in zip(names, values, strict=True)}


def _rows_of_columns(arrays: Arrays) -> Iterator[Fields]:
    """Rows that an API gives as arrays: under a list of headings, as pairs, or column by column."""
    for path, array in arrays.items():
        parent, first = path[:-1], array[0]
        if isinstance(first, list) and path[-1] in _PAIRS:
            headings = (arrays.get((*parent, name), ()) for name in _HEADINGS)
            names = next((each for each in headings if len(each) == len(first)), None)
            if names or len(first) == 2:
                paths = [(str(pinned(name)),) for name in names or _pair_names(first)]
                yield from (_row(paths, row) for row in rows_in(array))
        elif keyword(path[-1]) in (*TIME_NAMES, "timestamps", "times") and _is_flat(array):
            if isinstance(first, Hole):
                raise RecordError("syntax", "the kernel reads rows, not columns")
            beside = {
                ("time",) if other == path else other[-1:]: column
                for other, column in arrays.items()
                if other[:-1] == parent and len(column) == len(array) and _is_flat(column)
            }
            yield from (_row(list(beside), list(row)) for row in zip(*beside.values(), strict=True))
            return


def _is_flat(array: list[Any]) -> bool:
    return not any(isinstance(item, dict | list) for item in array)


def _pair_names(pair: list[Any]) -> tuple[str, str]:
    first, last = (is_recent_epoch(plain(cell)) or is_moment(plain(cell)) for cell in pair)
    return ("value", "time") if last and not first else ("time", "value")


def _row(paths: Sequence[Path], cells: Any) -> Fields:
    if not isinstance(cells, list) or len(cells) != len(paths) or not _is_flat(cells):
        raise RecordError("columns", f"a row of an array does not have {len(paths)} cells")
    return dict(zip(paths, cells, strict=True))
