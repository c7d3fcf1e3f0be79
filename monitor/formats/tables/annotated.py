"""InfluxDB's annotated CSV, whose rows are read as the line protocol that they stand for."""

from collections.abc import Sequence

from monitor.formats.cells.holes import pinned, plain
from monitor.formats.cells.values import Cell
from monitor.formats.records.rows import Path, Record, name_text
from monitor.formats.tables.dialect import split

_LEFT_OUT = ("", "result", "table", "_start", "_stop")
_PATHS: dict[str, Path] = {"_measurement": ("name",), "_time": ("timestamp",)}
_TYPES: dict[str, Path] = {
    "measurement": ("name",),
    "dateTime": ("timestamp",),
    "time": ("timestamp",),
}


def is_flux(names: Sequence[str], annotations: Sequence[str]) -> bool:
    typed = any(line.startswith(("#group,", "#datatype")) for line in annotations)
    return typed or {"_time", "_value", "_field"} <= set(names)


class FluxTable:
    def __init__(self, names: Sequence[str], annotations: Sequence[str]) -> None:
        rows: dict[str, list[str]] = {}
        for line in annotations:
            # An answer gives annotations a column of their own, and a file to be written does not.
            kind, *cells = split(line, ",")
            kind, _, first = kind.partition(" ")
            rows[kind] = [first, *cells, *[""] * len(names)]
        blank = [""] * len(names)
        self._defaults = rows.get("#default", blank)
        self._field = names.index("_field") if "_field" in names else None
        self._paths: dict[int, Path] = {}
        for at, name in enumerate(names):
            kind = rows.get("#datatype", blank)[at].partition(":")[0]
            grouped = rows.get("#group", blank)[at]
            is_tag = grouped == "true" or kind == "tag" or (not rows and name != "_value")
            if name in _LEFT_OUT or name == "_field" or kind.startswith("ignore"):
                continue
            if path := _PATHS.get(name) or ("_time" not in names and _TYPES.get(kind)):
                self._paths[at] = path
            elif is_tag or (kind == "string" and name != "_value" and "_value" in names):
                self._paths[at] = "tags", name
            else:
                self._paths[at] = "fields", "value" if name == "_value" else name
        self._value = names.index("_value") if "_value" in names else None

    def record(self, cells: Sequence[Cell]) -> Record:
        fields: dict[Path, Cell] = {}
        for at, path in self._paths.items():
            cell = cells[at]
            if self._defaults[at] and not pinned(cell):
                cell = self._defaults[at]
            if at == self._value and self._field is not None:
                field = name_text(pinned(cells[self._field])) or self._defaults[self._field]
                path = "fields", field or "value"
            if path[0] != "tags" or plain(cell) or pinned(cell):
                fields[path] = cell
        return Record(tuple(fields), list(fields.values()), head="name")
