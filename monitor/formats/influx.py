"""InfluxDB's line protocol: `pump,id=7 temp=21.5,rpm=900i 1767225600000000000`."""

import re
from collections.abc import Callable

from monitor.formats import limits
from monitor.formats.json_records import Fields, ObjectReader, checked
from monitor.formats.limits import RecordError
from monitor.formats.rows import Row
from monitor.formats.values import Cell

_KEY = r"(?:[^\\ ,=]++|\\.)++"
_VALUE = r'"(?:[^\\"]++|\\.)*+"|[^ ,"]++'
_LINE = re.compile(
    rf"(?P<name>(?:[^\\ ,]++|\\.)++)(?P<tags>(?:,{_KEY}={_KEY})*+) ++"
    rf"(?P<fields>{_KEY}=(?:{_VALUE})(?:,{_KEY}=(?:{_VALUE}))*+)(?: ++(?P<time>-?\d++))?"
)
_TAG = re.compile(rf"({_KEY})=({_KEY})")
_FIELD = re.compile(rf"({_KEY})=({_VALUE})")
_INTEGER = re.compile(r"-?\d+[iu]")
_ESCAPED = re.compile(r"\\([ ,=\\])")
_LETTERS = {"t": "true", "T": "true", "f": "false", "F": "false"}

Marker = Callable[[int, int, str], Cell]
"""Makes the cell for the text between two places in the line."""


def is_influx(line: str) -> bool:
    return _LINE.fullmatch(line.strip()) is not None


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(r"\1", text) if "\\" in text else text


class InfluxReader:
    """Reads a line as the record that Telegraf would have sent as JSON."""

    def __init__(self, objects: ObjectReader) -> None:
        self.objects = objects

    def rows(self, record: bytes) -> list[Row]:
        return self.rows_of(limits.decode(record).strip(), lambda start, end, text: text)

    def rows_of(self, line: str, cell: Marker) -> list[Row]:
        if line.startswith("#"):
            return []
        if line.count("=") > limits.MAX_FIELDS:
            raise limits.too_many_fields()
        if not (found := _LINE.fullmatch(line)):
            raise RecordError("syntax", "not line protocol: expected name,tag=a field=1 [time]")
        fields: Fields = {("name",): cell(*found.span("name"), _unescaped(found["name"]))}
        for tag in _TAG.finditer(line, *found.span("tags")):
            fields["tags", _unescaped(tag[1])] = cell(*tag.span(2), _unescaped(tag[2]))
        for field in _FIELD.finditer(line, *found.span("fields")):
            (start, end), text = field.span(2), field[2]
            if text[0] == '"':
                start, end, text = start + 1, end - 1, text[1:-1]
            elif _INTEGER.fullmatch(text):
                end, text = end - 1, text[:-1]
            else:
                text = _LETTERS.get(text, text)
            fields["fields", _unescaped(field[1])] = cell(start, end, text)
        if found["time"]:
            fields[("timestamp",)] = cell(*found.span("time"), found["time"])
        if any(len(path[-1]) > limits.MAX_NAME_LENGTH for path in fields):
            raise limits.name_too_long()
        return [checked(self.objects.row(fields))]
