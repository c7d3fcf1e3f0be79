"""InfluxDB's line protocol: `pump,id=7 temp=21.5,rpm=900i 1767225600000000000`."""

import re

from monitor.formats import limits
from monitor.formats.cells.holes import CellMaker, Escapes, Grammar, Kind, Style
from monitor.formats.cells.values import Cell
from monitor.formats.limits import RecordError
from monitor.formats.records.rows import Path, Record
from monitor.formats.records.syntax import LineSyntax

_KEY = r"(?:[^\\ ,=]++|\\.)++"
_VALUE = (
    r'"(?:[^\\"]++|\\.)*+"|-?\d++[iu]|[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?'
    r"|(?i:true|false|null|nan|[-+]?inf|[tf])"
)
_LINE = re.compile(
    # Before Python 3.11.5, `*+` keeps what a failed last round matched, unless it ends in `|(?!)`.
    rf"[ \t]*+(?P<name>(?:[^\\ ,]++|\\.)++)(?P<tags>(?:,{_KEY}={_KEY}|(?!))*+) ++"
    rf"(?P<fields>{_KEY}=(?:{_VALUE})(?:,{_KEY}=(?:{_VALUE})|(?!))*+)"
    r"(?: ++(?P<time>-?\d++))?[ \t]*+"
)
_TAG = re.compile(rf"({_KEY})=({_KEY})")
_FIELD = re.compile(rf"({_KEY})=({_VALUE})")
_INTEGER = re.compile(r"-?\d+[iu]")
_ESCAPED = re.compile(r"\\([ ,=\\])")
_LETTERS = {"t": "true", "T": "true", "f": "false", "F": "false"}

_NAME = Style(Grammar.WORD, " ,", "#", Escapes.INFLUX)
_TAG_TEXT = Style(Grammar.WORD, " ,", "=", Escapes.INFLUX)
_STRING = Style(Grammar.FREE, '"', "\\")
_NUMBER, _TIME = Style(Grammar.JSON, " ,"), Style(Grammar.WHOLE, " ")


def is_influx(line: str) -> bool:
    return _LINE.fullmatch(line) is not None


def unescaped(text: str) -> str:
    return _ESCAPED.sub(r"\1", text) if "\\" in text else text


class InfluxSyntax(LineSyntax):
    """Reads a line as the record that Telegraf would have sent as JSON."""

    def parse(self, line: str, start: int, end: int, cell: CellMaker) -> list[Record]:
        if line[start:end].lstrip(" \t").startswith("#"):
            return []
        if line.count("=", start, end) > limits.MAX_FIELDS:
            raise limits.too_many_fields()
        if not (found := _LINE.fullmatch(line, start, end)):
            raise RecordError("syntax", "not line protocol: expected name,tag=a field=1 [time]")
        name = cell(unescaped(found["name"]), found.span("name"), ("", "name"), _NAME)
        fields: dict[Path, Cell] = {("name",): name}
        for tag in _TAG.finditer(line, *found.span("tags")):
            path = "tags", unescaped(tag[1])
            fields[path] = cell(unescaped(tag[2]), tag.span(2), ("", *path), _TAG_TEXT)
        for field in _FIELD.finditer(line, *found.span("fields")):
            path = "fields", unescaped(field[1])
            fields[path] = _field_value(field, path, cell)
        if found["time"]:
            fields["timestamp",] = cell(found["time"], found.span("time"), ("", "timestamp"), _TIME)
        return [Record(tuple(fields), list(fields.values()))]


def _field_value(field: re.Match[str], path: Path, cell: CellMaker) -> Cell:
    (start, end), text = field.span(2), field[2]
    if text[0] == '"':
        return cell(text[1:-1], (start + 1, end - 1), ("string", *path), _STRING)
    if _INTEGER.fullmatch(text):
        return cell(
            text[:-1], (start, end), ("", *path), Style(Grammar.WHOLE, " ,", suffix=text[-1])
        )
    if text[0].isalpha() and text not in ("true", "false", "null", "NaN"):
        word = _LETTERS.get(text, text)
        return cell(word, (start, end), ("", *path), Style(Grammar.WORD, " ,"), Kind.PIN)
    return cell(text, (start, end), ("", *path), _NUMBER)
