"""The text formats that need no header."""

import re
from collections.abc import Callable

from monitor.formats.exposition import ExpositionSyntax, is_exposition
from monitor.formats.influx import InfluxSyntax, is_influx
from monitor.formats.json.objects import JsonSyntax
from monitor.formats.records.syntax import Syntax

SYNTAXES: dict[str, Callable[[], Syntax]] = {
    "json": JsonSyntax,
    "influx": InfluxSyntax,
    "prometheus": ExpositionSyntax,
}
_JSON_START = re.compile(rb'\s*(?:\{\s*(?:"|$)|\[\s*(?:[{\]]|$))')


def evident_format(line: bytes) -> str | None:
    if _JSON_START.match(line):
        return "json"
    if is_exposition(text := line.decode(errors="replace")):
        return "prometheus"
    return "influx" if line[:1] != b"#" and is_influx(text) else None
