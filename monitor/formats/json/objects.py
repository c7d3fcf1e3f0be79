"""JSON records: flat, nested, in arrays, and in the shapes that well-known producers send."""

import json
import re
from collections.abc import Callable
from itertools import compress
from typing import Any, NamedTuple

import msgspec

from monitor.config.reading import ReadSettings
from monitor.formats import limits
from monitor.formats.cells.values import Cell, is_numeric
from monitor.formats.fast.kernels import tables
from monitor.formats.fast.templates import Hole, Marked
from monitor.formats.limits import RecordError
from monitor.formats.records.roles import Roles, choose_roles, describe, is_value_name, listed
from monitor.formats.records.rows import Row, name_text

Path = tuple[str, ...]
Fields = dict[Path, Cell]

_TAG_HOLDERS = ("tags", "labels")
_MAX_PLANS = 256
_TOKEN = re.compile(r'"((?:[^"\\]++|\\.)*+)"(\s*:)?|[^\s"{}\[\]:,]++')
_decode = msgspec.json.Decoder().decode


def load_json(record: bytes) -> Any:
    try:
        try:
            return _decode(record)
        except msgspec.DecodeError:
            if b"NaN" not in record and b"Infinity" not in record:
                raise
        # Python's own encoder writes these two words bare, though JSON has no such numbers.
        content = json.loads(limits.decode(record), parse_constant=str)
        return _decode(msgspec.json.encode(content))
    except RecursionError:
        raise limits.too_deep() from None
    except (ValueError, msgspec.DecodeError) as error:
        limits.decode(record)  # If the encoding is at fault, that is the better message.
        raise RecordError("syntax", f"not valid JSON: {str(error)[:200]}") from None


class _Plan(NamedTuple):
    roles: Roles
    identity: list[tuple[str, int]]
    channels: tuple[str, ...]
    alone: bool
    numeric: set[str]
    """The channels that held a number in the first record with these fields."""


class ObjectReader:
    """Finds the rows in a decoded record. They depend on that record and the settings alone."""

    def __init__(self, settings: ReadSettings, tell: Callable[[str], None]) -> None:
        self.settings = settings
        self.tell = tell
        self._cells = 0
        self._plans: dict[tuple[Path, ...], _Plan | tuple[str, str]] = {}

    def rows(self, record: bytes) -> list[Row]:
        try:
            content = load_json(record)
        except RecordError:
            # A bare value such as ON or +1.5 is not JSON, and needs no quotes.
            if len(record) > 40 or not record.strip() or record[0] in b"{[":
                raise
            if not is_numeric(content := limits.decode(record)):
                raise
        return self._rows_of(content)

    def marked(self, record: bytes) -> Marked:
        line = limits.decode(record)
        holes: list[Hole] = []

        def numbered(token: re.Match[str]) -> str:
            if token[2]:
                return token[0]
            if token[1] is None:
                holes.append(Hole("0", token.span(), "", tables.JSON))
            else:
                holes.append(Hole(load_json(token[0].encode()), token.span(1), '"\\', tables.FREE))
            return str(len(holes) - 1)

        numbers = load_json(_TOKEN.sub(numbered, line).encode())
        return Marked(line, holes, self._rows_of(_filled(numbers, holes, 0)))

    def _rows_of(self, content: Any) -> list[Row]:
        rows: list[Row] = []
        self._cells = 0
        self._visit(content, {}, rows, 0)
        if not rows:
            raise RecordError("value", "the record holds no readings")
        return rows

    def _visit(self, content: Any, inherited: Fields, rows: list[Row], depth: int) -> None:
        if depth > limits.MAX_DEPTH:
            raise limits.too_deep()
        if isinstance(content, list):
            for item in content:
                if not isinstance(item, dict):
                    raise RecordError("syntax", "an array must hold objects, one for each reading")
                self._visit(item, inherited, rows, depth + 1)
        elif not isinstance(content, dict):
            rows.append(Row((), {}, ("value",), [content]))
        elif content.keys() == {"schema", "payload"}:
            self._visit(content["payload"], inherited, rows, depth + 1)
        else:
            self._visit_object(content, inherited, rows, depth)

    def _visit_object(
        self, content: dict[str, Any], inherited: Fields, rows: list[Row], depth: int
    ) -> None:
        fields = dict(inherited)
        arrays: list[list[Any]] = []
        _flatten(content, (), fields, arrays, depth)
        self._cells += len(fields) + 1
        if self._cells > limits.MAX_CELLS:
            raise limits.too_many_cells()
        if arrays and not any(is_value_name(path[-1]) for path in fields):
            for array in arrays:
                self._visit(array, fields, rows, depth + 1)
            return
        row = self.row(fields)
        if row.values or not depth:
            rows.append(checked(row))

    def row(self, fields: Fields) -> Row:
        paths, cells = tuple(fields), list(fields.values())
        if (plan := self._plans.get(paths)) is None:
            plan = self._remember_plan(paths, cells)
        if not isinstance(plan, _Plan):
            raise RecordError(*plan)
        roles = plan.roles
        channels, values, texts = plan.channels, [cells[index] for index in roles.values], []
        if not roles.certain and not all(kept := list(map(_is_value, channels, values))):
            texts = [cell for cell, keep in zip(values, kept, strict=True) if not keep]
            channels, values = tuple(compress(channels, kept)), list(compress(values, kept))
            for channel in sorted(plan.numeric.difference(channels)):
                self.tell(f"{limits.quoted(channel)} holds text in some records, which is skipped")
        return Row(
            [cells[index] for index in roles.time],
            {field: cells[index] for field, index in plan.identity},
            channels,
            values,
            plan.alone,
            None if roles.label is None else cells[roles.label],
            texts,
        )

    def _remember_plan(self, paths: tuple[Path, ...], cells: list[Cell]) -> _Plan | tuple[str, str]:
        if len(self._plans) >= _MAX_PLANS or len(paths) > 1000:
            self._plans.clear()
        names = [name_text(".".join(path)) for path in paths]
        plan: _Plan | tuple[str, str]
        try:
            plan = _plan(paths, names, self.settings)
        except RecordError as error:
            plan = error.args[0], error.args[1]
        else:
            roles = plan.roles
            if values := [i for i in roles.values if roles.certain or is_numeric(cells[i])]:
                self.tell(describe(roles, names, values))
            plan.numeric.update(
                compress(plan.channels, (is_numeric(cells[i]) for i in roles.values))
            )
        self._plans[paths] = plan
        return plan


