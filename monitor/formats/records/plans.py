"""What has been judged of an input's fields, as a plan for each set of them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple, Protocol

from monitor.config.reading import ReadSettings
from monitor.config.windows import WINDOW_HINT
from monitor.formats.cells.conventions import AmbiguityError, Field
from monitor.formats.cells.times import (
    Times,
    compact_format,
    is_recent_epoch,
    offset_in,
    refuse_day_counts,
)
from monitor.formats.cells.values import Cell
from monitor.formats.limits import RecordError, quoted
from monitor.formats.records.judging import judge
from monitor.formats.records.judging.case import Case
from monitor.formats.records.judging.sample import Cells, Sample
from monitor.formats.records.roles import (
    MESSAGE_KEY,
    TIME_ROLES,
    Columns,
    Roles,
    choose_roles,
    describe,
    event_id,
    label_names,
    listed,
)
from monitor.formats.records.rows import Path, Record
from monitor.formats.records.vocabulary import OFFSET_NAMES, keyword

MAX_KNOWN_FIELDS = 50_000
_MAX_PLANS = 256
_TIMES_OF_READING = ("t", "ts", "time", "timestamp", "datetime", "sourcetimestamp", "measuredat")


class Surroundings(Protocol):
    """The records near the one that is being read."""

    def before(self) -> Iterable[Record]:
        """Those by which the provisional fields were judged."""

    def ahead(self) -> Iterable[Record]:
        """From this one on, as far as they are at hand."""

    def elsewhere(self) -> Iterable[Record]:
        """Some from all over the input, if that can be read out of order."""


class Plan(NamedTuple):
    """How to make a row of each record with the same fields."""

    columns: Columns
    roles: Roles
    identity: list[tuple[str, int, str | None]]
    head: str | None
    channels: tuple[str, ...]
    units: list[tuple[str, ...]]
    flags: list[tuple[int, Field, Sequence[int]]]
    watched: list[tuple[int, Field]]
    own_times: list[list[int]]
    """For each value, if they differ."""
    is_named: bool
    """By fields of a usual name, so that a message's key is not needed."""
    offset: int | None
    """The field that gives each time's offset from UTC."""


