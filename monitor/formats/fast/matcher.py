"""What the kernel knows of one input: the graph, what each shape gives, and the names met."""

import secrets
import unicodedata
from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from monitor.core.batch import Integers
from monitor.formats import exposition, influx
from monitor.formats.cells.holes import Escapes, Hole, Kind, plain
from monitor.formats.cells.values import Cell
from monitor.formats.fast.graph import Graph, Growing
from monitor.formats.fast.kernels import tables
from monitor.formats.fast.kernels.scanning import BORDER, scan
from monitor.formats.fast.kernels.tables import DECLINED, PADDING
from monitor.formats.fast.templates import Reading, Template, UnfitError
from monitor.formats.json.text import load_json
from monitor.formats.records.collector import COLUMN_TYPES, Origin, Readings
from monitor.formats.records.names import Naming
from monitor.formats.records.rows import name_text

MOST_EDGES, MOST_ITEMS = 200_000, 500_000
FEWEST_NAMES, MOST_NAMES = 1 << 11, 1 << 15
MOST_MENDED_NAMES = 1 << 21
"""Names that Python must mend are too slow to make again and again."""

_BYTES_FOR_A_NAME = 64
_BORDER = bytes([BORDER])
_MOST_READINGS = 1 << 19
_UNESCAPED: dict[Escapes, Callable[[str], str]] = {
    Escapes.NONE: str,
    Escapes.JSON: lambda text: load_json(f'"{text}"'.encode()) if "\\" in text else text,
    Escapes.DOUBLED: lambda text: text.replace('""', '"'),
    Escapes.INFLUX: influx.unescaped,
    Escapes.PROMETHEUS: exposition.unescaped,
}


class Run(NamedTuple):
    readings: Readings
    misses: list[list[int]]
    place: int
    number: int


class _Recipe(NamedTuple):
    naming: Naming
    fields: tuple[tuple[str, str | tuple[int, Escapes]], ...]
    """Those in the name, each with its text, or its field and how that is written."""


