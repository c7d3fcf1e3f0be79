"""The engine: batches in; scores, alerts and state out. Every command runs this one."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import copy
from functools import partial, wraps
from itertools import chain, starmap
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl

from monitor.config.policy import Policy
from monitor.core.alert import Alert
from monitor.core.batch import Batch, Floats, Integers, Poll, Position
from monitor.core.binding import bind
from monitor.core.clocks import file_code
from monitor.core.commands import Accept, Command, Reset
from monitor.core.jit import Record, Records, kernel_input
from monitor.core.model import Model
from monitor.core.names import Slots
from monitor.core.revisions import REPEATED
from monitor.core.table import as_bytes
from monitor.detect import polls, provisional, snapshot
from monitor.detect.controls import RECHECK
from monitor.detect.evidence import RING_BYTES, Mark
from monitor.detect.forecast.scan import forecast, scratch
from monitor.detect.incidents import silence
from monitor.detect.incidents.alerts import Event
from monitor.detect.incidents.faults import find_faults
from monitor.detect.journal import Argument, Entry, Journal, part_of
from monitor.detect.loading import load_series
from monitor.detect.outcome import Outcome, fold, joined, without_notices
from monitor.detect.prepare import prepare
from monitor.detect.recorder import Recorder
from monitor.detect.records import (
    EVENT,
    EVENTS_PER_ROW,
    EXCEEDED,
    FORECAST,
    REPLACED,
    ROW,
    WITHDRAWN,
)
from monitor.detect.scorer import Scorer, Work
from monitor.detect.series.calendar import local_times
from monitor.detect.series.catalog import find_slots
from monitor.detect.view import EngineView
from monitor.stages import Stages

_SILENCES_PER_SWEEP = 20_000
FEW_SERIES = 2000
"""With no more, a checkpoint is about as cheap as a commit."""

Method = TypeVar("Method", bound=Callable[..., Any])
Journaled = TypeVar("Journaled", bound=Argument)


def _journaled(method: Method) -> Method:
    """For a method of plain arguments that sets `must_checkpoint` if it changes anything."""

    @wraps(method)
    def run(engine: "Engine", *arguments: Argument) -> Any:
        engine.end_replay()
        engine._preserve()
        was_set, engine.must_checkpoint = engine.must_checkpoint, False
        result = method(engine, *arguments)
        if engine.must_checkpoint:
            plain = [each if isinstance(each, str | Command) else float(each) for each in arguments]
            engine.journal.record(method.__name__, plain)
        engine.must_checkpoint = was_set or (engine.must_checkpoint and len(engine) <= FEW_SERIES)
        return result

    return cast(Method, run)


class Engine(EngineView):
    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self.stages = Stages(policy)
        self.must_checkpoint = False
        """Set by changes that reading the input again would not repeat."""
        self.journal = Journal()
        """Those changes, since the last checkpoint that was stored. Store it with each commit."""
        self.usual_pause = 0.0
        """How long the feed tends to stay away between deliveries, in wall-clock seconds."""
        self.recorder: Recorder | None = None
        """Set by `keep_history`."""
        self._is_migrated = False
        self._events = np.empty(1, EVENT)
        self._changed = snapshot.Changes()
        self._stored_policy: str | None = None
        self._snapshot: snapshot.Snapshot | None = None

    def keep_history(self, ring_bytes: int = RING_BYTES) -> None:
        self.recorder = Recorder(self._catalog, self._announced(), ring_bytes, self._is_migrated)

    def process(self, batch: Batch, with_alerts: bool = True, is_last: bool = False) -> Outcome:
        """Put input through the stages, and score and learn what they give."""
        if batch.poll:
            return self._process_poll(batch, batch.poll)
        while (count := self.journal.until_next()) is not None and count <= len(batch):
            self.journal.readings += count
            self.detect(self.stages.process(part_of(batch, 0, count)), with_alerts)
            self._repeat()
            batch = part_of(batch, count)
        self.journal.readings += len(batch)
        before = self.stages.ignored
        outcome = self.detect(self.stages.process(batch, is_last), with_alerts)
        return outcome._replace(read=batch, ignored=self.stages.ignored - before)

    def process_all(self, batches: Iterable[Batch], with_alerts: bool = True) -> Iterator[Outcome]:
        """The rest of an input that no later run continues, and what the stages then hold."""
        for batch in batches:
            yield self.process(batch, with_alerts)
        if self.stages:
            last = self.process(Batch.of([], None, np.empty(0)), with_alerts, is_last=True)
            yield from [last] * bool(len(last.batch))

    def problems(self) -> list[str]:
        return self.stages.problems()

    def begin_replay(self, entries: list[Entry]) -> None:
        """Give a restored engine its stored journal, which `process` then repeats in its place."""
        self.journal = Journal(entries)
        while self.journal.until_next() == 0:
            self._repeat()

    def end_replay(self) -> None:
        """Repeat what is left of the journal, as it is if some of the input was lost."""
        while self.journal.until_next() is not None:
            self._repeat()

    @_journaled
    def idle(self, seconds: float) -> Outcome | None:
        """Score what the stages give once all input is read and none has come for `seconds`."""
        if (batch := self.stages.idle(seconds)) is None:
            return None
        self.must_checkpoint = True
        return self.detect(batch)

    def scorer(self, detector: str) -> Scorer:
        """For calibration and fitting, which ask more of a detector than its scores."""
        return self._catalog.scorer(detector)

    def admit(self, batch: Batch) -> None:
        """Take in a batch's series, but none of its readings."""
        self._preserve()
        find_slots(self._catalog, batch)

    def detect(self, batch: Batch, with_alerts: bool = True) -> Outcome:
        """`process`, for a batch that is past the stages. Rows alone come sooner than alerts."""
        parts = provisional.parts(batch)
        return joined(batch, [(start, self._detect(part, with_alerts)) for start, part in parts])

    def _detect(self, batch: Batch, with_alerts: bool) -> Outcome:
        if not len(self) and len(batch):
            self.must_checkpoint = True  # A replay needs the settings on record.
        self._preserve()
        slots, readings, refused = find_slots(self._catalog, batch)
        self._preserve(slots)
        if not len(slots):
            return Outcome(batch, np.empty(0, ROW), readings, [], batch.rejects + refused)
        admitted = slice(None) if readings is None else readings
        times, values, record = batch.time[admitted], batch.value[admitted], batch.record[admitted]
        file = file_code(batch, 0 if readings is None else readings.item(0))
        by_chance = None if batch.by_chance is None else batch.by_chance[admitted]
        revision = None if batch.revision is None else batch.revision[admitted]
        withdrawn = provisional.prepare(self._catalog, slots, times, revision)
        rows = self.scan(slots, times, values, record, file, by_chance)
        if revision is not None:
            rows["repeat"] += (revision & REPEATED) > 0  # So that no two alerts have one id.
        self._touch(slots)
        marks = self._build_alerts(rows, batch, record, withdrawn) if with_alerts else []
        if any(scorer.multivariate for scorer in self._catalog.scorers.values()):
            rows, shown = fold(rows)
            readings = shown if readings is None else readings[shown]
            self._touch(rows["subject"])
            marks = [mark._replace(row=int(shown.searchsorted(mark.row))) for mark in marks]
        alerts = self._issue(marks, rows)
        if self.stages:
            rows, readings = without_notices(batch, rows, readings)
        return Outcome(batch, rows, readings, alerts, batch.rejects + refused)

    def scan(
        self,
        slots: Slots,
        times: Floats,
        values: Floats,
        record: Integers,
        file: int = 0,
        by_chance: Records = None,
    ) -> Records:
        """The kernels alone: a row for each reading, with no alerts and no note of what changed."""
        rows, events = np.empty(len(slots), ROW), self._blank_events(EVENTS_PER_ROW * len(slots))
        local = local_times(times, self._catalog.policy.timezone)
        first, *others = self.passes(slots, times, local, values, record, rows, events, file)
        first()
        if by_chance is not None:
            rows["by_chance"] = by_chance
        for each in others:
            each()
        return rows

    def passes(
        self,
        slots: Slots,
        times: Floats,
        local: Floats,
        values: Floats,
        record: Integers,
        rows: Records,
        events: Records,
        file: int = 0,
        repeated: bool = False,
    ) -> list[Callable[[], None]]:
        """The calls that make up `scan`. They hold until series are added or settings change."""
        catalog = self._catalog
        for scorer in list(catalog.scorers.values()):
            scorer.ready()
        series, profiles = catalog.series, catalog.profile_records
        columns = kernel_input(times), kernel_input(local), kernel_input(values)
        tables = (catalog.families.table.records, catalog.stops.records(series))
        shared = (series, profiles, self._stream, catalog.windows, *tables)
        work = Work(rows, series, profiles, events, record)
        forecasts = catalog.forecasts.firsts, catalog.forecasts.records
        call: Callable[..., Callable[[], None]] = bind if repeated else partial
        return [
            call(prepare, slots, *columns, file, rows, *shared, events, self.is_shard),
            *(
                scorer.repeated_scan(work) if repeated else partial(scorer.scan, work)
                for scorer in catalog.scorers.values()
            ),
            call(find_faults, rows, series, catalog.limits.records, profiles, events),
            *([call(forecast, rows, *forecasts, events, *scratch())] if catalog.forecasts else ()),
        ]

    @_journaled
    def sweep(self, idle: float) -> list[Alert]:
        """Look for silent series, given that all input is read and none came for `idle` seconds."""
        catalog = self._catalog
        local = local_times(self._stream["now"] + idle, catalog.policy.timezone)[0]
        events = self._blank_events(_SILENCES_PER_SWEEP)
        shared = (catalog.series, catalog.profile_records, self._stream, catalog.windows)
        tables = (catalog.families.table.records, catalog.stops.records(catalog.series))
        self.must_checkpoint |= silence.sweep(*shared, *tables, events, idle, local, self.is_shard)
        return self._issue_logged()

    @_journaled
    def share(self, is_shard: float) -> list[Alert]:
        """Say whether other engines have other parts of the input."""
        alerts = (
            [] if is_shard else self._issue(self._withholding.release(self.withheld().tolist()))
        )
        self._controls.is_shard, self.must_checkpoint = bool(is_shard), True
        return alerts

    def settle(self, replaced: list[str], due: list[str]) -> list[Alert]:
        """Act on `presence.judge`, for as many series as the journal has room for."""
        alerts = self.announce(*due) if (due := self._fitting(due)) else []
        return alerts + (self.retire(*replaced) if (replaced := self._fitting(replaced)) else [])

    @_journaled
    def announce(self, *names: str) -> list[Alert]:
        self.must_checkpoint = True
        return self._issue(self._withholding.release(self._slots_of(names).tolist()))

    @_journaled
    def retire(self, *names: str) -> list[Alert]:
        catalog, events = self._catalog, self._blank_events(len(names))
        silence.retire(
            catalog.series, catalog.families.table.records, self._slots_of(names), events
        )
        self.must_checkpoint = True
        return self._issue_logged()

    @_journaled
    def expire(self, elapsed: float) -> list[Alert]:
        """Forget series long idle. Series without times age by the `elapsed` wall-clock seconds."""
        series, stream = self._catalog.series, self._stream[0]
        untimed = series["in_use"] & ~series["timed"]
        series["seen"][untimed] -= elapsed
        idle = np.fmin(stream["clock"] - series["seen"], stream["now"] - series["latest"])
        families, longest = self._catalog.families, self.policy.detection.expire_after
        limit = np.minimum(families.kept_for(series, stream["clock"]), longest)
        slots = np.flatnonzero(series["in_use"] & (idle > limit))
        replaced = slots[series["ending"][slots] == REPLACED]
        families.note_dropped(self._catalog.names[replaced], series[replaced])
        return self._remove(slots)

    def obey(self, commands: Sequence[Command], now: float) -> list[Alert]:
        """Apply those of a whole log that are new, and end the mutes that are over by `now`."""
        pending = self._controls.pending(commands, now)
        if self.recorder:
            pending = self._fitting(pending)
        return [alert for command in pending for alert in self.apply(command)]

    @_journaled
    def apply(self, command: Command) -> list[Alert]:
        self.must_checkpoint = True
        if isinstance(command, Accept):
            slots = np.array([each.slot for each in self._controls.incidents(command.id)], int)
            self._preserve(slots)
            self._touch(slots)
            for slot in slots.tolist():
                self._catalog.saved.pop(slot, None)
        alerts = self._issue(self._controls.apply(command))
        if isinstance(command, Reset):
            alerts += self.forget(command.series)
        return alerts

    @_journaled
    def release(self, idle: float) -> list[Alert]:
        """Fire the incidents that have outlasted their excuse. `idle` is as for `sweep`."""
        marks = self._controls.release(idle)
        for mark in marks:
            self._touch_beside(mark.slot)
        alerts = self._issue(marks)
        self.must_checkpoint |= bool(alerts)
        return alerts

    def forget(self, name: str) -> list[Alert]:
        """Drop a series, so that it starts afresh. Return the alerts that end its incidents."""
        self.stages.forget(name)
        return self._remove(np.array(self.known_as(name), np.int64))

    def adopt(self, policy: Policy) -> list[Alert]:
        """Put a policy in force, if it is not. Return the ends of what it no longer watches."""
        self.end_replay()
        current = self._catalog.policy
        if policy is current and self._stored_policy is None:
            return []
        alerts: list[Alert] = []
        if differs := policy.fingerprint != (self._stored_policy or current.fingerprint):
            if self._snapshot:
                self._snapshot.cancel()
            self._catalog.adopt(policy)
            self._touch(np.arange(self._catalog.table.size))
            alerts = self._remove(self._catalog.ignored())
            alerts += self._issue(self._controls.screen(self._alerts.abandon_forecasts()))
        if self.stages.adopt(policy) or differs:
            self.journal.record("adopt", [])
            self.must_checkpoint = True
        self._catalog.policy, self._stored_policy = policy, None
        return alerts

    def export(self) -> Model:
        self.stages.export(model := super().export())
        return model

    def part(self, slots: Integers, claims: Collection[str] | None = None) -> "Engine":
        """A new engine with a copy of these series, and of these claims of the stages."""
        part = Engine(self.policy)
        part._stream[:], part.usual_pause = self._stream, self.usual_pause
        part._stream["cursor"] = 0
        part.absorb(self, slots, claims)
        return part

    def absorb(
        self, other: "Engine", only: Integers | None = None, claims: Collection[str] | None = None
    ) -> None:
        """Take over the series of another engine, none of whose names this one has."""
        was_empty = not len(self)
        theirs = other._catalog.slots() if only is None else only
        stream, their_stream = self._stream[0], other._stream[0]
        slots = self._catalog.absorb(
            other._catalog, theirs, stream["clock"] - their_stream["clock"]
        )
        stream["known"] = self._catalog.table.size
        moved = dict(zip(theirs.tolist(), slots.tolist(), strict=True))
        for (slot, kind), opened in other._alerts.open.items():
            if slot in moved:
                opened = self._alerts.open[moved[slot], kind] = copy(opened)
                opened.slot = moved[slot]
        self._touch(slots)
        self.stages.absorb(other.stages, claims)
        self._controls.load(other._controls.dump(), was_empty)
        self.journal.absorb(other.journal)
        self._stored_policy = self._stored_policy or other._stored_policy
        self.must_checkpoint = True

    def take_snapshot(self) -> Iterator[tuple[int, Any]]:
        """The header, and the pages that changed since the last call, each made when asked for.

        Use them up before the next batch.
        """
        (taken := self.begin_snapshot()).note_stored()
        return chain(taken.others, (taken.pop()[:2] for _ in range(len(taken.pending))))

    def begin_snapshot(self) -> snapshot.Snapshot:
        """The same, for a backend that stores the pages over many commits."""
        catalog = self._catalog
        header = snapshot.Header(
            detector=catalog.policy.detector,
            policy=self._stored_policy or catalog.policy.fingerprint,
            profiles=catalog.profiles,
            recipes=catalog.identities.recipes,
            slots=catalog.table.size,
            stream=self._stream.tobytes(),
            usual_pause=self.usual_pause,
            stages=self.stages.page_numbers(),
            groups=catalog.families.dump(),
            standing=self._controls.dump(),
        )
        others = chain([(snapshot.HEADER, header)], self.stages.take_pages())
        taken = snapshot.Snapshot(self._changed.take(), others, catalog, self._alerts, self.journal)
        self._snapshot, self.must_checkpoint = taken, False
        return taken

    def close(self) -> None:
        """Free the models now, rather than at the next collection of garbage."""
        self._catalog.scorers.clear()
        self.recorder = None

    def load(
        self, header: snapshot.Header, read: Callable[[int, type[Any]], Any], rewrite: bool
    ) -> None:
        """Fill a new engine from the latest copy of each page, which `read` gives by its number.

        Its series keep the settings that they were stored with until `adopt` is called, so that a
        replay repeats what happened. With `rewrite`, the next snapshot holds every page.
        """
        load_series(self._catalog, self._alerts, header, read, rewrite)
        self.stages.load(header.stages, read, rewrite)
        as_bytes(self._stream)[:] = np.frombuffer(header.stream, np.uint8)
        self._controls.load(header.standing)
        self._changed = snapshot.Changes(header.slots, rewrite or not header.groups)
        self._is_migrated = rewrite
        self.usual_pause, self._stored_policy = header.usual_pause, header.policy

    def _process_poll(self, batch: Batch, poll: Poll) -> Outcome:
        """A replay gives the same batches, so the journal's entries fall between them."""
        self._preserve()
        catalog, controls, stream = self._catalog, self._controls, self._stream[0]
        controls.is_quiet = bool(poll.is_history or poll.dropped)
        ended = self._remove(catalog.names.of_metrics(poll.dropped, but=batch.names))
        paused = catalog.names.of_metrics(poll.paused, but=batch.names)
        before = self.stages.ignored
        with polls.pausing(catalog, stream, paused, poll.time):
            outcome = self.detect(self.stages.process(batch))
        self._touch(paused)
        alerts, controls.is_quiet = ended + outcome.alerts, False
        if poll.ends_history:
            end = poll.until or stream["now"]
            marks, changed, gone = polls.release(catalog, controls, paused, end)
            self._touch(changed)
            alerts += self._issue(marks) + self._remove(gone)
        self.journal.readings += len(batch) + 1  # One more, to tell apart those that are empty.
        while self.journal.until_next() == 0:
            self._repeat()
        return outcome._replace(alerts=alerts, read=batch, ignored=self.stages.ignored - before)

    def _fitting(self, arguments: list[Journaled]) -> list[Journaled]:
        """As many as the journal has room for. The others must wait for a checkpoint."""
        if arguments and (room := self.journal.room_for(arguments)) < len(arguments):
            # One that is under way makes room by itself.
            self.must_checkpoint |= not (self._snapshot and self._snapshot.pending)
            return arguments[:room]
        return arguments

    def _slots_of(self, names: Sequence[str]) -> Integers:
        slots = self._catalog.index.find(pl.Series(names))
        return slots[slots >= 0].astype(np.int64)

    def _preserve(self, slots: Slots | Integers | None = None) -> None:
        """Call it before any change, and with their slots before one to models."""
        if self._snapshot and not self._snapshot.pending:
            self._snapshot = None
        if self._snapshot:
            self._snapshot.preserve(slots)

    def _repeat(self) -> None:
        """Do the journal's next entry again. Its alerts were sent the first time."""
        entry, journal, self.journal = self.journal.take(), self.journal, Journal()
        arguments = [self.policy] if entry.action == "adopt" else entry.arguments
        getattr(self, entry.action)(*arguments)
        self.journal = journal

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
        return sorted(starmap(Event, logged.tolist()), key=_in_order)

    def _build_alerts(
        self, rows: Records, batch: Batch, record: Integers, withdrawn: list[Event]
    ) -> list[Mark]:
        marks: list[Mark] = []
        events = sorted([*withdrawn, *self._logged_events()], key=_in_order)
        for event in self._controls.with_rechecks(events, rows):
            row = dict(zip(ROW.names or (), rows.item(event.row), strict=True))
            if event.change == WITHDRAWN:
                row["time"] = event.time
            marks += self._build(event, row, batch.locate(record.item(event.row)))
            rows["alert"][event.row] = row["alert"]
        return marks

    def _build(self, event: Event, row: Record, position: Position) -> Iterable[Mark]:
        if event.change == RECHECK:
            if marks := self._controls.recheck(event, row, position):
                self._touch_beside(event.slot)
            return marks
        marks = self._withholding.before(event)
        built = self._alerts.build(event, row, position)
        if self._touch_beside(event.slot) and row:
            row["alert"] = any(each.status == "firing" for each in built)
        if self._withholding.keeps(event, built):
            return ()
        is_lone = event.change == EXCEEDED
        return chain(marks, self._controls.screen(built, event.slot, event.row, is_lone))

    def _issue_logged(self) -> list[Alert]:
        events = self._logged_events()
        return self._issue(mark for event in events for mark in self._build(event, None, {}))

    def _issue(self, marks: Iterable[Mark], *rows: Records) -> list[Alert]:
        """Every alert leaves the engine through here, from `Controls`."""
        marks = list(marks)
        if self.recorder and (marks or rows):
            self.recorder.record(marks, *rows)
        return [mark.alert for mark in marks]

    def _touch(self, slots: Slots | Integers) -> None:
        self._changed.note(slots, self._catalog.table.size)

    def _touch_beside(self, slot: int) -> bool:
        """Note a change to the open incidents of its window. Return whether there are any."""
        if beside := self._alerts.slots_beside(slot):
            self._touch(np.array(beside))
        return bool(beside)

    def _remove(self, slots: Integers) -> list[Alert]:
        if not len(slots):
            return []
        self._preserve(slots)
        self._touch(slots)
        self.must_checkpoint = True
        alerts = self._issue(self._controls.screen(self._alerts.abandon(set(slots.tolist()))))
        self._controls.forget(slots.tolist())
        if self.recorder:
            self.recorder.evidence.forget(slots)
        self._catalog.remove(slots)
        return alerts


def _in_order(event: Event) -> tuple[int, bool]:
    """A forecast ends before the limit that takes over from it fires."""
    return event.row, event.kind != FORECAST
