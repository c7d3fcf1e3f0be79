"""InfluxDB's line protocol: `pump,id=7 temp=21.5,rpm=900i 1767225600000000000`."""

import re
from collections.abc import Callable

from monitor.formats import limits
from monitor.formats.cells.values import Cell
from monitor.formats.fast.kernels.tables import FREE, JSON, WHOLE
from monitor.formats.fast.templates import Hole, Marked
from monitor.formats.json.objects import Fields, ObjectReader, checked
from monitor.formats.limits import RecordError
from monitor.formats.records.rows import Row

_KEY = r"(?:[^\\ ,=]++|\\.)++"
_VALUE = (
    r'"(?:[^\\"]++|\\.)*+"|-?\d++[iu]|[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?'
    r"|(?i:true|false|null|nan|[-+]?inf|[tf])"
)
_LINE = re.compile(
    # For `|(?!)`, see `documents`.
    rf"[ \t]*+(?P<name>(?:[^\\ ,]++|\\.)++)(?P<tags>(?:,{_KEY}={_KEY}|(?!))*+) ++"
    rf"(?P<fields>{_KEY}=(?:{_VALUE})(?:,{_KEY}=(?:{_VALUE})|(?!))*+)"
    r"(?: ++(?P<time>-?\d++))?[ \t]*+"
)
_TAG = re.compile(rf"({_KEY})=({_KEY})")
_FIELD = re.compile(rf"({_KEY})=({_VALUE})")
_INTEGER = re.compile(r"-?\d+[iu]")
_ESCAPED = re.compile(r"\\([ ,=\\])")
_LETTERS = {"t": "true", "T": "true", "f": "false", "F": "false"}
_KEY_STOPS, _STRING_STOPS = "\\ ,=#", '\\"='

CellMaker = Callable[[str, tuple[int, int], str, int], Cell]
"""Takes what a `Hole` takes."""


def is_influx(line: str) -> bool:
    return _LINE.fullmatch(line) is not None


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(r"\1", text) if "\\" in text else text


class InfluxReader:
    """Reads a line as the record that Telegraf would have sent as JSON."""

    def __init__(self, objects: ObjectReader) -> None:
        self.objects = objects

    def rows(self, record: bytes) -> list[Row]:
        return self._rows(limits.decode(record), lambda text, *_: text)

    def marked(self, record: bytes) -> Marked:
        line = limits.decode(record)
        holes: list[Hole] = []

        def hole(text: str, span: tuple[int, int], stops: str, grammar: int) -> Hole:
            holes.append(Hole(text, span, stops, grammar))
            return holes[-1]

        return Marked(line, holes, self._rows(line, hole))

    def _rows(self, line: str, cell: CellMaker) -> list[Row]:
        if line.lstrip(" \t").startswith("#"):
            return []
        if line.count("=") > limits.MAX_FIELDS:
            raise limits.too_many_fields()
        if not (found := _LINE.fullmatch(line)):
            raise RecordError("syntax", "not line protocol: expected name,tag=a field=1 [time]")
        name = cell(_unescaped(found["name"]), found.span("name"), _KEY_STOPS, FREE)
        fields: Fields = {("name",): name}
        for tag in _TAG.finditer(line, *found.span("tags")):
            text = _unescaped(tag[2])
            fields["tags", _unescaped(tag[1])] = cell(text, tag.span(2), _KEY_STOPS, FREE)
        for field in _FIELD.finditer(line, *found.span("fields")):
            fields["fields", _unescaped(field[1])] = _field_value(field, cell)
        if found["time"]:
            fields[("timestamp",)] = cell(found["time"], found.span("time"), "", WHOLE)
        if any(len(path[-1]) > limits.MAX_NAME_LENGTH for path in fields):
            raise limits.name_too_long()
        return [checked(self.objects.row(fields))]


def _field_value(field: re.Match[str], cell: CellMaker) -> Cell:
    (start, end), text = field.span(2), field[2]
    if text[0] == '"':
        return cell(text[1:-1], (start + 1, end - 1), _STRING_STOPS, FREE)
    if _INTEGER.fullmatch(text):
        return cell(text[:-1], (start, end - 1), "", WHOLE)
    return cell(_LETTERS.get(text, text), (start, end), "", JSON)