class Matcher:
    def __init__(self) -> None:
        self._graph = Graph()
        self._cells, self._scopes = np.zeros(0, tables.CELL), np.zeros(1, tables.SCOPE)
        self._walked = np.zeros(0, np.int32)
        self._items, self._item_count = np.zeros(64, tables.SLOT), 0
        self._outputs = Growing(tables.OUTPUT, 1)
        self._namings, self._pieces = Growing(tables.NAMING), Growing(tables.PIECE)
        self._recipes: list[_Recipe] = []
        self._salts: list[int] = []
        self._numbers: dict[Hashable, int] = {}
        self._cursor = np.zeros(1, tables.CURSOR)
        self._overflowed = self._mends = False
        self._readings_per_byte = 0.0
        self._names: pl.Series
        self._spelt: bytes
        self._forget_names(FEWEST_NAMES)

    @staticmethod
    def padded(text: bytes) -> bytes:
        return text + b"\n" * PADDING

    @property
    def is_full(self) -> bool:
        graph = self._graph
        sizes = graph.edges.size, graph.fixed.size // 128, self._pieces.size // 8
        return max(sizes) > MOST_EDGES or self._item_count > MOST_ITEMS

    def learn(self, template: Template, line: bytes) -> bool:
        """Return whether there was anything to learn. Raises `UnfitError`."""
        before = self._graph.edges.size, self._item_count, len(self._cells)
        self._graph.add(template.path)
        holes = [hole for hole in template.holes if hole.kind != Kind.BRANCH]
        if len(self._cells) <= len(holes):
            self._cells = np.zeros(4 * len(holes) + 256, tables.CELL)
            self._walked = np.zeros(len(self._cells), np.int32)
            self._scopes = np.zeros(len(self._cells) + 1, tables.SCOPE)
        self._readings_per_byte = max(self._readings_per_byte, len(template.readings) / len(line))
        self._scan(self.padded(line + b"\n"), np.array([len(line)]), 0, 0, 1, room=0)
        found = self._cells[: self._cursor["cells"].item()]
        steps = [self._graph.steps[edge] for edge in found["edge"].tolist()]
        if len(steps) != len(holes) or not all(
            step
            and step.place == hole.place
            and hole.kind in (None, step.kind)
            and step.decisive >= hole.decisive
            for step, hole in zip(steps, holes, strict=True)
        ):
            raise UnfitError
        _Lesson(self, template, holes, found).teach()
        return before != (self._graph.edges.size, self._item_count, len(self._cells))

    def run(self, text: bytes, ends: Integers, place: int, number: int, most_misses: int) -> Run:
        """Read padded text from `place` on. Call again from where it stops, until it is used up."""
        expected = int((len(text) - place) * self._readings_per_byte * 1.25)
        room = min(expected, _MOST_READINGS) + 2 * len(self._cells)
        return self._scan(text, ends, place, number, most_misses, room)

    def _scan(
        self, text: bytes, ends: Integers, place: int, number: int, most_misses: int, room: int
    ) -> Run:
        columns: list[Any] = [np.empty(room, kind) for kind in COLUMN_TYPES]
        misses, graph = np.empty((most_misses, 5), np.int64), self._graph
        *_, serial, run, _ = self._cursor.item(0)
        self._cursor[0] = place, number, 0, 0, 0, len(self._names), 0, serial, run + 1, False
        arrays: list[Any] = [
            *(np.frombuffer(text, np.uint8), ends, self._cursor),
            *(graph.heads.all, graph.edges.all, graph.fixed.all, graph.classes.all),
            *(
                graph.fields.all,
                self._cells,
                self._walked,
                self._scopes,
                self._items,
                self._outputs.all,
            ),
            *(self._namings.all, self._pieces.all, self._slots, self._new_names, self._origins),
            misses,
        ]
        scan(*arrays, *columns)
        place, number, count, missed, _, _, size, *_, full = self._cursor.item(0)
        if size:
            self._add_names(self._new_names[:size].tobytes())
        # A view would keep all the room alive, however little of it was used.
        columns = [
            column[:count] if 4 * count > room else column[:count].copy() for column in columns
        ]
        origins, lines = self._origins, cache(partial(self._spelt.split, b"\n"))
        origin = partial(_origin, self._recipes, origins, lines)
        readings = Readings._make((*columns, self._names, origin))
        if full:
            # Where even the largest table overflows, a small one does as well, and stays in cache.
            self._overflowed = len(origins) >= MOST_MENDED_NAMES or (
                not self._mends and (self._overflowed or len(origins) >= MOST_NAMES)
            )
            self._forget_names(4 * (FEWEST_NAMES if self._overflowed else len(origins)))
        return Run(readings, misses[:missed].tolist(), place, number)

    def add_item(self, key: int, outputs: list[dict[str, Any]]) -> None:
        """Say what an item gives in lines of one shape, unless that is known."""
        if self._slot(key)["entry"]:
            return
        following = 0
        for output in reversed(outputs):
            key_of_output = (*output.values(), following)
            if key_of_output not in self._numbers:
                self._numbers[key_of_output] = self._outputs.append(
                    **output, salt=self._salts[output["naming"]], following=following
                )
            following = self._numbers[key_of_output]
        self._item_count += 1
        entries = [(key, following + 1)]
        if 2 * self._item_count > len(self._items):
            entries += self._items[self._items["entry"] > 0].tolist()
            self._items = np.zeros(4 * len(self._items), tables.SLOT)
        for each, entry in entries:
            slot = self._slot(each)
            slot["hash"], slot["entry"] = each, entry

    def _slot(self, key: int) -> Any:
        place = key % len(self._items)
        while (slot := self._items[place])["entry"] and int(slot["hash"]) != key:
            place = (place + 1) % len(self._items)
        return slot

    def naming(self, recipe: _Recipe) -> int:
        if recipe not in self._numbers:
            naming, first = recipe.naming, self._pieces.size
            for (text, _), (_, source) in zip(naming.parts(), recipe.fields, strict=True):
                if isinstance(source, str):
                    self._add_piece(text + naming.escaped(source), DECLINED)
                else:
                    self._add_piece(text, source[0])
            self._add_piece(naming.ending, DECLINED)
            self._recipes.append(recipe)
            self._salts.append(secrets.randbits(64))
            self._numbers[recipe] = self._namings.append(
                first_piece=first, end_piece=self._pieces.size, has_labels=bool(naming.others)
            )
        return self._numbers[recipe]

    def _add_piece(self, text: str, field: int) -> None:
        if "\n" in text:  # The kernel hands its names over one to a line.
            raise UnfitError
        start, end = self._graph.store(text.encode())
        self._pieces.append(text_start=start, text_end=end, field=field)

    def _add_names(self, spelt: bytes) -> None:
        self._spelt += spelt
        lines = spelt[:-1].replace(_BORDER, b"").decode()
        names = unicodedata.normalize("NFC", lines).split("\n")
        origins = self._origins[len(self._names) : len(self._names) + len(names)]
        if len(odd := np.flatnonzero(origins < 0)):
            self._mends, split = True, cache(partial(spelt.split, b"\n"))
            for code in odd.tolist():
                naming, fields = _origin(self._recipes, origins, split, code)
                names[code] = naming.entity(fields) + naming.suffix
        self._names = self._names.clone().append(pl.Series(names, dtype=pl.String)).rechunk()

    def _forget_names(self, room: int) -> None:
        self._slots = np.zeros(max(2 * room, 1 << 14), tables.SLOT)
        self._origins = np.empty(room, np.int32)
        self._new_names = np.empty(room * _BYTES_FOR_A_NAME, np.uint8)
        self._names, self._spelt = pl.Series([], dtype=pl.String), b""


