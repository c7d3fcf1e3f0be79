"""The stage itself: it finds each reading's group, runs the kernel, and keeps the pages."""

import logging
import math
from collections.abc import Collection
from itertools import islice
from typing import Self

import msgspec
import numpy as np

from monitor.config.policy import Policy
from monitor.core.batch import Batch, Identity, Integers, Poll, Reject
from monitor.core.clocks import file_code
from monitor.core.jit import Records, kernel_input
from monitor.core.model import Model
from monitor.core.names import NameIndex, Slots
from monitor.core.table import as_bytes
from monitor.stages import Stage
from monitor.stages.windows.groups import Groups, Stored
from monitor.stages.windows.output import assemble
from monitor.stages.windows.records import OUTPUT, PAGE_BITS, SCRATCH, STREAM
from monitor.stages.windows.rules import Route, WindowRule, WindowRules
from monitor.stages.windows.scan import IS_COUNTER, scan

log = logging.getLogger(__name__)

GROUPS_PER_PAGE = 1 << PAGE_BITS
MOST_ROUTES = 100_000
"""Beyond those of the groups themselves. Merged series come and go, and are looked up again."""
IDLE_STEP = 0.25
SERIES_INSPECTED = 1000
_PASSED, _REFUSED, _FIRST_SLOT = 0, 1, 2
_NOTHING = Batch.of([], None, np.empty(0))


class Page(msgspec.Struct):
    """Page 0 has the rules and the stream, and the others have groups."""

    rules: list[WindowRule] = []
    stream: bytes = b""
    groups: Stored | None = None