class Planner:
    def __init__(
        self,
        settings: ReadSettings,
        times: Times,
        around: Surroundings,
        tell: Callable[[str], None],
        file: str | None = None,
    ) -> None:
        """`file` is the name that `--series-from-file` gives."""
        self.settings, self.times, self.conventions = settings, times, times.conventions
        self._around, self._tell, self.file = around, tell, file
        self._columns: dict[tuple[Path, ...], Columns | tuple[str, str]] = {}
        self._plans: dict[tuple[tuple[Path, ...], int], Plan] = {}
        self._last: tuple[tuple[Path, ...], Plan] | None = None
        self._reconsidered: set[str] = set()
        chosen = repr((settings.time, settings.series, settings.value, settings.label, bool(file)))
        chosen += settings.label_key or ""
        if self.conventions.chosen not in (None, chosen):
            self._forget(list(self.conventions.fields))
        self.conventions.chosen = chosen

    @property
    def is_provisional(self) -> bool:
        return any(field.provisional for field in self.conventions.fields.values())

    def reconsider(self) -> None:
        """Judge the provisional fields again when they are next met."""
        fields = self.conventions.fields
        self._reconsidered = {key for key, field in fields.items() if field.provisional}
        self._forget(self._reconsidered)

    def conclude(self) -> None:
        for field in self.conventions.fields.values():
            field.provisional = False

    def next_table(self, has_other_names: bool) -> None:
        """A further table is judged afresh, but goes on with the series that it shares."""
        fields = self.conventions.fields
        self.conclude()
        self._forget(
            [key for key, field in fields.items() if field.role not in ("series", "value")]
        )
        self.conventions.time_format = self.settings.time_format
        self.conventions.is_further |= has_other_names

    def _forget(self, keys: Iterable[str]) -> None:
        for key in keys:
            if self.conventions.fields.pop(key).role in TIME_ROLES:
                self.conventions.has_times = False
        self.conventions.has_series = False
        self.changed()

    def changed(self) -> None:
        self._plans, self._last = {}, None
        self.conventions.settle()

    def plan(self, record: Record, inherited: int) -> Plan:
        # A wide table's names are slow to hash.
        if self._last and self._last[0] is record.paths and not inherited:
            return self._last[1]
        if (plan := self._plans.get((record.paths, inherited))) is None:
            plan = self._new_plan(record, inherited)
            if len(self._plans) >= _MAX_PLANS or len(record.paths) > 1000:
                self._plans.clear()
            self._plans[record.paths, inherited] = plan
        if not inherited:
            self._last = record.paths, plan
        return plan

    def _columns_of(self, record: Record) -> Columns:
        if (columns := self._columns.get(record.paths)) is None:
            if len(self._columns) >= _MAX_PLANS or len(record.paths) > 1000:
                self._columns.clear()
            try:
                columns = Columns(record.paths, self.settings, record.is_table)
            except RecordError as error:
                columns = error.args[0], error.args[1]
            self._columns[record.paths] = columns
        if not isinstance(columns, Columns):
            raise RecordError(*columns)
        return columns

    def _new_plan(self, record: Record, inherited: int) -> Plan:
        columns, known = self._columns_of(record), self.conventions.fields
        exempt = (columns.given | columns.tags).difference(columns.values)
        if any(key not in known for i, key in enumerate(columns.keys) if i not in exempt):
            self._judge(record, columns)
        roles = choose_roles(columns, known)
        values = [index for index in roles.values if index >= inherited]
        alone = roles.alone and (roles.is_long or not self.conventions.is_further)
        time = self._own_time(record, columns, roles.time)
        roles = roles._replace(time=time, values=values, alone=alone)
        if record.is_table:
            _require_distinct(columns, roles)
        if roles.time and not self.conventions.has_times:
            self._settle_times(columns, roles.time, record.cells[roles.time[0]])
        keys = [columns.keys[index] for index in values]
        fields = [known.get(key, Field("series")) for key in columns.keys]
        flags = columns.having(known, "flag")
        owned = {key: [i] for i in columns.having(known, *TIME_ROLES) for key in fields[i].of}
        units = [fields[index].units for index in values]
        texts = columns.having(known, "text") if roles.time else []
        offsets = [i for i in texts if keyword(columns.leaves[i]) in OFFSET_NAMES][:1]
        if values:
            self._describe(columns, roles._replace(time=roles.time + offsets), flags)
        labels, head = label_names(columns, roles.series)
        head = "file" if head is not None and self.file is not None else head
        return Plan(
            columns,
            roles,
            [
                (label, index, fields[index].usual)
                for label, index in zip(labels, roles.series, strict=True)
            ],
            head,
            tuple(_channel(columns, index) for index in values),
            units if any(units) else [],
            [
                (i, fields[i], [at for at, key in enumerate(keys) if key in (fields[i].of or keys)])
                for i in flags
            ],
            [(index, fields[index]) for index in roles.watched],
            [owned.get(key, roles.time) for key in keys] if owned and columns.finds_time else [],
            any(not fields[index].found for index in roles.series),
            offsets[0] if offsets else None,
        )

    def _own_time(self, record: Record, columns: Columns, time: list[int]) -> list[int]:
        """An object in an array was read at its own time, and only sent at that around it."""
        if not (columns.finds_time and time and max(time) < record.inherited):
            return time
        own = [
            index
            for index in columns.having(self.conventions.fields, "moment", "epoch")
            if index >= record.inherited and keyword(columns.leaves[index]) in _TIMES_OF_READING
        ]
        return sorted(own, key=columns.names.__getitem__)[:1] or time

    def _judge(self, record: Record, columns: Columns) -> None:
        known = self.conventions.fields
        if len(known) > MAX_KNOWN_FIELDS:
            self._forget([key for key, field in known.items() if field.role in ("value", "text")])
        new = {key for key in columns.keys if key not in known}

        def like(records: Iterable[Record]) -> Iterator[Cells]:
            for other in records:
                with suppress(RecordError):
                    cells = self._cells(other)
                    if other.outer == record.outer and not new.isdisjoint(cells):
                        yield cells

        own = self._cells(record)
        rows = like(chain(self._around.before(), self._around.ahead()))
        sample = Sample(rows, own, lambda: like(self._around.elsewhere()), self.times)
        first = own | sample.rows(1)[0] if new & self._reconsidered else own
        on_topic = not self.times.is_file
        has_own_name = self.file is not None
        judge(Case(columns, first, sample, known, on_topic, has_own_name))

    def _cells(self, record: Record) -> Cells:
        cells = dict(zip(self._columns_of(record).keys, record.cells, strict=True))
        return cells | {MESSAGE_KEY: record.key} if record.key else cells

    def _settle_times(self, columns: Columns, time: Sequence[int], cell: Cell) -> None:
        """Tell `20260131`, a spreadsheet's `46053.5` and `Time (ms)` from seconds."""
        conventions, name = self.conventions, columns.names[time[0]]
        if len(time) == 1 and conventions.time_format is None:
            unit = re.search(r"[(\[_](ms|us|ns)[)\]]?$", name)
            if unit and (columns.is_table or not is_recent_epoch(cell)):
                conventions.time_format = unit[1]
            elif pattern := compact_format(cell):
                conventions.time_format = pattern
            elif name != "t" and columns.is_table:
                refuse_day_counts([str(cell).strip()])
        offsets = (offset_in(columns.names[index]) for index in reversed(time))
        east = next((each for each in offsets if each is not None), conventions.east)
        conventions.settle(has_times=True, east=east)

    def _describe(self, columns: Columns, roles: Roles, flags: Sequence[int]) -> None:
        known = self.conventions.fields
        series = [
            i for i in roles.series if known.get(columns.keys[i], Field("series")).usual is None
        ]
        parts = {
            "time": roles.time,
            "series": series,
            "value" if len(roles.values) == 1 else "values": roles.values * columns.has_values,
            "quality": flags,
            "label": columns.label,
            "label key": columns.label_key,
        }
        hint = "; if a text column names the series, give it as --series"
        doubt = not series and set(columns.having(known, "text")).difference(roles.time)
        self._tell(describe(parts, columns.names) + hint * bool(doubt))
        is_intended = self.settings.count_records or columns.label_key
        if roles.time and not is_intended and (name := event_id(columns)):
            self._tell(f"each record has a {quoted(name)}, as single events do. {WINDOW_HINT}")

    def require_values(self, record: Record) -> None:
        """A table whose first row shows no value is refused as a whole."""
        plan = self.plan(record, 0)
        if not (plan.roles.values or self.settings.count_records):
            names = listed(plan.columns.names)
            raise AmbiguityError("value", f"no numbers under {names}; name the --value column")


def _channel(columns: Columns, index: int) -> str:
    name = columns.names[index]
    return name if columns.is_table else name.removeprefix("fields.")


def _require_distinct(columns: Columns, roles: Roles) -> None:
    seen: set[str] = set()
    for name in (columns.names[index] for index in (*roles.series, *roles.values)):
        if name in seen:
            raise RecordError("fields", f"two columns are named {quoted(name)}; rename one")
        seen.add(name)
