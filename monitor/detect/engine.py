"""The engine: batches in; scores, alerts and state out. Every command runs this one."""

import zlib
from collections.abc import Iterator, Mapping
from itertools import chain, starmap
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from monitor.config.policy import Policy
from monitor.core.alert import Alert
from monitor.core.batch import Batch, Floats, Integers, Reject
from monitor.core.errors import StateError
from monitor.core.jit import Records, kernel_input
from monitor.core.model import Model
from monitor.core.names import Names, Slots
from monitor.core.table import as_bytes
from monitor.detect.explain import explain
from monitor.detect.incidents import clocks
from monitor.detect.incidents.alerts import AlertBuilder, Event
from monitor.detect.incidents.faults import find_faults
from monitor.detect.prepare import prepare
from monitor.detect.records import EVENT, EVENTS_PER_ROW, ROW, STREAM
from monitor.detect.scorer import Work
from monitor.detect.series.admission import find_slots
from monitor.detect.series.calendar import local_times
from monitor.detect.series.catalog import Catalog
from monitor.detect.series.identities import Identities
from monitor.state import pages

_SILENCES_PER_SWEEP = 20_000


class Outcome(NamedTuple):
    rows: Records
    """A `layout.ROW` for each reading that was admitted; with `hotelling`, for each record.

    The series of a row is `engine.names[row["subject"]]`.
    """
    readings: Integers | None
    """The index in the batch of each row's reading, or None if there is a row for every one."""
    alerts: list[Alert]
    rejects: list[Reject]
    """The batch's own, and the readings past the limit on series."""


