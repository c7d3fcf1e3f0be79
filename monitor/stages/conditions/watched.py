"""The series that are states or have conditions, and the links between them."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.config.conditions import Range, ranges
from monitor.config.detection import DetectSettings, Rule, first_given
from monitor.config.policy import Matcher, as_read
from monitor.core.batch import Batch, Identity, Integers
from monitor.core.names import NameIndex, Slots
from monitor.core.table import Table
from monitor.core.text import counted
from monitor.stages.conditions import devices
from monitor.stages.conditions.gating import CLAUSE, IGNORED, LINKS, PLAIN, STORED, UNKNOWN

SHARED = 2
COPY = "__copy__"
"""Labels a state that belongs to another shard, and here only serves a `when`."""
FEWEST_TO_SWEEP = 4096
FEWEST_UNKNOWN, MANY_UNKNOWN = 3, 30


class Condition(msgspec.Struct):
    """What a rule says of `when`, `settle` and `ignore`."""

    match: str
    where: dict[str, str]
    when: dict[str, list[Range]] | None
    settle: float | None
    ignore: bool | None

    @classmethod
    def all_in(cls, detection: DetectSettings) -> list[Self]:
        top = Rule(when=detection.when, settle=detection.settle, ignore=detection.ignore)
        return [
            cls(
                rule.match,
                rule.where,
                rule.when and {as_read(key): ranges(value) for key, value in rule.when.items()},
                None if rule.settle is None else float(rule.settle),
                rule.ignore,
            )
            for rule in (*detection.rules, top)
            if (rule.when, rule.settle, rule.ignore) != (None, None, None)
        ]


class Rules:
    def __init__(self, conditions: list[Condition]) -> None:
        self.conditions = conditions
        self._matchers = [Matcher(each.match, each.where) for each in conditions]
        self.channels = {channel for each in conditions for channel in each.when or ()}

    def of(self, name: str, identity: Identity) -> Condition:
        if COPY in identity.labels:
            return Condition(name, {}, None, None, True)
        pairs = zip(self.conditions, self._matchers, strict=True)
        own = [each for each, matcher in pairs if matcher.fits(name, identity.labels)]
        when, settle, ignore = (first_given(own, key) for key in ("when", "settle", "ignore"))
        return Condition(name, {}, None if ignore else when, settle, ignore)

    def is_state(self, name: str, identity: Identity) -> bool:
        return devices.may_be_state(name, identity, self.channels)

    def is_linked(self, name: str, identity: Identity) -> bool:
        return bool(self.of(name, identity).when) or self.is_state(name, identity)


class Watched:
    """A place indexes `names`, `stored` and `links`. Links follow from the order of the places."""

    def __init__(self, conditions: list[Condition]) -> None:
        self.names, self.identities = [""] * SHARED, [Identity({}, "", "")] * SHARED
        self.stored = Table(STORED)
        self._blank(SHARED)
        self._swept = 0
        self.relink(conditions)

    def __len__(self) -> int:
        return len(self.names)

    def relink(self, conditions: list[Condition]) -> None:
        self.rules = Rules(conditions)
        self.links, self.clauses = Table(LINKS), Table(CLAUSE)
        self.links.extend_to(SHARED)
        self.links.records["is_ignored"][IGNORED] = True
        self.ranges = np.zeros((0, 2))
        self.linked: dict[str, None] = {}
        """The names that the present rules have a use for."""
        self._spans: dict[tuple[Range, ...], tuple[int, int]] = {}
        self._states: dict[str, int] = {}
        self.awaited: defaultdict[str, dict[int, list[str]]] = defaultdict(dict)
        """By each name that would serve them, the clauses with no state, and all those names."""
        for place in range(SHARED, len(self)):
            self._link(place)
        self._reindex()

    def places(self, batch: Batch, most: int) -> Slots:
        """Each reading's. Past `most`, new series are left to the engine, which refuses them."""
        if self._indexed > 2 * most + len(self):
            self._reindex()
        places = self._index.find_readings(batch)
        if (places >= 0).all():
            return places
        firsts = self._index.first_unknown(batch, places)
        names, found = batch.series.gather(firsts).to_list(), []
        for name, identity in zip(names, map(batch.identify, firsts.tolist()), strict=True):
            if self.rules.is_linked(name, identity) and not self._is_full(most):
                found.append(self._add(name, identity))
            else:
                found.append(IGNORED if self.rules.of(name, identity).ignore else PLAIN)
        self._index.add(names, np.array(found))
        self._indexed += len(names)
        return self._index.find_readings(batch)

    def load(self, names: list[str], identities: list[Identity], stored: bytes) -> None:
        places = np.array(list(map(self._add, names, identities)), np.int64)
        self.stored.load(places, stored)
        self._index.add(names, places)

    def unexpired(self, batch: Batch, most: int, expire_after: float) -> NDArray[np.bool_] | None:
        """Which places to keep, if it is time to drop some: the table has doubled, or may fill."""
        is_full = self._is_full(most, len(batch.names))
        if not (is_full or len(self) >= max(FEWEST_TO_SWEEP, 2 * self._swept)):
            return None
        self._swept = len(self)
        stored, clauses = (
            self.stored.records[: len(self)],
            self.clauses.records[: self.clauses.size],
        )
        last = np.fmax(stored["latest"], stored["heard"])
        # The median of many, so that one wrong clock expires nothing. A full table has no new ones.
        recent = batch.time if is_full else last[-(len(self) // 4) :]
        if not len(recent := recent[~np.isnan(recent)]):
            return None
        is_kept = ~(last < np.median(recent) - expire_after)
        is_kept[clauses["state"][is_kept[clauses["series"]]]] = True
        return None if is_kept.all() else is_kept

    def part(self, places: Integers) -> "Watched":
        """The places begin with the shared ones."""
        part, own = Watched(self.rules.conditions), places[SHARED:]
        names, identities = [self.names[at] for at in own], [self.identities[at] for at in own]
        part.load(names, identities, self.stored.dump(own))
        part._swept = len(part)
        return part

    def problems(self) -> Iterator[str]:
        stored, links = self.stored.records[: len(self)], self.links.records[: len(self)]
        unknown, has_clauses = stored["unknown"], links["last_clause"] > links["first_clause"]
        is_blind = (stored["phase"] == UNKNOWN) & (unknown >= FEWEST_UNKNOWN)
        was_blind = (unknown >= MANY_UNKNOWN) & (unknown == stored["readings"])
        if len(blind := np.flatnonzero(has_clauses & is_blind)):
            yield (
                f"when: no value of {self._missing(blind.item(0))!r} has come for "
                f"{self._some(blind)}, so nothing is judged there"
            )
        elif len(late := np.flatnonzero(has_clauses & was_blind)):
            yield (
                f"when: the state of {self._some(late)} came only after all the readings so far, "
                "so none was judged; the input must be in order of time"
            )

    def _is_full(self, most: int, coming: int = 0) -> bool:
        return len(self) + coming >= 2 * most + SHARED

    def _missing(self, place: int) -> str:
        link, values = self.links.records[place], self.stored.records["value"]
        states = self.clauses.records["state"][link["first_clause"] : link["last_clause"]]
        channels = list(self.rules.of(self.names[place], self.identities[place]).when or ())
        return channels[int(np.isnan(values[states]).argmax())]

    def _some(self, places: Integers) -> str:
        others = f" and {counted(len(places) - 1, 'other')}" if len(places) > 1 else ""
        return f"{self.names[places.item(0)]!r:.80}{others}"

    def _reindex(self) -> None:
        """What is known of the other series is only a cache."""
        self._index, self._indexed = NameIndex(), 0
        self._index.add(self.names[SHARED:], np.arange(SHARED, len(self)))

    def _blank(self, count: int) -> None:
        start = self.stored.size
        self.stored.extend_to(start + count)
        for field in ("value", "heard", "changed", "asked", "latest"):
            self.stored.records[field][start : start + count] = math.nan

    def _add(self, name: str, identity: Identity) -> int:
        self.names.append(name)
        self.identities.append(identity)
        self._blank(1)
        self._link(len(self) - 1)
        return len(self) - 1

    def _link(self, place: int) -> None:
        name, identity = self.names[place], self.identities[place]
        own, first = self.rules.of(name, identity), self.clauses.size
        is_state, when = self.rules.is_state(name, identity), own.when or {}
        self.links.extend_to(place + 1)
        self.clauses.extend_to(first + len(when))
        settle, is_ignored = own.settle or 0.0, bool(own.ignore)
        self.links.records[place] = settle, first, first + len(when), 0, 0, 0, is_state, is_ignored
        if is_state or when:
            self.linked[name] = None
        if is_state:
            self._states[name] = place
            for clause, names in list(self.awaited.get(name, {}).items()):
                self._attach(clause, place)
                for each in names:
                    del self.awaited[each][clause]
                    if not self.awaited[each]:
                        del self.awaited[each]
        for clause, (channel, wanted) in enumerate(when.items(), first):
            self.clauses.records[clause] = place, 0, 0, *self._span(tuple(wanted))
            names = devices.state_names(name, identity, channel)
            if state := next(filter(None, map(self._states.get, names)), None):
                self._attach(clause, state)
            else:
                for each in names:
                    self.awaited[each][clause] = names

    def _attach(self, number: int, state: int) -> None:
        clause, link = self.clauses.records[number], self.links.records[state]
        clause["state"], clause["next"] = state, link["dependent"]
        link["dependent"] = number + 1

    def _span(self, wanted: tuple[Range, ...]) -> tuple[int, int]:
        if wanted not in self._spans:
            self._spans[wanted] = len(self.ranges), len(self.ranges) + len(wanted)
            self.ranges = np.concatenate([self.ranges, wanted])
        return self._spans[wanted]
