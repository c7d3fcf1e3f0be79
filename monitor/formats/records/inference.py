"""From the records of any format and any kind of input to rows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from monitor.formats.cells import quality
from monitor.formats.cells.conventions import Field
from monitor.formats.cells.holes import Hole, Kind, decisive, pinned, plain
from monitor.formats.cells.times import offset_of
from monitor.formats.cells.values import Cell, is_number, is_plain_number, is_text, whole_number
from monitor.formats.limits import RecordError
from monitor.formats.records.judging.values import NUMBERS_IN_A_ROW
from monitor.formats.records.names import leading_field
from monitor.formats.records.plans import Plan, Planner
from monitor.formats.records.roles import (
    MESSAGE_KEY,
    is_none,
)
from monitor.formats.records.rows import Record, Row, name_text
from monitor.formats.records.vocabulary import is_value_name, suggests_time

COUNTED = "records"


class Inference:
    def __init__(self, planner: Planner) -> None:
        self._planner, self.conventions = planner, planner.conventions
        self._takes_key = not is_none(planner.settings.series)
        self.needs_keys = False
        """Whether a message's key has named a series, or would have."""

    def rows(self, records: Sequence[Record], marking: bool = False) -> list[Row]:
        """The rows of one line or message. With `marking`, its cells are holes that get kinds."""
        rows: list[Row] = []
        for record, inherited in self._parted(records) if len(records) > 1 else ((records[0], 0),):
            rows += self._rows(record, inherited, marking)
        if not rows and self._planner.settings.count_records:
            rows = self._rows(records[0], 0, marking, counting=True)
        if not rows:
            raise RecordError("value", "no field holds a number; name the value's with --value")
        return rows

    def _parted(self, records: Sequence[Record]) -> Iterator[tuple[Record, int]]:
        """Each record, with how many of its first fields are read as part of another.

        The values around an array are read once, unless its objects give them a series or a time.
        """
        for at, record in enumerate(records):
            if not record.outer:
                continue
            timed = any(suggests_time(path[-1]) for path in record.paths)
            own = None
            with suppress(RecordError):  # It need not have the fields that the settings name.
                if not timed and at + 1 < len(records):
                    self._planner.plan(records[at + 1], 0)
                own = self._planner.plan(record, 0)
            break
        else:
            yield from ((record, 0) for record in records)
            return
        parts = []
        for record in records:
            if not record.outer:
                plan = self._planner.plan(record, 0)
                fields = self.conventions.fields
                named = any(
                    index >= record.inherited
                    and not fields.get(plan.columns.keys[index], Field("series")).found
                    for index in plan.roles.series
                )
                timed = bool(plan.roles.time) and not (own and own.roles.time)
                parts.append(0 if named or timed or plan.roles.is_long else record.inherited)
        inner = iter(parts)
        for record in records:
            if not record.outer:
                yield record, next(inner)
            elif own and all(parts):
                yield record, record.inherited

    def _rows(
        self, record: Record, inherited: int, marking: bool, counting: bool = False
    ) -> list[Row]:
        plan, cells = self._planner.plan(record, inherited), record.cells
        strays: Sequence[str] = ()
        if marking:
            self._mark(plan, cells)
        elif (plan.watched or plan.flags) and not counting:
            strays = self._watch(plan, cells)
            plan = self._planner.plan(record, inherited)
        roles = plan.roles
        if not (roles.values or counting):
            return []
        identity = {
            label: cells[index]
            for label, index, usual in plan.identity
            if usual is None or name_text(pinned(cells[index])) != usual
        }
        if marking and self._planner.settings.states and roles.is_long and not plan.columns.states:
            _pin_words(identity, [cells[index] for index in roles.values])
        if self._planner.times.is_file:
            self._hold_to_earlier(record, plan)
        elif self._takes_key and not plan.is_named and self._uses_key():
            self.needs_keys = True
            if record.key:
                identity["key"] = record.key
        if self._planner.file is not None:
            identity["file"] = self._planner.file
        row = Row(
            [cells[index] for index in roles.time] or record.sent,
            identity,
            (COUNTED,) if counting else plan.channels,
            [None] if counting else [cells[index] for index in roles.values],
            counting or roles.alone,
            pinned(cells[plan.columns.label[0]]) if plan.columns.label else None,
            record.head or plan.head,
            plan.units,
            _bad_values(plan, cells) if plan.flags else (),
            strays,
        )
        if plan.columns.label_key:
            row.label_key = cells[plan.columns.label_key[0]]
        if not plan.columns.has_values:
            row.bad = (0,)
        if plan.offset is not None:
            row.east = offset_of(pinned(cells[plan.offset]))
        if marking:
            row.inherited = sum(index < record.inherited for index in roles.values)
            row.is_ordered = bool(plan.columns.values)
        return _by_own_times(row, plan, cells) if plan.own_times else [row]

    def _uses_key(self) -> bool:
        return MESSAGE_KEY not in self.conventions.fields

    def _hold_to_earlier(self, record: Record, plan: Plan) -> None:
        conventions = self.conventions
        if plan.identity and not conventions.has_series:
            conventions.settle(has_series=True)
        if record.is_table:
            return
        if conventions.has_times and not (plan.roles.time or record.sent):
            raise RecordError("time", "the record has no time, though earlier ones had")
        if conventions.has_series and not plan.identity and any(map(is_value_name, plan.channels)):
            raise RecordError("series", "the record names no series, though earlier ones did")

    def _mark(self, plan: Plan, cells: Sequence[Cell]) -> None:
        columns = plan.columns
        for index in columns.states:
            pinned(cells[index])
        # A line that would change a field's role must come back to `_watch`.
        for index, field in plan.watched:
            if isinstance(hole := cells[index], Hole) and hole.kind is None:
                hole.kind = Kind.MISSING if field.role == "blank" or field.numbers else Kind.NOTE
        usual = {i for i, leaf in enumerate(columns.leaves) if is_value_name(leaf)}
        nested = not plan.roles.is_long and any(len(columns.paths[i]) > 1 for i in usual)
        for index in range(len(cells)) if nested else usual | columns.given:
            decisive(cells[index])

    def _watch(self, plan: Plan, cells: Sequence[Cell]) -> list[str]:
        """Follow the fields whose role the first records could not settle."""
        strays, changed = [], False
        for index, field in plan.watched:
            cell, before = cells[index], (field.role, field.numbers)
            if is_text(cell):
                field.role, field.numbers = "text", 0
            elif field.role == "blank" or not isinstance(cell, str):
                field.role = "value" if is_number(cell) else field.role
            elif is_plain_number(cell):
                field.numbers += 1
                if field.numbers == NUMBERS_IN_A_ROW:
                    field.role = "value"
                else:
                    strays.append(plan.columns.names[index])
            changed |= before != (field.role, field.numbers)
        for index, field, _ in plan.flags:
            if field.good == 0 and whole_number(cells[index]) == quality.OPC_GOOD:
                field.good, changed = quality.OPC_GOOD, True
        if changed:
            self._planner.changed()
        return strays


def _pin_words(identity: dict[str, Cell], values: Sequence[Cell]) -> None:
    """A word is a value only under the name of a state, so names and words are learned in pairs."""
    head = leading_field(list(identity))
    for cell in [identity[head]] if head else identity.values():
        pinned(cell)
    for cell in values:
        if is_text(plain(cell)):
            pinned(cell)


def _bad_values(plan: Plan, cells: Sequence[Cell]) -> list[int]:
    return [
        at
        for index, field, covered in plan.flags
        if quality.is_bad(pinned(cells[index]), field.good)
        for at in covered
    ]


def _by_own_times(row: Row, plan: Plan, cells: Sequence[Cell]) -> list[Row]:
    return [
        Row(
            [cells[index] for index in time],
            row.identity,
            row.channels[at : at + 1],
            row.values[at : at + 1],
            row.alone,
            row.label,
            row.head,
            row.units[at : at + 1],
            [0] * (at in row.bad),
            east=row.east,
            label_key=row.label_key,
        )
        for at, time in enumerate(plan.own_times)
    ]
