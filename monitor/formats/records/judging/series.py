"""Which fields name the series."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from monitor.formats.cells.conventions import Field
from monitor.formats.cells.values import (
    is_number,
    is_text,
    whole_number,
)
from monitor.formats.records import vocabulary
from monitor.formats.records.judging.case import Case
from monitor.formats.records.judging.keys import (
    Candidate,
    KeySearch,
    codes,
    looks_like_a_name,
    recurs,
)
from monitor.formats.records.judging.sample import AMPLE, MOST_ROWS, USUAL_ROWS, Cells
from monitor.formats.records.roles import (
    MESSAGE_KEY,
    choose_series,
    choose_time,
    incidental_fields,
)
from monitor.formats.records.rows import name_text
from monitor.formats.records.vocabulary import (
    SERIES_NAMES,
    TIME_NAMES,
    is_bare_id,
    is_value_name,
    keyword,
    suggests_state,
    suggests_thing,
)

_LEADING_COLUMNS = 4
"""Only among these is a column of whole numbers, under an unknown name, tried as a series' id."""


def find_keys(case: Case) -> None:
    columns, known, sample = case.columns, case.known, case.sample
    _drop_quantities(case)
    for index in (*columns.label_key, *incidental_fields(columns)):
        own = name_text(case.first.get(columns.keys[index]))
        if own and own == name_text(case.first.get(MESSAGE_KEY)):
            known[MESSAGE_KEY] = Field("unused")
    series = choose_series(columns, known)
    if not (candidates := _candidates(case, series)):
        return
    case.doubted.update(each.key for each in candidates)
    base = [columns.keys[index] for index in series]
    if base:
        base += [key for key, field in known.items() if field.role == "series"]
    by_key = not base and MESSAGE_KEY in case.first and MESSAGE_KEY not in known
    keyed = by_key and (len(sample.rows()) < 20 or recurs(codes(sample.rows(), MESSAGE_KEY)))
    base += [MESSAGE_KEY] * keyed
    search = _search(case, base, sample.rows())
    found = search.find(candidates)
    unique = [each for each in candidates if search.never_recurs(each.key)]
    if not found and any(not each.is_number for each in unique):
        # Among very many sensors, none comes round again in a small sample.
        case.enough = USUAL_ROWS
        if search.has_repeats:
            found = (search := _search(case, base, sample.rows(MOST_ROWS))).find(candidates)
    constant = [each for each in candidates if search.is_constant(each.key)]
    # A file that is sorted by sensor shows only the first at its start.
    if constant and not case.has_own_name and len(search.rows) > 1 and sample.elsewhere:
        wider = _search(case, base, [*sample.rows(), *sample.elsewhere])
        found += [each for each in wider.find([*found, *constant]) if each in constant]
    nameless = not (base or found or case.has_own_name)
    if nameless:
        found = _presumed(case, candidates, search)
    for each in found:
        known[each.key] = Field("series", found=True)
    if by_key and found and not (keyed and _adds_to(case, found, MESSAGE_KEY)):
        known[MESSAGE_KEY] = Field("unused")
        case.doubted.add(MESSAGE_KEY)
    for each in constant:
        if each.is_number and keyword(each.leaf) == "channel":
            known[each.key] = Field("series")  # such as 1.2, for a card and its input
        elif nameless and not found and not each.is_number and each.is_thing:
            known[each.key] = Field("series", found=True, usual=name_text(case.first[each.key]))


def _candidates(case: Case, series: Sequence[int]) -> list[Candidate]:
    columns, candidates = case.columns, []
    for index in case.newly("series", "value", "blank", "text", "unused"):
        key, leaf = columns.keys[index], columns.leaves[index]
        role, first = case.known[key].role, case.first.get(key)
        if index in columns.measured or is_value_name(leaf):
            continue
        if keyword(leaf) in vocabulary.OFFSET_NAMES:
            continue
        if role == "series":
            fits = index not in series
        elif role == "value":
            unnamed = index < _LEADING_COLUMNS and not series and not case.has_own_name
            whole = whole_number(first) is not None and (unnamed or suggests_thing(leaf))
            fits = (whole or keyword(leaf) in SERIES_NAMES) and _has_other_value(case, index)
        else:
            fits = keyword(leaf) not in (*TIME_NAMES, *vocabulary.LABEL_NAMES, "changepoint")
            fits = fits and 2 * len(case.sample.filled(key)) > len(case.sample.rows())
        if fits:
            candidates.append(_candidate(case, key, leaf, role == "value"))
    return candidates


