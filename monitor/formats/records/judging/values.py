"""Which fields are values, and in which units."""

import math
import re
from collections import Counter, defaultdict
from itertools import groupby, pairwise

from monitor.formats.cells.conventions import Field, Role
from monitor.formats.cells.times import is_recent_epoch
from monitor.formats.cells.values import (
    UNAVAILABLE,
    is_missing,
    is_number,
    is_plain_number,
    is_text,
    split_unit,
    whole_number,
)
from monitor.formats.records import vocabulary
from monitor.formats.records.judging.case import Case
from monitor.formats.records.judging.flags import as_flag
from monitor.formats.records.judging.keys import (
    codes,
)
from monitor.formats.records.judging.sample import AMPLE
from monitor.formats.records.judging.times import time_role
from monitor.formats.records.roles import (
    choose_series,
)
from monitor.formats.records.vocabulary import (
    NEVER_VALUES,
    ROW_NUMBERS,
    SERIES_NAMES,
    is_id_name,
    is_value_name,
    keyword,
    suggests_state,
)

NUMBERS_IN_A_ROW = 3
"""A field that began with text is a series after all once it holds this many numbers running."""
_MAY_BE_MEASURED = re.compile(r"n|num|number|s|sample|line|level\d+|message|frame")
_MAY_BE_COUNTED = ("record", "rec", "scan", "row", "entry", "msg", "packet")
"""Each heads a row's number, or how many of these there were."""


def first_guess(case: Case, index: int) -> Field:
    columns = case.columns
    key, leaf = columns.keys[index], columns.leaves[index]
    first = case.first.get(key)
    word = isinstance(first, str) and first.strip().lower() in UNAVAILABLE
    numeric = not is_text(first) and not word
    if flag := as_flag(case, index):
        flag.numeric = numeric
        return flag
    if index in columns.measured:
        return Field(_content(case, key, leaf), numeric)
    if is_value_name(leaf):
        return Field("value", True)
    if role := time_role(case, index):
        return Field(role)
    fraction = is_number(first) and bool(re.search(r"\d[.,]\d*[1-9]", str(first)))
    name = keyword(leaf)
    if name in SERIES_NAMES and columns.finds_series:
        # `signal` is as often a strength as a name. `find_keys` has the last word.
        measures = fraction or (name == "signal" and is_number(first))
        return (
            Field("value", True) if measures and name in vocabulary.QUANTITIES else Field("series")
        )
    if name in NEVER_VALUES or _is_part_of_time(case, key, leaf):
        return Field("unused")
    if (name in ROW_NUMBERS or is_id_name(leaf)) and not (fraction or leaf == "NO"):
        numbered = name not in ("no", "id") or not is_number(first)
        if numbered or all(whole_number(cell) is not None for cell in case.sample.filled(key)):
            return Field("unused")
    if vocabulary.suggests_counter(leaf) and _counts_rows(case, key, leaf):
        return Field("unused")
    return Field(_content(case, key, leaf), numeric)


def _content(case: Case, key: str, leaf: str) -> Role:
    first = case.first.get(key)
    if is_number(first):
        return "value"
    cells = case.sample.filled(key)
    if any(not isinstance(cell, str) for cell in cells):
        return "value"
    digits = [bool(is_plain_number(str(cell))) for cell in cells]
    run = max((len(list(same)) for flag, same in groupby(digits) if flag), default=0)
    if run >= NUMBERS_IN_A_ROW and (3 * sum(digits) >= len(cells) or run >= 20):
        return "value"
    texts = sum(map(is_text, cells))
    if is_text(first) or 2 * texts > len(cells):
        return "unused" if run and len(cells) >= AMPLE else "text"
    if any(map(is_number, cells)) and not suggests_state(leaf):
        return "value"
    return "text" if suggests_state(leaf) and not is_missing(first) else "blank"


