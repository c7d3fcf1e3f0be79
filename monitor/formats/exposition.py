"""Prometheus' text format, and OpenMetrics: `load{host="a"} 0.5 1767225600000`."""

import re

from monitor.formats.cells.holes import CellMaker, Escapes, Grammar, Style
from monitor.formats.cells.values import Cell
from monitor.formats.json.metrics import metric_record
from monitor.formats.limits import RecordError
from monitor.formats.records.rows import Record
from monitor.formats.records.syntax import LineSyntax

_STRING = r'"((?:[^"\\]++|\\.)*+)"'
_LABEL = re.compile(rf"(?:(\w++)|{_STRING})(?:[ \t]*+=[ \t]*+{_STRING})?")
_LINE = re.compile(
    r'[ \t]*+(?P<name>[^\s{}#"=,]++)?'
    # For `|(?!)`, see `influx`.
    rf"(?:[ \t]*+\{{(?P<labels>(?:[ \t]*+{_LABEL.pattern}[ \t]*+(?:,|(?=\}}))|(?!))*)"
    r"[ \t]*+\}|(?=\s))"
    r"[ \t]*+(?P<value>[^\s#]++)(?:[ \t]++(?P<time>-?[\d.]++(?:[eE]\+?\d++)?))?[ \t]*+(?:# \{.*)?"
)
_EVIDENT = re.compile(r'# (?:HELP|TYPE) [a-zA-Z_:"]|[a-zA-Z_:][\w:]*\{\w+="')
_ESCAPED = re.compile(r'\\([\\"n])')

_NAME = Style(Grammar.WORD, " {", '}#"=,')
_TEXT = Style(Grammar.FREE, '"', "", Escapes.PROMETHEUS)
_NUMBER = Style(Grammar.JSON, " ")


def is_exposition(line: str) -> bool:
    return _EVIDENT.match(line) is not None


def unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda found: found[1].replace("n", "\n"), text) if "\\" in text else text


class ExpositionSyntax(LineSyntax):
    def parse(self, line: str, start: int, end: int, cell: CellMaker) -> list[Record]:
        if line[start:end].lstrip(" \t").startswith("#"):
            return []
        if not (found := _LINE.fullmatch(line, start, end)):
            raise RecordError("syntax", 'not a Prometheus sample: expected name{a="b"} 1 [time]')
        name = found["name"] and cell(found["name"], found.span("name"), ("", "name"), _NAME)
        labels: dict[str, Cell] = {}
        for label in _LABEL.finditer(line, *found.span("labels")) if found["labels"] else ():
            key = label[1] or unescaped(label[2])
            if label[3] is not None:
                labels[key] = cell(unescaped(label[3]), label.span(3), ("", "labels", key), _TEXT)
            elif name is None and label[2] is not None:  # a name that needs quotes
                name = cell(key, label.span(2), ("quoted", "name"), _TEXT)
            else:
                raise RecordError("syntax", "a label has no value")
        if name is None:
            raise RecordError("series", "the sample has no name")
        value = cell(found["value"], found.span("value"), ("", "value"), _NUMBER)
        time = found["time"] and cell(found["time"], found.span("time"), ("", "timestamp"), _NUMBER)
        return [metric_record(name, labels, time, value)]