class Windows(Stage):
    page = Page

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self._rules, self._groups = WindowRules.of(policy), Groups()
        self._routes, self._idled = NameIndex(), 0.0
        self._stream = np.zeros(1, STREAM)
        self._stream["closing"] = self._stream["cursor"] = -1
        self._scratch, self._output = np.zeros(1, SCRATCH), np.zeros(1 << 14, OUTPUT)
        self._inspected, self._left_to_inspect = set[str](), SERIES_INSPECTED
        self._most_counters = MOST_ROUTES
        self.changed.add(0)

    @classmethod
    def is_wanted(cls, policy: Policy) -> bool:
        return bool(policy.detection.windows)

    @classmethod
    def home(cls, policy: Policy, name: str, identity: Identity) -> str | None:
        route = WindowRules.of(policy).route(name, identity)
        return route.identity.entity if route and route.is_merged else None

    @classmethod
    def affinity(cls, policy: Policy, name: str, identity: Identity) -> str | None:
        route = WindowRules.of(policy).route(name, identity)
        total = route.total() if route else None
        return total.identity.entity if total else cls.home(policy, name, identity)

    @classmethod
    def claim(cls, policy: Policy, name: str, identity: Identity) -> list[str]:
        route = WindowRules.of(policy).route(name, identity)
        return [each.name for each in (route, route and route.total()) if each]

    def claims(self) -> Collection[str]:
        return self._groups.claims()

    def adopt(self, policy: Policy) -> None:
        super().adopt(policy)
        groups, rules = self._groups, WindowRules.of(policy)
        if rules.rules != self._rules.rules:
            # A group that the new rules no longer feed must not be taken for one that has stopped.
            groups.records["is_unclaimed"], groups.records["is_settled"] = True, False
        self._rules, self._routes = rules, NameIndex()
        for slot in groups.slots.values():
            groups.seed(slot, policy)
        self._touch_all()

    def holds(self, name: str) -> bool:
        return name in self._groups.slots

    def forget(self, name: str) -> None:
        if self.holds(name):
            self._remove(np.array([self._groups.slots[name]]))

    def process(self, batch: Batch) -> Batch:
        if batch.poll:
            self._follow(batch, batch.poll)
        if not len(batch):
            return batch
        self._idled = 0.0
        self._drop_expired()
        routes = self._find_routes(batch)
        slots, others = routes - np.int32(_FIRST_SLOT), np.flatnonzero(routes < _FIRST_SLOT)
        passed = others[routes[others] == _PASSED]
        if len(passed) == len(batch):
            return batch
        given = assemble(batch, passed, self._scan(batch, slots, 0.0), self._groups)
        detail = f"a new series past the limit of {self.policy.detection.max_series:,} (max_series)"
        for at in others[routes[others] == _REFUSED].tolist():
            position = batch.locate(batch.record.item(at))
            given.rejects.append(Reject("series_limit", detail, position, batch.series[at]))
        return given

    def idle(self, seconds: float) -> Batch | None:
        if not seconds or abs(seconds - self._idled) < IDLE_STEP:
            return None
        self._idled, self._stream["cursor"] = seconds, 0
        before = self._progress()
        output = self._scan(_NOTHING, np.empty(0, np.int32), seconds)
        if self._progress() == before:
            return None
        if self._stream["expired"][0]:
            self._touch_all()
        return assemble(_NOTHING, np.empty(0, np.int64), output, self._groups)

    def export(self, model: Model) -> None:
        votes = self._groups.records["votes"]
        for name, slot in self._groups.slots.items():
            for statistic in (spec := self._groups.spec(slot)).stats:
                if fit := model.series.get(f"{name}.{statistic}"):
                    fit.window = spec.width
                    fit.counter |= bool(statistic != "count" and votes[slot] > 0)
                    fit.reference = (
                        self._groups.reference(slot) if statistic == spec.keeps_reference else None
                    )

    def dump(self, number: int) -> Page:
        if not number:
            return Page(self._rules.rules, self._stream.tobytes())
        return Page(groups=self._groups.dump(self._slots_of(number, self._groups.table.size)))

    def load(self, number: int, page: Page) -> None:
        if page.groups:
            start = (number - 1) * GROUPS_PER_PAGE
            self._groups.load(start + np.arange(len(page.groups.names)), page.groups)
        else:
            self._rules = WindowRules(page.rules, self.policy)
            as_bytes(self._stream)[:] = np.frombuffer(page.stream, np.uint8)

    def absorb(self, other: Self, only: Collection[str] | None = None) -> None:
        own = set(self.claims())
        names = [at for at in other.claims() if at not in own and (only is None or at in only)]
        # A workload that has counted nothing here gives way.
        both = [self._groups.slots[name] for name in names if name in self._groups.slots]
        self._groups.remove(np.array(both, np.int64))
        theirs = np.array([other._groups.slots[name] for name in names], np.int64)
        slots = self._groups.table.allocate(len(theirs))
        self._groups.load(slots, other._groups.dump(theirs))
        stream, their_stream = self._stream[0], other._stream[0]
        self._groups.records["seen"][slots] += stream["clock"] - their_stream["clock"]
        stream["now"] = max(stream["now"], their_stream["now"])
        stream["known"] = self._groups.records["has_begun"].sum()
        self._rules, self._routes = other._rules, NameIndex()
        self._touch_all()

    def _follow(self, batch: Batch, poll: Poll) -> None:
        """A series that was not asked for has not stopped."""
        records, names = self._groups.records, self._groups.names
        records["seen"][names.of_metrics(poll.paused, but=batch.names)] = math.inf
        dropped = names.of_metrics(poll.dropped, but=batch.names)
        records["is_unclaimed"][dropped], records["is_settled"][dropped] = True, False
        if poll.paused or poll.dropped:
            self._touch_all()

    def _find_routes(self, batch: Batch) -> Slots:
        groups = self._groups
        if len(groups.counters) > self._most_counters:
            groups.drop_expired_counters()
            self._most_counters, self._routes = MOST_ROUTES + 2 * len(groups.counters), NameIndex()
        if len(self._routes) > len(groups.slots) + len(groups.counters) + MOST_ROUTES:
            self._routes = NameIndex()
        routes = self._routes.find_readings(batch)
        if routes.min() >= 0:
            return routes
        firsts = self._routes.first_unknown(batch, routes)
        names = batch.series.gather(firsts).to_list()
        identities = list(map(batch.identify, firsts.tolist()))
        found = list(map(self._rules.route, names, identities))
        totals = {route.name: route.total() for route in found if route}
        self._admit([route for route in (*found, *totals.values()) if route])
        self._groups.set_totals(
            {name: each.name if each else None for name, each in totals.items()}
        )
        merged = (at for at, route in enumerate(found) if route and route.is_merged)
        sample = islice(merged, self._left_to_inspect)
        self._warn_of_absent_labels({names[at]: identities[at] for at in sample})
        numbers = list(map(self._number, names, identities, found))
        self._routes.add(names, np.array(numbers, np.int64))
        return self._routes.find_readings(batch)

    def _number(self, name: str, identity: Identity, route: Route | None) -> int:
        """What the kernel knows a series by."""
        if route is None:
            return _PASSED
        if (slot := self._groups.slots.get(route.name)) is None:
            return _REFUSED
        counters, policy = self._groups.counters, self.policy
        profile = policy.choose(name, identity.labels, True).profile
        if (place := counters.find(slot, name)) is None:
            if not (profile.counter or profile.named_as_counter):
                return _FIRST_SLOT + slot
            if len(counters) >= policy.detection.max_series:
                return _REFUSED
            fits = (policy.fit(f"{route.name}.{own}") for own in route.spec.stats if own != "count")
            place = counters.add(slot, name, next(filter(None, fits), None))
        counters.configure(place, profile)
        return _FIRST_SLOT + IS_COUNTER + place

    def _warn_of_absent_labels(self, merged: dict[str, Identity]) -> None:
        """A misspelt `by` would silently merge what it was to keep apart."""
        asked = {
            label: name
            for name, identity in merged.items()
            for label in self._rules.kept_labels(name, identity)
            if identity.labels and label not in self._inspected
        }
        self._inspected.update(asked)
        self._left_to_inspect -= len(merged)
        for label, name in asked.items():
            if not any(label in identity.labels for identity in merged.values()):
                log.warning(
                    "A rule's `by` has %r, which is no label of the series so far, so it keeps "
                    "none of them apart. %r has the labels %s",
                    label,
                    name,
                    ", ".join(map(repr, merged[name].labels)),
                )

    def _admit(self, routes: list[Route]) -> None:
        groups, new = self._groups, dict[str, Route]()
        for route in routes:
            if (slot := groups.slots.get(route.name)) is None:
                wanted = (len(groups.slots) + len(new) + 1) * len(route.spec.stats)
                if wanted <= self.policy.detection.max_series:
                    new.setdefault(route.name, route)
            elif groups.records["is_unclaimed"][slot]:
                groups.respecify(slot, route.spec)
                groups.seed(slot, self.policy)
        for slot in groups.add(list(new.values())).tolist() if new else ():
            groups.seed(slot, self.policy)
        self._stream["known"] = groups.records["has_begun"].sum()

    def _scan(self, batch: Batch, slots: Slots, idle: float) -> Records:
        labels = np.empty(0, np.int8) if batch.label is None else batch.label
        slots, times, values, labels = map(kernel_input, (slots, batch.time, batch.value, labels))
        changed = np.zeros(1 + (self._groups.table.size >> PAGE_BITS), bool)
        own: tuple[Records, ...] = self._stream, self._scratch, self._output, changed
        file, index, parts = file_code(batch) if len(batch) else 0, 0, []
        while index >= 0:
            self._output["cause"][0] = 0
            self._groups.pool.make_room()
            shared = *self._groups.arrays, *own
            index = scan(slots, times, values, labels, index, file, idle, *shared)
            parts.append(as_bytes(self._output)[1 : 1 + self._output["cause"][0]].copy())
        if changed.any():
            self.changed.update([0], (1 + np.flatnonzero(changed)).tolist())
        return np.concatenate(parts).ravel().view(OUTPUT)

    def _progress(self) -> tuple[int, int]:
        return self._stream["closed"].item(0), self._stream["expired"].item(0)

    def _drop_expired(self) -> None:
        if self._stream["expired"][0]:
            records = self._groups.records
            self._remove(np.flatnonzero(records["in_use"] & ~records["has_begun"]))
            self._stream["expired"] = 0

    def _remove(self, slots: Integers) -> None:
        self._groups.remove(slots)
        self._stream["known"], self._routes = self._groups.records["has_begun"].sum(), NameIndex()
        self._touch_all()

    def _touch_all(self) -> None:
        self.changed.update(range(1 + math.ceil(self._groups.table.size / GROUPS_PER_PAGE)))

    @staticmethod
    def _slots_of(number: int, size: int) -> Integers:
        return np.arange((number - 1) * GROUPS_PER_PAGE, min(number * GROUPS_PER_PAGE, size))
