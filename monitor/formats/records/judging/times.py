"""Which fields are times."""

import re
from collections.abc import Sequence

import numpy as np

from monitor.formats.cells.conventions import Field, Role
from monitor.formats.cells.times import (
    compact_format,
    is_date,
    is_day_count,
    is_moment,
    is_recent_epoch,
    is_time_of_day,
)
from monitor.formats.cells.values import (
    is_missing,
    is_number,
)
from monitor.formats.records.judging.case import Case
from monitor.formats.records.judging.flags import owners_of
from monitor.formats.records.roles import (
    TIME_ROLES,
)
from monitor.formats.records.vocabulary import (
    CALENDAR,
    SERIES_NAMES,
    TIME_NAMES,
    is_id_name,
    keyword,
    suggests_time,
    words,
)

_YEAR = 365 * 86400


def time_role(case: Case, index: int) -> Role | None:
    columns = case.columns
    key, leaf = columns.keys[index], columns.leaves[index]
    cell, name = case.first.get(key), keyword(leaf)
    if name in SERIES_NAMES and not is_moment(cell):
        return None
    if is_missing(cell) and suggests_time(leaf):
        cell = next(iter(case.sample.filled(key)), None)
    if is_moment(cell):
        return "moment"
    is_version = "version" in name or "firmware" in name
    if is_date(cell) and not is_version:
        return "day"
    if is_time_of_day(cell):
        return "clock"
    leads = index == 0 and columns.is_table and len(columns.keys) > 1 and not is_id_name(leaf)
    if is_recent_epoch(cell) and (suggests_time(leaf) or leads):
        return "epoch"
    if leads and suggests_time(leaf) and (is_day_count(cell) or compact_format(cell)):
        return "count"
    names = {keyword(each) for each in columns.leaves} if name in CALENDAR else set()
    is_part = names.issuperset(CALENDAR[:3]) and is_number(cell)
    return "count" if name in TIME_NAMES or leaf == "t" or is_part else None


def check_times(case: Case) -> None:
    """Of several fields that could be the time, set aside those that do not behave as one."""
    columns, known = case.columns, case.known
    every = columns.having(known, *TIME_ROLES)
    for index in case.newly(*TIME_ROLES):
        key, leaf = columns.keys[index], columns.leaves[index]
        field, usual = known[key], keyword(leaf) in TIME_NAMES
        others = [each for each in every if each != index]
        rivals = [each for each in others if known[columns.keys[each]].role == "moment"]
        if leaf == "t" and field.role == "count":
            if others or not columns.finds_time or not _advances(case, key):
                known[key] = Field("value", True)
        elif field.role == "epoch" and not usual:
            if not _is_a_time(case, index, others):
                known[key] = Field("value", True)
        elif field.role == "epoch":
            if any(_outruns(case, columns.keys[each], key) for each in rivals):
                field.role = "count"
        elif field.role == "moment" and not usual and (rivals or case.on_topic):
            if not _advances(case, key):
                field.role = "unused"
        elif field.role != "count" and case.on_topic and not suggests_time(leaf):
            field.role = field.role if _advances(case, key) else "unused"
    _find_own_times(case)


def _is_a_time(case: Case, index: int, others: Sequence[int]) -> bool:
    """Rather than a quantity, such as `cpu_time` in nanoseconds."""
    key = case.columns.keys[index]
    if "stamp" in keyword(case.columns.leaves[index]):
        return True
    if not (others := [each for each in others if _first_second(case, each) > 1e9]):
        return case.columns.finds_time and (index == 0 or _advances(case, key))
    return abs(_first_second(case, index) - _first_second(case, others[0])) < _YEAR


def _first_second(case: Case, index: int) -> float:
    return case.sample.seconds([case.first], [case.columns.keys[index]])[0]


def _advances(case: Case, key: str) -> bool:
    """Whether its times go mostly one way, or there are too few to tell."""
    case.doubted.add(key)
    rows = [row for row in case.sample.rows() if key in row]
    steps = np.diff(case.sample.seconds(rows, [key]))
    up, down = np.sum(steps > 0), np.sum(steps < 0)
    if not np.isfinite(steps).any() or not up + down:
        return len(rows) < 20 or not np.isfinite(steps).any()
    return bool(min(up, down) <= 0.25 * (up + down))


def _outruns(case: Case, date: str, number: str) -> bool:
    """Whether the date is the true time, and the number a counter that only looks like one."""
    case.doubted.add(number)
    rows = case.sample.rows()
    apart = np.subtract(case.sample.seconds(rows, [date]), case.sample.seconds(rows, [number]))
    apart = apart[np.isfinite(apart)]
    if len(apart) < 3:
        return len(apart) > 0 and abs(apart[0]) > _YEAR and suggests_time(date)
    return bool(np.median(np.abs(apart)) > _YEAR / 12) and _advances(case, date)


def _find_own_times(case: Case) -> None:
    """Trend exports and OPC messages give each value a time of its own."""
    columns, known = case.columns, case.known
    times = columns.having(known, "moment", "epoch")
    owners = {}
    for index in times if len(times) > 1 else ():
        stem = re.sub(
            r" ?(?:source |server |date )?\S+$", "", " ".join(words(columns.names[index]))
        )
        repeated = columns.keys[index] != columns.names[index]
        following = tuple(columns.keys[index + 1 : index + 2])
        owned = following if repeated else owners_of(case, stem, index)
        owners[index] = tuple(
            key for key in owned if key in known and known[key].role in ("value", "blank")
        )
    if all(owners.values()) and len(set(owners.values())) > 1:
        for index in set(owners).intersection(case.new):
            known[columns.keys[index]].of = owners[index]
