"""The stage: batches through the kernel, and its state as pages."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import groupby
from typing import Self

import msgspec
import numpy as np
import polars as pl

from monitor.config.policy import Policy
from monitor.core import pauses
from monitor.core.batch import UNKNOWN, Batch, Identity, Position
from monitor.core.jit import Records, kernel_input
from monitor.core.names import Slots
from monitor.stages import Stage
from monitor.stages.conditions import devices
from monitor.stages.conditions.gating import GIVEN, PROGRESS, gate
from monitor.stages.conditions.watched import COPY, SHARED, Condition, Rules, Watched

PAGE_BITS = 8


class Queued(msgspec.Struct, array_like=True, gc=False):
    """A reading that waits for its state."""

    place: int
    time: float
    value: float
    label: int | None
    position: Position


class Page(msgspec.Struct):
    """Page 0 has the first two fields, and each further one has the others for some series."""

    conditions: list[Condition] = []
    queued: list[Queued] = []
    names: list[str] = []
    identities: list[Identity] = []
    stored: bytes = b""


class Conditions(Stage):
    page = Page

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self._watched = Watched(_rules(policy).conditions)
        self._queued: list[Queued] = []
        self.changed.add(0)

    @classmethod
    def is_wanted(cls, policy: Policy) -> bool:
        return any(each.when or each.ignore for each in _rules(policy).conditions)

    @classmethod
    def home(cls, policy: Policy, name: str, identity: Identity) -> str | None:
        return devices.device(name, identity) if _rules(policy).is_linked(name, identity) else None

    @classmethod
    def claim(cls, policy: Policy, name: str, identity: Identity) -> list[str]:
        return [name] if _rules(policy).is_linked(name, identity) else []

    @classmethod
    def needs(cls, policy: Policy, name: str, identity: Identity) -> list[list[str]]:
        channels = _rules(policy).of(name, identity).when or ()
        return [devices.state_names(name, identity, channel) for channel in channels]

    @classmethod
    def as_copy(cls, policy: Policy, name: str, identity: Identity) -> Identity | None:
        """For a state that may serve series with another home: how it is known in their shards."""
        rules, merges = _rules(policy), policy.detection.kept_labels is not None
        if not rules.is_state(name, identity):
            return None
        if merges or devices.may_serve_others(name, identity, rules.channels):
            return identity._replace(labels=identity.labels | {COPY: ""})
        return None

    def claims(self) -> Collection[str]:
        return self._watched.linked

    def awaited(self) -> Collection[str]:
        return self._watched.awaited

    def ties(self) -> Iterator[tuple[str, str]]:
        names, clauses = self._watched.names, self._watched.clauses
        pairs = clauses.records[["series", "state"]][: clauses.size].tolist()
        return ((names[series], names[state]) for series, state in pairs if state)

    def adopt(self, policy: Policy) -> None:
        super().adopt(policy)
        if (conditions := _rules(policy).conditions) != self._watched.rules.conditions:
            self._watched.relink(conditions)
            self.changed.add(0)

    def problems(self) -> list[str]:
        return list(self._watched.problems())

    def process(self, batch: Batch) -> Batch:
        return self._gated(batch, flush=False)

    def idle(self, seconds: float) -> Batch | None:
        is_due = self._queued and seconds > 1
        return self.finish(Batch.of([], None, np.empty(0))) if is_due else None

    def finish(self, batch: Batch) -> Batch:
        return self._gated(batch, flush=True)

    def dump(self, number: int) -> Page:
        watched = self._watched
        if number == 0:
            return Page(watched.rules.conditions, self._queued)
        part = slice(SHARED + (number - 1 << PAGE_BITS), SHARED + (number << PAGE_BITS))
        stored = watched.stored.dump(np.arange(*part.indices(len(watched))))
        return Page(names=watched.names[part], identities=watched.identities[part], stored=stored)

    def load(self, number: int, page: Page) -> None:
        if number == 0:
            self._watched, self._queued = Watched(page.conditions), page.queued
        else:
            self._watched.load(page.names, page.identities, page.stored)

    def absorb(self, other: Self, only: Collection[str] | None = None) -> None:
        ours, theirs = self._watched, other._watched
        places = {name: place for place, name in enumerate(ours.names)}
        new = [
            place
            for place, name in enumerate(theirs.names)
            if name not in places and (only is None or name in only)
        ]
        names, identities = [theirs.names[at] for at in new], [theirs.identities[at] for at in new]
        places |= {name: place for place, name in enumerate(names, len(ours))}
        ours.load(names, identities, theirs.stored.dump(np.array(new, np.int64)))
        ours.relink(ours.rules.conditions)
        self._queued = self._queued + [
            msgspec.structs.replace(each, place=places[theirs.names[each.place]])
            for each in other._queued
            if theirs.names[each.place] in places
        ]
        self._touch(np.arange(len(ours)))
        self.changed.add(0)

    def _gated(self, batch: Batch, flush: bool) -> Batch:
        self._drop_expired(batch)
        watched, carried = self._watched, self._queued
        places = watched.places(batch, self.policy.detection.max_series)
        self.ignored += int(np.count_nonzero(watched.links.records["is_ignored"][places]))
        if not (carried or places.any()):
            return batch
        if carried:
            batch = self._after(carried, batch)
            places = np.concatenate([np.array([each.place for each in carried], np.int32), places])
        times, values = kernel_input(batch.time), kernel_input(batch.value)
        columns = kernel_input(places), times, values, kernel_input(batch.record)
        tables = (
            watched.stored.records,
            watched.links.records,
            watched.clauses.records,
            watched.ranges,
        )
        watched.links.records["queued"] = watched.links.records["present"] = 0
        queue, at, parts = np.empty(len(batch), np.int64), np.zeros(1, PROGRESS), list[Records]()
        at["expire_after"] = self.policy.detection.expire_after
        while not parts or at["read"][0] < len(batch):
            given, at["given"] = np.empty(len(batch) + 2 * len(watched.stored.records), GIVEN), 0
            gate(*columns, *tables, queue, given, at, len(carried), flush)
            parts.append(given[: at["given"][0]])
        given = parts[0] if len(parts) == 1 else np.concatenate(parts)
        self._queued = [
            Queued(
                places.item(index),
                batch.time.item(index),
                batch.value.item(index),
                None if batch.label is None else batch.label.item(index),
                batch.locate(batch.record.item(index)),
            )
            for index in queue[at["head"][0] : at["tail"][0]].tolist()
        ]
        if carried or self._queued:
            self.changed.add(0)
        self._touch(places)
        return self._given(batch, given)

    def _drop_expired(self, batch: Batch) -> None:
        watched, detection = self._watched, self.policy.detection
        is_kept = watched.unexpired(batch, detection.max_series, detection.expire_after)
        if is_kept is None:
            return
        self._touch(np.arange(len(watched)))
        is_kept[[each.place for each in self._queued]] = True
        self._watched, places = watched.part(np.flatnonzero(is_kept)), np.cumsum(is_kept) - 1
        self._queued = [
            msgspec.structs.replace(each, place=places.item(each.place)) for each in self._queued
        ]
        self.changed.add(0)

    def _touch(self, places: Slots | Records) -> None:
        """A reading changes its states too, and a state its dependents."""
        watched = self._watched
        is_read = np.zeros(len(watched), bool)
        is_read[places] = True
        clauses = watched.clauses.records[: watched.clauses.size]
        linked = clauses[is_read[clauses["series"]] | is_read[clauses["state"]]]
        is_read[linked["series"]] = is_read[linked["state"]] = True
        self.changed.update(np.unique(1 + (np.flatnonzero(is_read[SHARED:]) >> PAGE_BITS)).tolist())

    def _after(self, carried: list[Queued], batch: Batch) -> Batch:
        """The batch after the queued readings, whose records are numbered from -1 down."""
        watched, count = self._watched, len(carried)
        records = [list(same) for _, same in groupby(carried, lambda each: each.position)]
        numbers = np.repeat(-1 - np.arange(len(records)), list(map(len, records)))
        names = pl.Series([watched.names[each.place] for each in carried])
        labels = None
        if batch.label is not None or (not len(batch) and carried[0].label is not None):
            earlier = [UNKNOWN if each.label is None else each.label for each in carried]
            labels = np.append(earlier, () if batch.label is None else batch.label).astype(np.int8)
        return Batch(
            names=pl.concat([names, batch.names]),
            code=np.append(np.arange(count, dtype=np.uint32), _codes(batch) + np.uint32(count)),
            time=np.append([each.time for each in carried], batch.time),
            value=np.append([each.value for each in carried], batch.value),
            record=np.append(numbers, batch.record),
            locate=lambda at: records[-1 - at][0].position if at < 0 else batch.locate(at),
            identify=lambda at: (
                watched.identities[carried[at].place] if at < count else batch.identify(at - count)
            ),
            label=labels,
        )

    def _given(self, batch: Batch, given: Records) -> Batch:
        watched, readings, kinds = self._watched, given["reading"].copy(), given["kind"].copy()
        held = np.flatnonzero(kinds)
        notices = held[kinds[held] & pauses.NOTICE > 0]
        names, code, value = batch.names, _codes(batch)[readings], batch.value[readings]
        value[held] = pauses.values(kinds[held])
        if len(notices):
            code[notices] = len(names) + np.arange(len(notices))
            told = [watched.names[place] for place in given["place"][notices].tolist()]
            names = pl.concat([names, pl.Series(told)])
        return Batch(
            names=names,
            code=code,
            time=batch.time[readings],
            value=value,
            record=batch.record[readings],
            locate=batch.locate,
            identify=lambda at: (
                watched.identities[given["place"][at]]
                if kinds[at] & pauses.NOTICE
                else batch.identify(readings.item(at))
            ),
            label=None if batch.label is None else batch.label[readings],
        )


def _codes(batch: Batch) -> Records:
    return np.arange(len(batch), dtype=np.uint32) if batch.code is None else batch.code


@lru_cache(2)
def _rules(policy: Policy) -> Rules:
    return Rules(Condition.all_in(policy.detection))