def _counts_rows(case: Case, key: str, leaf: str) -> bool:
    if whole_number(case.first.get(key)) is None:
        return False
    if sum(map(is_number, case.first.values())) == 1:
        return False
    if keyword(leaf) in _MAY_BE_COUNTED:
        return _counts_up(case, key)
    if leaf != "NO" and not _MAY_BE_MEASURED.fullmatch(keyword(leaf)):
        return True
    numbers = [whole_number(cell) for cell in case.sample.filled(key)]
    steps = Counter(b - a for a, b in pairwise(numbers) if a is not None and b is not None)
    return len(numbers) > 2 and max(steps[1], steps[-1]) >= 0.9 * (len(numbers) - 1)


def _counts_up(case: Case, key: str) -> bool:
    """In the input or for each device. It may skip, repeat, start again or be saved in reverse."""
    rows = [row for row in case.sample.rows() if whole_number(row.get(key)) is not None]
    if len(rows) < 3:
        return True
    columns = case.columns
    things = [
        other
        for other, leaf in zip(columns.keys, columns.leaves, strict=True)
        if vocabulary.suggests_thing(leaf) or is_id_name(leaf)
    ]
    for groups in (codes(rows), codes(rows, *things)):
        numbers = defaultdict(list)
        for group, row in zip(groups.tolist(), rows, strict=True):
            numbers[group].append(whole_number(row[key]) or 0)
        rises = [b > a for own in numbers.values() for a, b in pairwise(own) if a != b]
        if rises and max(rises.count(True), rises.count(False)) >= 0.85 * len(rises):
            return True
    return False


def _is_part_of_time(case: Case, key: str, leaf: str) -> bool:
    """SenML's base time, and the nanoseconds beside Zabbix's `clock`."""
    if leaf == "bt":
        is_senml = not {"bn", "n", "v"}.isdisjoint(case.columns.leaves)
        return is_senml and is_recent_epoch(case.first.get(key))
    if leaf != "ns" or "clock" not in case.columns.leaves:
        return False
    if not any(map(is_value_name, case.columns.leaves)):
        return False
    numbers = map(whole_number, case.sample.filled(key))
    return all(number is not None and 0 <= number < 10**9 for number in numbers)


def find_units(case: Case) -> None:
    """A unit is dropped if each series keeps to one. Any other is then rejected."""
    columns, known = case.columns, case.known
    given = [index for index in columns.values if columns.keys[index] not in known]
    for index in given:
        known[columns.keys[index]] = Field("value")
    for index in (*given, *case.newly("value", "blank")):
        key = columns.keys[index]
        if is_number(case.first.get(key)):
            continue
        case.doubted.add(key)
        rows = [row for row in case.sample.rows() if key in row]
        series = codes(rows, *(columns.keys[i] for i in choose_series(columns, known)))
        units: dict[int, Counter[str]] = defaultdict(Counter)
        for group, row in zip(series.tolist(), rows, strict=True):
            number, unit = split_unit(row[key])
            if is_number(number):
                units[group][unit] += 1
        total = sum(units.values(), Counter[str]())
        kept = sorted(total, key=lambda unit: (-total[unit], unit != "{}"))
        if any(len(own) > 1 for own in units.values()):
            kept = kept[:1]
        if kept and kept != ["{}"]:
            known[key].role, known[key].units = "value", tuple(kept)


def require_value(case: Case) -> None:
    """With no evident value, as in `time,sensor`, a table's is the column that comes nearest."""
    columns = case.columns
    if not columns.is_table or columns.values or columns.having(case.known, "value", "blank"):
        return

    def share(index: int) -> float:
        cells = case.sample.filled(columns.keys[index])
        return sum(map(is_number, cells)) / len(cells) if cells else -math.inf

    texts = case.newly("text")
    others = [i for i in case.newly("series", "flag") if is_number(case.first[columns.keys[i]])]
    others += [i for i in case.newly("unused") if _may_be_value(case, i)]
    best = max([*texts, *others], key=share, default=None)
    if best is not None and (share(best) > 0 or (len(texts) == 1 and columns.needs_value)):
        case.known[columns.keys[best]] = Field("value", True)
        case.doubted.add(columns.keys[best])


def _may_be_value(case: Case, index: int) -> bool:
    leaf = case.columns.leaves[index]
    return keyword(leaf) not in NEVER_VALUES | ROW_NUMBERS and not is_id_name(leaf)