def _origin(recipes: list[_Recipe], by: Any, lines: Callable[[], list[bytes]], code: int) -> Origin:
    number, holes = int(by[code]), iter(lines()[code].split(_BORDER)[1::2])
    naming, fields = recipes[max(number, ~number)]
    return naming, {
        field: source
        if isinstance(source, str)
        else name_text(_UNESCAPED[source[1]](next(holes).decode()))
        for field, source in fields
    }


class _Lesson:
    """Pairs the cells that the kernel found in a line with the readings that Python made of it."""

    def __init__(self, matcher: Matcher, template: Template, holes: list[Hole], found: Any) -> None:
        self._matcher, self._template, self._holes = matcher, template, holes
        self._index = {id(hole): index for index, hole in enumerate(holes)}
        self._keys, self._scopes, self._fields, self._pins = (
            found[name].tolist() for name in ("key", "scope", "field", "is_pin")
        )
        self._items = matcher._graph.edges.all["is_item"][found["edge"]].tolist()
        self._parents = matcher._scopes["parent"][: max(self._scopes) + 1].tolist()

    def teach(self) -> None:
        outputs: dict[int, list[Reading]] = {}
        order = []
        closing = {self._scopes[at]: at for at, item in enumerate(self._items) if item}
        for reading in self._template.readings:
            row = reading.row
            cells = (*row.time, *row.identity.values(), *row.values, row.label_key)
            own = [self._index[id(cell)] for cell in cells if id(cell) in self._index]
            scope = max((self._scopes[at] for at in own), default=0)
            at = self._index.get(id(row.values[reading.at]), -1)
            if not all(self._encloses(self._scopes[each], scope) for each in own):
                raise UnfitError
            if at < 0 or self._scopes[at] != scope:
                if not scope:
                    raise UnfitError
                at = closing[scope]
            elif reading.at < row.inherited:
                raise UnfitError
            order.append((scope, _rank(reading), at))
            outputs.setdefault(at, []).append(reading)
        if order != sorted(order):
            raise UnfitError
        taught = set()
        made = []
        for at, key in enumerate(self._keys):
            if self._items[at] and key not in taught:
                taught.add(key)
                made.append((key, [self._output(each, at) for each in outputs.get(at, ())]))
        for key, each in made:
            self._matcher.add_item(key, each)

    def _encloses(self, outer: int, scope: int) -> bool:
        while scope > outer:
            scope = self._parents[scope]
        return scope == outer

    def _field(self, cell: Cell) -> int:
        return int(self._fields[self._index[id(cell)]])

    def _source(self, cell: Cell) -> str | tuple[int, Escapes]:
        if not isinstance(cell, Hole) or self._pins[self._index[id(cell)]]:
            return name_text(plain(cell))
        return self._field(cell), cell.style.escapes

    def _output(self, reading: Reading, item: int) -> dict[str, Any]:
        row, at = reading.row, reading.at
        naming, cell = row.namings()[at], row.values[at]
        east = self._template.east if row.east is None else row.east
        sources = tuple((field, self._source(row.identity[field])) for _, field in naming.parts())
        day, time = [DECLINED, DECLINED, *map(self._field, row.time)][-2:]
        is_own = self._index.get(id(cell)) == item
        return {
            "naming": self._matcher.naming(_Recipe(naming, sources)),
            "is_constant": reading.constant is not None,
            "constant": reading.constant or 0.0,
            "value": DECLINED if is_own or reading.constant is not None else self._field(cell),
            "day": day,
            "time": time,
            "label_key": DECLINED if row.label_key is None else self._field(row.label_key),
            "east": east or 0,
            "has_east": east is not None,
            "label": reading.label,
            "rank": _rank(reading),
        }


def _rank(reading: Reading) -> int:
    """Readings of one rank come in the order of their cells."""
    return reading.at if reading.row.is_ordered else int(reading.at >= reading.row.inherited)
