"""The series that are states or have conditions, and the links between them."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Self

import msgspec
import numpy as np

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
        self._channels = {channel for each in conditions for channel in each.when or ()}

    def of(self, name: str, identity: Identity) -> Condition:
        pairs = zip(self.conditions, self._matchers, strict=True)
        own = [each for each, matcher in pairs if matcher.fits(name, identity.labels)]
        when, settle, ignore = (first_given(own, key) for key in ("when", "settle", "ignore"))
        return Condition(name, {}, None if ignore else when, settle, ignore)

    def is_state(self, name: str, identity: Identity) -> bool:
        return devices.may_be_state(name, identity, self._channels)


class Watched:
    """A place indexes `names`, `stored` and `links`. Links follow from the order of the places."""

    def __init__(self, conditions: list[Condition]) -> None:
        self.names, self.identities = [""] * SHARED, [Identity({}, "", "")] * SHARED
        self.stored = Table(STORED)
        self._blank(SHARED)
        self.relink(conditions)

    def __len__(self) -> int:
        return len(self.names)

    def relink(self, conditions: list[Condition]) -> None:
        self.rules = Rules(conditions)
        self.links, self.clauses = Table(LINKS), Table(CLAUSE)
        self.links.extend_to(SHARED)
        self.links.records["is_ignored"][IGNORED] = True
        self.ranges = np.zeros((0, 2))
        self.devices: dict[str, None] = {}
        self._spans: dict[tuple[Range, ...], tuple[int, int]] = {}
        self._states: dict[str, int] = {}
        self._awaited: defaultdict[str, list[int]] = defaultdict(list)
        """By the name that would serve them, the clauses whose channel has not come."""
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
            own = self.rules.of(name, identity)
            if (own.when or self.rules.is_state(name, identity)) and len(self) < 2 * most + SHARED:
                found.append(self._add(name, identity))
            else:
                found.append(IGNORED if own.ignore else PLAIN)
        self._index.add(names, np.array(found))
        self._indexed += len(names)
        return self._index.find_readings(batch)

    def load(self, names: list[str], identities: list[Identity], stored: bytes) -> None:
        places = np.array(list(map(self._add, names, identities)), np.int64)
        self.stored.load(places, stored)
        self._index.add(names, places)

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
            self.devices[devices.device(name, identity)] = None
        if is_state:
            self._states[name] = place
            for clause in self._awaited.pop(name, ()):
                self._attach(clause, place)
        for clause, (channel, wanted) in enumerate(when.items(), first):
            self.clauses.records[clause] = place, 0, 0, *self._span(tuple(wanted))
            names = devices.state_names(name, identity, channel)
            if state := next(filter(None, map(self._states.get, names)), None):
                self._attach(clause, state)
            else:
                for each in names:
                    self._awaited[each].append(clause)

    def _attach(self, number: int, state: int) -> None:
        clause, link = self.clauses.records[number], self.links.records[state]
        if not clause["state"]:
            clause["state"], clause["next"] = state, link["dependent"]
            link["dependent"] = number + 1

    def _span(self, wanted: tuple[Range, ...]) -> tuple[int, int]:
        if wanted not in self._spans:
            self._spans[wanted] = len(self.ranges), len(self.ranges) + len(wanted)
            self.ranges = np.concatenate([self.ranges, wanted])
        return self._spans[wanted]
