"""The series that are windowed, after any merging, with their windows and references."""

from collections.abc import Collection, Iterator

import msgspec
import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from monitor.config.policy import Policy
from monitor.config.windows import MOST_STATS
from monitor.core.batch import Identity, Integers
from monitor.core.identities import Identities
from monitor.core.jit import Records
from monitor.core.model import Reference
from monitor.core.names import Names
from monitor.core.table import Table, as_bytes
from monitor.stages.windows.counters import Counters, StoredCounters
from monitor.stages.windows.growth import FEWEST_MOVES, STEADY
from monitor.stages.windows.later import Pool
from monitor.stages.windows.records import GROUP, REFERENCE, SPEC, WINDOW
from monitor.stages.windows.rules import Route, Spec, statistic_of


class Stored(msgspec.Struct, array_like=True):
    names: list[str]
    identities: list[Identity]
    specs: list[Spec]
    groups: bytes
    windows: bytes
    references: bytes
    counters: StoredCounters
    later: dict[int, bytes] = {}
    """By the group's place in `names`."""


class Groups:
    """A group lives in a slot, and its windows in 2 × slot and the next."""

    def __init__(self) -> None:
        self.table, self._windows = Table(GROUP), Table(WINDOW)
        self._references, self.counters = Table(REFERENCE), Counters()
        self.pool = Pool()
        self.slots: dict[str, int] = {}
        self.names, self._identities = Names(), Identities()
        self.added = 0
        self._totals: set[int] = set()
        self._claims: tuple[object, Collection[str]] = (None, ())
        self._specs: list[Spec] = []
        self._spec_records: Records = np.zeros(0, SPEC)
        self._texts: pl.Series | None = None
        self._suffixes = pl.Series(dtype=pl.String)
        """`MOST_STATS` for each spec."""

    @property
    def records(self) -> Records:
        return self.table.records[: self.table.size]

    @property
    def arrays(self) -> tuple[Records, ...]:
        own = self.records, self._windows.records, self.pool.table.records
        return *own, self._references.records, self._spec_records, self.counters.table.records

    def spec(self, slot: int) -> Spec:
        return self._specs[int(self.table.records["spec"].item(slot))]

    def identity(self, slot: int) -> Identity:
        return self._identities.get(slot, self.names[slot], self.table.records["recipe"].item(slot))

    def statistic(self, slot: int, place: int) -> tuple[str, Identity]:
        return statistic_of(self.names[slot], self.identity(slot), self.spec(slot).stats[place])

    def statistic_names(self, slots: Integers, places: Integers) -> pl.Series:
        if self._texts is None:
            self._texts = pl.Series(self.names[:], dtype=pl.String)
        own = MOST_STATS * self.table.records["spec"][slots] + places
        return self._texts.gather(slots) + self._suffixes.gather(own)

    def add(self, routes: list[Route]) -> Integers:
        slots = self.table.allocate(len(routes))
        self._place(slots, [each.name for each in routes], [each.identity for each in routes])
        self.table.records["in_use"][slots] = True
        self.table.records["spec"][slots] = [self._number(each.spec) for each in routes]
        self.table.records["is_merged"][slots] = [each.is_merged for each in routes]
        return slots

    def set_totals(self, totals: dict[str, str | None]) -> None:
        """Say, by their names, which workload each group's readings also count for."""
        records = self.table.records
        for name, total in totals.items():
            if (slot := self.slots.get(name)) is not None:
                theirs = -1 if total is None else self.slots.get(total, -1)
                records["total"][slot] = theirs + 1
                if theirs >= 0:
                    records["is_total"][theirs] = True
                    self._totals.add(theirs)

    def claims(self) -> Collection[str]:
        """Without the workloads that count nothing, whose pods may be on any Kafka partition."""
        totals = np.fromiter(self._totals, np.int64)
        if not (unused := set(totals[~self.records["has_begun"][totals]].tolist())):
            return self.slots
        if (key := (self.added, len(self.slots), unused)) != self._claims[0]:
            self._claims = key, [name for name, slot in self.slots.items() if slot not in unused]
        return self._claims[1]

    def respecify(self, slot: int, spec: Spec) -> None:
        if not spec.gathers_like(self.spec(slot)):
            self.table.records["has_begun"][slot] = False
        self.table.records["spec"][slot] = self._number(spec)

    def remove(self, slots: Integers) -> None:
        for name in self.names[slots]:
            del self.slots[name]
        for slot in slots.tolist():
            self._identities.spelt_out.pop(slot, None)
            self.pool.remove(self.table.records["later"].item(slot))
        self.names.put(slots, "")
        self.table.release(slots)
        self.counters.remove(slots)
        self._totals.difference_update(slots.tolist())
        as_bytes(self._references.records)[slots] = 0

    def drop_expired_counters(self) -> None:
        self.counters.drop_expired(self.records, self._spec_records)

    def seed(self, slot: int, policy: Policy) -> None:
        """Take what the model file and the rules say of a group's statistics."""
        stats, reference = self.spec(slot).stats, self._references.records[slot]
        group = self.table.records[slot]
        group["ignored"] = group["needs_whole"] = 0
        self._note_device(slot, policy)
        for place, statistic in enumerate(stats if policy.model or policy.detection.rules else ()):
            name, identity = self.statistic(slot, place)
            profile = policy.choose(name, identity.labels, True).profile
            group["ignored"] |= profile.ignore << place
            if statistic in ("count", "sum") and (policy.fit(name) or profile.min > -np.inf):
                group["needs_whole"] = True
        fit = policy.fit(f"{self.names[slot]}.{self.spec(slot).keeps_reference}")
        fitted = fit.reference if fit else None
        if fitted:
            fitted = Reference(fitted.cuts, np.array(fitted.counts, np.float32).tolist())
        if fitted and fitted != self.reference(slot):
            if fitted.cuts != reference["cuts"].tolist():
                self._windows.records["bins"][2 * slot : 2 * slot + 2] = 0
                self.pool.table.records["window"]["bins"][self.pool.places(group["later"])] = 0
            reference["cuts"], reference["counts"] = fitted.cuts, fitted.counts
            reference["smoothed"], reference["cut_at"] = 0, np.inf
        if fitted:
            reference["former_for"] = reference["settling"] = 0
        reference["is_fitted"] = bool(fitted)

    def reference(self, slot: int) -> Reference | None:
        own = self._references.records[slot]
        grows = own["moves"] >= FEWEST_MOVES and own["rising"] > STEADY and not own["is_fitted"]
        if grows or not own["counts"].any():
            return None
        return Reference(own["cuts"].tolist(), own["counts"].tolist())

    def dump(self, slots: Integers) -> Stored:
        used = self.table.records["in_use"][slots].tolist()
        listed = [slot for slot, in_use in zip(slots.tolist(), used, strict=True) if in_use]
        groups, windows, references = (table.dump(at) for table, at in self._parts(slots))
        firsts = self.table.records["later"][slots].tolist()
        return Stored(
            self.names[slots],
            list(map(self.identity, listed)),
            self._specs,
            groups,
            windows,
            references,
            self.counters.dump(slots),
            {at: self.pool.dump(first) for at, first in enumerate(firsts) if first},
        )

    def load(self, slots: Integers, stored: Stored) -> None:
        self.table.extend_to(slots.max(initial=-1) + 1)
        self.names.put(slots, stored.names)
        self._extend()
        contents = stored.groups, stored.windows, stored.references
        for (table, places), content in zip(self._parts(slots), contents, strict=True):
            table.load(places, _widened(content, len(places), table.records.itemsize))
        self.counters.load(slots, stored.counters)
        records = self.table.records
        for at, content in stored.later.items():
            records["later"][slots[at]] = self.pool.load(slots.item(at), content)
        used = slots[records["in_use"][slots]]
        self.table.free += slots[~records["in_use"][slots]].tolist()
        self._totals.update(used[records["is_total"][used]].tolist())
        self._place(used, self.names[used], stored.identities)
        records["spec"][used] = [self._number(stored.specs[at]) for at in records["spec"][used]]

    def _note_device(self, slot: int, policy: Policy) -> None:
        group, stats = self.table.records[slot], self.spec(slot).stats
        group["count_place"] = place = stats.index("count") if "count" in stats else -1
        own, (name, count) = self.identity(slot), self.statistic(slot, place)
        device = f"{own.entity} {policy.matching(name, count.labels)}"
        group["device"] = xxh3_64_intdigest(device.encode(errors="replace")) >> 33
        group["is_score"] = own.channel.endswith("score")

    def _parts(self, slots: Integers) -> Iterator[tuple[Table, Integers]]:
        yield self.table, slots
        yield self._windows, (2 * slots[:, None] + np.arange(2)).ravel()
        yield self._references, slots

    def _place(self, slots: Integers, names: list[str], identities: list[Identity]) -> None:
        self._extend()
        self.names.put(slots, names)
        self.slots.update(zip(names, slots.tolist(), strict=True))
        recipes = map(self._identities.add, slots.tolist(), names, identities)
        self.table.records["recipe"][slots] = list(recipes)
        self.added, self._texts = self.added + len(names), None

    def _extend(self) -> None:
        self._windows.extend_to(2 * self.table.size)
        self._references.extend_to(self.table.size)

    def _number(self, spec: Spec) -> int:
        if spec not in self._specs:
            self._specs = [*self._specs, spec]
            self._spec_records = np.append(self._spec_records, spec.record())
            suffixes = [f".{name}" for name in spec.stats] + [""] * MOST_STATS
            self._suffixes = pl.concat([self._suffixes, pl.Series(suffixes[:MOST_STATS])])
        return self._specs.index(spec)


def _widened(stored: bytes, count: int, width: int) -> bytes:
    """Records that were stored before their last fields were added."""
    if len(stored) >= count * width:
        return stored
    rows = np.frombuffer(stored, np.uint8).reshape(count, -1)
    return np.pad(rows, ((0, 0), (0, width - rows.shape[1]))).tobytes()