class Engine:
    def __init__(self, policy: Policy) -> None:
        self.catalog = Catalog(policy)
        self.must_checkpoint = False
        """Set by changes that reading the input again would not repeat."""
        self.usual_pause = 0.0
        """How long the feed tends to stay away between deliveries, in wall-clock seconds."""
        self._alert_builder = AlertBuilder(self.catalog)
        self._stream = np.zeros(1, STREAM)
        self._events = np.empty(1, EVENT)
        self._changed = pages.Changes()
        self._stored_policy: str | None = None

    @property
    def names(self) -> Names:
        return self.catalog.names

    def __len__(self) -> int:
        return len(self.catalog)

    def open_alerts(self) -> list[Alert]:
        """The firing alert of each incident that is open."""
        return [opened.alert for opened in self._alert_builder.open.values()]

    def open_slots(self) -> list[int]:
        """The slot of each incident that is open."""
        return [slot for slot, _ in self._alert_builder.open]

    def process(self, batch: Batch, with_alerts: bool = True) -> Outcome:
        """Score and learn a batch. Callers that want only rows save time without `with_alerts`."""
        if not len(self) and len(batch):
            self.must_checkpoint = True  # A replay needs the settings on record.
        slots, readings, refused = find_slots(self.catalog, batch)
        if not len(slots):
            return Outcome(np.empty(0, ROW), readings, [], batch.rejects + refused)
        admitted = slice(None) if readings is None else readings
        times, values, record = batch.time[admitted], batch.value[admitted], batch.record[admitted]
        source = zlib.crc32(repr(batch.locate(int(record[0])).get("file")).encode()) & 0xFFFF
        rows = self.scan(slots, times, values, record, source)
        self._touch(slots)
        alerts = self._alerts(rows, batch, record) if with_alerts else []
        if "hotelling" in self.catalog.scorers:
            rows, shown = _fold(rows)
            readings = shown if readings is None else readings[shown]
            self._touch(rows["subject"])
        return Outcome(rows, readings, alerts, batch.rejects + refused)

    def scan(
        self, slots: Slots, times: Floats, values: Floats, record: Integers, source: int = 0
    ) -> Records:
        """The kernels alone: a row for each reading, with no alerts and no note of what changed."""
        catalog, rows = self.catalog, np.empty(len(slots), ROW)
        for scorer in list(catalog.scorers.values()):
            scorer.ready()
        series, profiles = catalog.series, catalog.profile_records
        events = self._blank_events(EVENTS_PER_ROW * len(rows))
        times, values = kernel_input(times), kernel_input(values)
        local = kernel_input(local_times(times, catalog.policy.timezone))
        shared = (series, profiles, self._stream, catalog.windows, events)
        prepare(slots, times, local, values, source, rows, *shared)
        for scorer in catalog.scorers.values():
            scorer.scan(Work(rows, series, profiles, events, record))
        find_faults(rows, series, catalog.limits.records, profiles, events)
        return rows

    def sweep(self, idle: float) -> list[Alert]:
        """Look for silent series, given that all input is read and none came for `idle` seconds."""
        catalog = self.catalog
        local = local_times(self._stream["now"] + idle, catalog.policy.timezone)[0]
        events = self._blank_events(_SILENCES_PER_SWEEP)
        shared = (catalog.series, catalog.profile_records, self._stream, catalog.windows, events)
        clocks.sweep(*shared, idle, local)
        alerts = [self._alert_builder.build(event, None, {}) for event in self._logged_events()]
        self.must_checkpoint |= bool(alerts)
        return [alert for alert in alerts if alert]

    def expire(self, elapsed: float) -> list[Alert]:
        """Forget series long idle. Series without times age by the `elapsed` wall-clock seconds."""
        series, stream = self.catalog.series, self._stream[0]
        untimed = series["in_use"] & ~series["timed"]
        series["seen"][untimed] -= elapsed
        idle = np.fmin(stream["clock"] - series["seen"], stream["now"] - series["latest"])
        limit = self.catalog.policy.detection.expire_after
        return self._remove(np.flatnonzero(series["in_use"] & (idle > limit)))

    def forget(self, name: str) -> list[Alert]:
        """Drop a series, so that it starts afresh. Return the alerts that end its incidents."""
        return self._remove(np.array([self._slot(name)]))

    def adopt(self, policy: Policy) -> None:
        """Put a policy in force, if it is not. Models and open incidents are kept."""
        current = self.catalog.policy
        if policy is current and self._stored_policy is None:
            return
        if policy.fingerprint != (self._stored_policy or current.fingerprint):
            self.catalog.adopt(policy)
            self._touch(np.arange(self.catalog.table.size))
            self.must_checkpoint = True
        self.catalog.policy, self._stored_policy = policy, None

    def absorb(self, other: "Engine") -> None:
        """Take over the series of another engine, none of whose names this one has."""
        theirs = other.catalog.slots()
        slots = self.catalog.absorb(other.catalog, theirs)
        stream, their_stream = self._stream[0], other._stream[0]
        self.catalog.series["seen"][slots] += stream["clock"] - their_stream["clock"]
        stream["known"] = self.catalog.table.size
        moved = dict(zip(theirs.tolist(), slots.tolist(), strict=True))
        for opened in other._alert_builder.open.values():
            opened.slot = moved[opened.slot]
            self._alert_builder.open[opened.slot, opened.kind] = opened
        self._touch(slots)
        self._stored_policy = self._stored_policy or other._stored_policy
        self.must_checkpoint = True

    def explain(self, name: str) -> dict[str, Any]:
        """A series' model and settings, and why its last reading did or did not alert."""
        slot = self._slot(name)
        incidents = [each.alert for key, each in self._alert_builder.open.items() if key[0] == slot]
        return explain(self.catalog, slot, self.catalog.export(slot), incidents)

    def export(self) -> Model:
        """What has been learned, with the thresholds of the model file that it started from."""
        policy, slots = self.catalog.policy, self.catalog.slots().tolist()
        return Model(
            detector=policy.detector,
            alpha=policy.model.alpha if policy.model else None,
            threshold=policy.model.threshold if policy.model else None,
            series={self.names[slot]: self.catalog.export(slot) for slot in slots},
        )

    def take_pages(self) -> dict[int, bytes]:
        """Return the header, and the pages that changed since the last call."""
        return dict(self.stream_pages())

    def stream_pages(self) -> Iterator[tuple[int, bytes]]:
        """`take_pages`, without a copy of them all in memory. Use it up before the next batch."""
        catalog = self.catalog
        header = pages.Header(
            detector=catalog.policy.detector,
            policy=self._stored_policy or catalog.policy.fingerprint,
            profiles=catalog.profiles,
            recipes=catalog.identities.recipes,
            slots=catalog.table.size,
            stream=self._stream.tobytes(),
            usual_pause=self.usual_pause,
        )
        changed = pages.write_pages(self._changed.take(), catalog, self._alert_builder)
        self.must_checkpoint = False
        return chain([(pages.HEADER, pages.seal(header))], changed)

    @classmethod
    @pages.refusing_misfits()
    def restore(cls, policy: Policy, stored: Mapping[int, bytes]) -> "Engine":
        """Rebuild an engine from the latest copy of each page.

        Its series keep the settings that they were stored with until `adopt` is called, so that a
        replay repeats what happened.
        """
        engine = cls(policy)
        if not stored:
            return engine
        header = pages.unseal(pages.HEADER, stored.get(pages.HEADER), pages.Header)
        if header.slots and header.detector != policy.detector:
            raise StateError(
                f"the state was learned by the detector {header.detector}, not {policy.detector}: "
                f"run with --detector {header.detector}"
            )
        catalog = engine.catalog
        catalog.load_profiles(header.profiles)
        catalog.identities = Identities(header.recipes)
        catalog.table.extend_to(header.slots)
        for number in range(pages.page_count(header.slots)):
            page = pages.unseal(number, stored.get(number), pages.Page)
            pages.read_page(page, catalog, engine._alert_builder)
        catalog.reindex()
        as_bytes(engine._stream)[:] = np.frombuffer(header.stream, np.uint8)
        engine._changed = pages.Changes(header.slots)
        engine.usual_pause, engine._stored_policy = header.usual_pause, header.policy
        return engine

    def _blank_events(self, capacity: int) -> Records:
        if len(self._events) <= capacity:
            self._events = np.empty(capacity + 1, EVENT)
        self._events["row"][0] = 0
        return self._events

    def _logged_events(self) -> list[Event]:
        count = self._events["row"][0]
        if not count:
            return []
        logged = self._events[1 : count + 1]
        self._touch(logged["slot"])
        return sorted(starmap(Event, logged.tolist()), key=attrgetter("row"))

    def _alerts(self, rows: Records, batch: Batch, record: Integers) -> list[Alert]:
        alerts = []
        for event in self._logged_events():
            row = dict(zip(ROW.names or (), rows.item(event.row), strict=True))
            if alert := self._alert_builder.build(event, row, batch.locate(record.item(event.row))):
                alerts.append(alert)
        return alerts

    def _touch(self, slots: Slots | Integers) -> None:
        self._changed.note(slots, self.catalog.table.size)

    def _remove(self, slots: Integers) -> list[Alert]:
        if not len(slots):
            return []
        self._touch(slots)
        self.must_checkpoint = True
        self.catalog.remove(slots)
        return self._alert_builder.abandon(set(slots.tolist()))

    def _slot(self, name: str) -> int:
        slot = self.catalog.find(name)
        if slot is None:
            raise KeyError(name)
        return slot


def _fold(rows: Records) -> tuple[Records, Integers]:
    """Keep, of each record's channels, the last, which holds the joint results."""
    shown = np.flatnonzero(rows["subject"] >= 0)
    folded = rows[shown]
    folded["alert"][np.searchsorted(shown, np.flatnonzero(rows["alert"]))] = True
    joint = folded["subject"] != folded["slot"]
    folded["value"][joint] = folded["x"][joint] = np.nan
    return folded, shown
