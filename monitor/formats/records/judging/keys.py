"""Finding the fields that tell several sensors' rows apart, whatever they are called.

A sensor gives one reading at a time, and its times go on. So a field names the series if the rows
repeat or go back in time without it and not with it, or if its texts take turns as sensors do.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.core.batch import Floats, Integers
from monitor.formats.cells.values import Cell, split_unit, whole_number
from monitor.formats.records.judging.sample import Cells
from monitor.formats.records.rows import name_text
from monitor.formats.records.vocabulary import is_numbered, is_state_text

MOST_CANDIDATES = 24
LEFT_LATE = 0.2
"""The share of late rows that a key may leave late, since real files repeat a few."""
LONG_SERIES = 20
"""Series with fewer rows could be free of repeats by chance."""
TURNS = 0.3
"""The share of rows at which a key changes if sensors take turns. A state changes far less."""
SEPARATED = 0.3
"""How much of the step from one value to the next is left once distinct sensors are parted."""
APART = 0.15
"""The same for a sensor that seldom reports, of the step between it and the others."""
_NO_REMARK = ("", "-", "none", "good", "nominal", "regular", "baseline", "benign", "healthy")
"""Beside one of these, a rare text marks unusual readings of the same sensor."""


class Candidate(NamedTuple):
    key: str
    leaf: str
    is_number: bool
    """It would otherwise be a value, so it needs the strongest evidence."""
    is_thing: bool
    is_state: bool
    may_be_reading: bool
    """Numbers that could as well be a thing's load or state, as under `cpu`, or with 0 for off."""


def codes(rows: Sequence[Cells], *keys: str) -> Integers:
    """A number for each row, which rows with the same texts in these fields share."""
    seen: dict[tuple[str, ...], int] = {}
    texts = (tuple(name_text(row.get(key)) for key in keys) for row in rows)
    return np.array([seen.setdefault(each, len(seen)) for each in texts], np.int64)


def recurs(groups: Integers) -> bool:
    return 2 * len(np.unique(groups)) <= len(groups)


def _joined(one: Integers, other: Integers) -> Integers:
    return np.unique(one * (other.max(initial=0) + 1) + other, return_inverse=True)[1]


def _steps(groups: Integers, column: Floats) -> tuple[Floats, Integers]:
    """The change from each row to the next of its group, and that group."""
    order = np.argsort(groups, kind="stable")
    same = np.diff(groups[order]) == 0
    return np.diff(column[order])[same], groups[order][1:][same]


def _late(groups: Integers, times: Floats) -> int:
    """How many rows are no later than one before them in their group."""
    order = np.argsort(groups, kind="stable")
    ranks = (groups * len(times) + np.unique(times, return_inverse=True)[1])[order]
    return int(np.count_nonzero(ranks[1:] <= np.maximum.accumulate(ranks)[:-1]))


def _number(cell: Cell) -> float:
    try:
        return float(str(split_unit(cell)[0]).replace(",", "."))
    except ValueError:
        return math.nan