def _candidate(case: Case, key: str, leaf: str, is_number: bool) -> Candidate:
    """A thing's name also heads its state: `valve` may hold `open` and `closed`, or 0 and 1."""
    is_thing, is_state = suggests_thing(leaf) or is_bare_id(leaf), suggests_state(leaf)
    cells = case.sample.filled(key) if is_thing else []
    if cells and all(vocabulary.is_state_text(name_text(cell)) for cell in cells):
        is_thing, is_state = False, True
    is_switch = not vocabulary.is_numbered(leaf) and 0 in map(whole_number, cells)
    may_be_reading = is_number and (is_switch or vocabulary.suggests_gauge(leaf))
    return Candidate(key, leaf, is_number, is_thing, is_state, may_be_reading)


def _has_other_value(case: Case, index: int) -> bool:
    values = case.columns.values or case.columns.having(case.known, "value", "blank")
    return any(other != index for other in values[:2])


def _search(case: Case, base: Sequence[str], rows: Sequence[Cells]) -> KeySearch:
    columns, known = case.columns, case.known
    own_first = dict.fromkeys(case.newly("value", "blank") + columns.having(known, "value"))
    chosen = columns.values or own_first
    values = [columns.keys[index] for index in chosen]
    # Records that carry different values may well share a time.
    channel = max(values[:8], key=lambda key: sum(key in row for row in rows), default=None)
    rows = [row for row in rows if channel is None or channel in row]
    time = [columns.keys[index] for index in choose_time(columns, known)]
    times = np.array(case.sample.seconds(rows, time), np.float64)
    if not (timed := np.isfinite(times)).any():
        return KeySearch(rows, np.arange(len(rows), dtype=np.float64), base, values)
    return KeySearch([rows[at] for at in np.flatnonzero(timed)], times[timed], base, values)


def _adds_to(case: Case, found: Sequence[Candidate], key: str) -> bool:
    rows, keys = case.sample.rows(), [each.key for each in found]
    return bool(codes(rows, *keys, key).max() > codes(rows, *keys).max())


def _presumed(case: Case, candidates: Sequence[Candidate], search: KeySearch) -> list[Candidate]:
    """The likeliest key, while no text has come round again to show whether it is one."""
    at_once = len(set(search.times)) == 1 and bool(choose_time(case.columns, case.known))
    for each in sorted(candidates, key=lambda each: not suggests_thing(each.leaf)):
        is_a_state = each.is_state and not each.is_thing
        if each.is_number or is_a_state or not search.never_recurs(each.key):
            continue
        several = not search.is_constant(each.key)
        if suggests_thing(each.leaf) and (several or is_text(case.first[each.key])):
            return [each]
        named = looks_like_a_name(case.first[each.key]) or (several and is_bare_id(each.leaf))
        if at_once and named and not each.is_state and len(search.rows) < AMPLE:
            return [each]
    return []


def _drop_quantities(case: Case) -> None:
    """Whole numbers under a name such as `sensor` are readings if some of them are rare."""
    columns = case.columns
    for index in case.newly("series"):
        key = columns.keys[index]
        if keyword(columns.leaves[index]) not in vocabulary.QUANTITIES or not is_number(
            case.first[key]
        ):
            continue
        if any(map(is_value_name, columns.leaves)) or columns.values:
            continue
        case.doubted.add(key)
        cells = case.sample.filled(key)
        counts = Counter(cells).values()
        rare = len(counts) >= 5 and min(counts) <= 2 < max(counts) - 1
        fractions = any(whole_number(cell) is None for cell in cells)
        if all(map(is_number, cells)) and (rare or fractions):
            case.known[key] = Field("value", True)