def _filled(content: Any, holes: list[Hole], depth: int) -> Any:
    if depth > limits.MAX_DEPTH:
        raise limits.too_deep()
    if isinstance(content, dict):
        return {key: _filled(item, holes, depth + 1) for key, item in content.items()}
    if isinstance(content, list):
        return [_filled(item, holes, depth + 1) for item in content]
    return holes[content]


def checked(row: Row) -> Row:
    if not row.values:
        raise RecordError("value", "no field holds a number; name the value's field with --value")
    return row


def _is_value(channel: str, cell: Cell) -> bool:
    return is_numeric(cell) or is_value_name(channel)


def _flatten(
    content: dict[str, Any], prefix: Path, fields: Fields, arrays: list[list[Any]], depth: int
) -> None:
    if depth + len(prefix) >= limits.MAX_DEPTH:
        raise limits.too_deep()
    if len(fields) + len(content) > limits.MAX_FIELDS:
        raise limits.too_many_fields()
    for key, item in content.items():
        if len(key) > limits.MAX_NAME_LENGTH:
            raise limits.name_too_long()
        if type(item) is dict:
            if item and sum(map(len, prefix)) > limits.MAX_NAME_LENGTH:
                raise limits.name_too_long()
            _flatten(item, (*prefix, key), fields, arrays, depth)
        elif type(item) is not list:
            fields[(*prefix, key)] = item
        elif item and type(item[0]) is dict:
            arrays.append(item)


def _plan(paths: tuple[Path, ...], names: list[str], settings: ReadSettings) -> _Plan:
    if len(set(names)) < len(names):
        raise RecordError("fields", f"two fields have the same name among {listed(names)}")
    tags = [i for i, path in enumerate(paths) if len(path) == 2 and path[0] in _TAG_HOLDERS]
    measured = {i for i, path in enumerate(paths) if len(path) == 2 and path[0] == "fields"}
    # Within `tags` and `fields`, a name such as `time` or `host` says nothing about the role.
    placed = {*tags, *measured}
    leaves = ["" if index in placed else path[-1] for index, path in enumerate(paths)]
    roles = choose_roles(names, leaves, settings)
    taken = {*roles.time, *roles.series, *roles.values, roles.label}
    if not settings.series:
        named = ("name",) in paths
        tags = [i for i in tags if i not in taken and not (named and paths[i][1] == "__name__")]
        roles.series += tags
    if measured and not settings.value:
        roles.values, roles.certain = sorted(measured - taken), False

    fields = [name_text(paths[index][-1]).replace("__name__", "name") for index in roles.series]
    repeated = len(set(fields)) < len(fields)
    identity = [
        (names[index] if repeated and len(paths[index]) > 1 else field, index)
        for field, index in zip(fields, roles.series, strict=True)
    ]
    channels = tuple(names[index].removeprefix("fields.") for index in roles.values)
    usual = len(channels) == 1 and is_value_name(leaves[roles.values[0]])
    return _Plan(
        roles, identity, channels, usual or (bool(settings.value) and len(channels) == 1), set()
    )