class KeySearch:
    """`base` groups the rows by the fields that are already known to name their series."""

    def __init__(
        self, rows: Sequence[Cells], times: Floats, base: Sequence[str], values: Sequence[str]
    ) -> None:
        self.rows, self.base, self._values = rows, codes(rows, *base), values
        steps = _steps(self.base, times)[0]
        self.times = -times if np.sum(steps < 0) > 2 * np.sum(steps > 0) else times
        self._codes: dict[str, Integers] = {}

    @property
    def has_repeats(self) -> bool:
        return _late(self.base, self.times) > len(self.rows) / 2

    def codes(self, key: str) -> Integers:
        if key not in self._codes:
            self._codes[key] = codes(self.rows, key)
        return self._codes[key]

    def is_constant(self, key: str) -> bool:
        return not self.codes(key).any()

    def never_recurs(self, key: str) -> bool:
        return not recurs(self.codes(key))

    def find(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        varied = [each for each in candidates[:MOST_CANDIDATES] if not self.is_constant(each.key)]
        varied.sort(key=lambda each: (each.is_number, each.is_state))
        in_order = np.arange(len(self.rows)), np.argsort(self.times, kind="stable")
        found = self._end_repeats(varied, in_order[0]) or self._end_repeats(varied, in_order[1])
        groups = self.base
        for each in found:
            groups = _joined(groups, self.codes(each.key))
        if address := self._address([each for each in varied if each not in found], groups):
            found = [*found, *address]
            groups = _joined(groups, codes(self.rows, *(each.key for each in address)))
        for each in varied:
            parted = _joined(groups, self.codes(each.key))
            if each not in found and self._take_turns(each, groups, parted):
                found, groups = [*found, each], parted
        return found

    def _address(self, candidates: Sequence[Candidate], groups: Integers) -> list[Candidate]:
        """Numbers that tell polled sensors apart only together, as a slave and its register do."""
        parts = [c for c in candidates if c.is_number and c.is_thing and not c.may_be_reading]
        if len(parts) < 2:
            return []
        parted = _joined(groups, codes(self.rows, *(each.key for each in parts)))
        finer = all(_joined(groups, self.codes(each.key)).max() < parted.max() for each in parts)
        polled = finer and self._keeps_pace(parted, least=0.9)
        return parts if polled and self._take_turns(parts[0], groups, parted) else []

    def _end_repeats(self, candidates: Sequence[Candidate], order: Integers) -> list[Candidate]:
        """Add the coarsest of the fields that leave fewest rows late, until few are."""
        times, groups, found = self.times[order], self.base, list[Candidate]()
        late = at_first = _late(groups[order], times)
        while late and (not found or late > at_first * LEFT_LATE / 10):
            tried = [(each, _joined(groups, self.codes(each.key))) for each in candidates]
            scored = [
                (_late(parted[order], times), each, parted)
                for each, parted in tried
                if recurs(parted) and self._is_credible(each, groups, parted)
            ]
            fewest = min((left for left, *_ in scored), default=late)
            if fewest > 0.99 * late - 1:
                break
            near = [each for each in scored if each[0] <= fewest + 0.05 * (late - fewest)]
            late, best, groups = min(near, key=lambda each: (each[1].is_number, each[2].max()))
            found.append(best)
        explained = late <= at_first * LEFT_LATE and at_first >= 2
        return found if explained else []

    def _is_credible(self, candidate: Candidate, groups: Integers, parted: Integers) -> bool:
        if candidate.is_thing:
            return not candidate.may_be_reading or self._come_round(parted)
        if candidate.is_number:
            return not candidate.is_state and self._separates(candidate, groups, parted)
        if self._keeps_pace(parted) and _late(groups, self.times) >= len(parted) / 4:
            return True
        long = LONG_SERIES * (parted.max() + 1) <= len(parted)
        return not candidate.is_state and (long or self._separates(candidate, groups, parted))

    def _take_turns(self, candidate: Candidate, groups: Integers, parted: Integers) -> bool:
        is_thing = candidate.is_thing and not candidate.may_be_reading
        if not recurs(parted) or (candidate.is_state and not is_thing):
            return False
        changes = _steps(groups, parted.astype(np.float64))[0] != 0
        returns = np.count_nonzero(changes) > parted.max() - groups.max()
        if not returns or changes.mean() < TURNS / 10:
            return False
        if not is_thing and changes.mean() < TURNS:
            return not candidate.is_number and self._report_unevenly(candidate, groups, parted)
        if candidate.is_number:
            if not is_thing and self._is_switch(candidate) and self._keeps_pace(groups):
                return False
            return (is_thing or self._keeps_pace(parted)) and self._separates(
                candidate, groups, parted
            )
        if is_thing:
            return True
        return len(changes) >= LONG_SERIES and (
            self._keeps_pace(parted, least=0.9) or self._separates(candidate, groups, parted)
        )

    def _is_switch(self, candidate: Candidate) -> bool:
        numbers = {whole_number(row.get(candidate.key)) for row in self.rows}
        return numbers <= {0, 1, None} and not is_numbered(candidate.leaf)

    def _report_unevenly(self, candidate: Candidate, groups: Integers, parted: Integers) -> bool:
        """Whether rare texts come singly, as no state does, and each with a level of its own."""
        texts = {name_text(row.get(candidate.key)) for row in self.rows}
        if any(is_state_text(text) or text.lower() in _NO_REMARK for text in texts):
            return False
        changes = _steps(groups, parted.astype(np.float64))[0] != 0
        own = self.codes(candidate.key)
        rare = own != np.bincount(own).argmax()
        if changes.sum() < max(LONG_SERIES, rare.sum()):
            return False
        for key in self._values[:4]:
            values = np.array([_number(row.get(key)) for row in self.rows])
            values[~(np.abs(values) < 1e100)] = np.nan
            across = np.abs(_steps(groups, values)[0][changes])
            within = np.abs(_steps(parted[rare], values[rare])[0])
            across, within = across[~np.isnan(across)], within[~np.isnan(within)]
            if min(len(across), len(within)) >= 4 and 0 < within.mean() < APART * across.mean():
                return True
        return False

    def _come_round(self, groups: Integers) -> bool:
        """Whether the groups report as polled sensors do, rather than by chance."""
        return bool(np.ptp(np.unique(groups, return_counts=True)[1]) <= 1) or self._keeps_pace(
            groups
        )

    def _keeps_pace(self, groups: Integers, least: float = 0.75) -> bool:
        """Whether most gaps between a group's times are about as long as the one before."""
        gaps, owners = _steps(groups, self.times)
        gaps, owners = gaps[gaps != 0], owners[gaps != 0]
        alike = (np.abs(np.diff(gaps)) <= 0.2 * np.abs(gaps[1:]))[np.diff(owners) == 0]
        return len(alike) > 0 and bool(alike.mean() >= least)

    def _separates(self, candidate: Candidate, groups: Integers, parted: Integers) -> bool:
        order = np.argsort(self.times, kind="stable")
        for key in [key for key in self._values if key != candidate.key][:4]:
            values = np.array([_number(row.get(key)) for row in self.rows])[order]
            known = np.isfinite(values) & (np.abs(values) < 1e100)
            merged, apart = (
                np.abs(_steps(each[order][known], values[known])[0]) for each in (groups, parted)
            )
            if len(apart) >= 4 and 0 < apart.mean() < SEPARATED * merged.mean():
                return True
        return False


def looks_like_a_name(cell: Cell) -> bool:
    """Such as `p1` or `plant/pump/temp`, rather than a word, a sentence or a random id."""
    text = name_text(cell)
    shaped = re.fullmatch(r"[^\W\d]\S{1,60}", text) and re.search(r"[\d/]", text)
    return bool(shaped) and not re.search(r"[\da-f]{8}", text.lower())
