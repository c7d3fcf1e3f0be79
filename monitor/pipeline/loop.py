"""The loop itself."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from time import monotonic, sleep, time

from monitor.detect.engine import Engine
from monitor.detect.evidence import RING_BYTES
from monitor.detect.outcome import Outcome
from monitor.detect.recorder import Readings
from monitor.pipeline.endings import Endings
from monitor.pipeline.garbage import GarbageCollection
from monitor.pipeline.listener import Listener
from monitor.pipeline.reload import Reloader
from monitor.pipeline.schedule import LIVE_SPACING, Schedule
from monitor.pipeline.timers import Timers
from monitor.state.backend import Backend, Output, Polled, Status

POLL_TIMEOUT = 0.2
UNREACHABLE_GRACE = 30.0
"""How much longer `until_idle` waits while the backend cannot tell that it has read everything."""
LAST_CHECKPOINT_TIME = 10.0
"""How long a monitor that is told to stop goes on with a checkpoint. A replay does the rest."""


class _Held:
    """An engine, with what it has put out since the last commit."""

    def __init__(self, shard: int, engine: Engine) -> None:
        self.engine = engine
        self.timers = Timers(engine)
        self.output = Output(shard, [], [])


class Pipeline:
    def __init__(
        self,
        backend: Backend,
        listeners: Sequence[Listener] = (),
        reloader: Reloader | None = None,
        until_idle: float | None = None,
    ) -> None:
        self._backend = backend
        self._shards, self._dispatcher = backend.shards, backend.dispatcher
        self._commands = backend.history.log if backend.history else None
        self._listeners = listeners
        self._reloader = reloader
        self._until_idle = math.inf if until_idle is None else until_idle
        self._held: dict[int, _Held] = {}
        self._schedule, self._garbage = Schedule(), GarbageCollection()
        self._endings = Endings(self._shards)
        self._uncommitted = self._unsaved = self._stopping = self._is_done = False
        self._active = monotonic()

    def stop(self) -> None:
        """Ask `run` to commit and return. Safe in a signal handler or another thread."""
        self._stopping = True

    def run(self) -> None:
        with ExitStack() as cleanup:
            for listener in self._listeners:
                cleanup.callback(listener.close)
            cleanup.callback(self._backend.close)
            cleanup.enter_context(self._garbage.in_charge())
            if history := self._backend.history:
                for listener in self._listeners:
                    listener.opened(history)
            while not (self._stopping or self._is_done):
                self._turn()
            self._save()
            self._tell(self._backend.status())

    def _save(self) -> None:
        deadline = monotonic() + LAST_CHECKPOINT_TIME
        if self._is_unsaved() or self._must_checkpoint() or self._has_evidence():
            self._commit(checkpoint=True)
        while self._backend.is_saving and not (self._stopping and monotonic() > deadline):
            self._commit(checkpoint=False) if self._can_step() else sleep(POLL_TIMEOUT)
            self._tell(self._backend.status())

    def _turn(self) -> None:
        timeout = LIVE_SPACING if self._has_alerts() else POLL_TIMEOUT
        polled = self._backend.poll(0 if self._can_step() else timeout)
        self._follow_shards()
        self._reload()
        for part in polled:
            self._process(part)
        status = self._backend.status()
        for held in self._held.values() if status.ready else ():
            self._obey(held)
            held.output.alerts.extend(held.timers.release(status.caught_up))
        if self._backend.endless:
            self._keep_up(status)
        elif status.finished and not self._shards.policy.settings.running.is_feed:
            for held in self._held.values():
                for outcome in held.engine.process_all([]):
                    self._take(held, outcome, 0.0)
        self._note_pace(status)
        if self._can_step():
            self._commit(checkpoint=False)
        elif not self._backend.is_saving and self._is_checkpoint_due():
            self._commit(checkpoint=True)
        elif self._has_news() and self._schedule.commit_is_due(
            self._has_alerts(), status.caught_up
        ):
            self._commit(checkpoint=False)
        self._tell(status)
        self._garbage.collect_if_due()
        self._is_done = status.finished or self._has_idled(status)

    def _follow_shards(self) -> None:
        """Forget the output of engines that the backend dropped: their input will be read again."""
        known = self._held
        self._held = {
            shard: known[shard]
            if shard in known and known[shard].engine is engine
            else _Held(shard, engine)
            for shard, engine in self._shards.engines.items()
        }
        for _, held in self._held.items() - known.items() if self._commands else ():
            held.engine.keep_history(RING_BYTES // len(self._held))
        lost = known.items() - self._held.items()
        if known != self._held:
            self._dispatcher.shards_changed(bool(lost))
        for _, gone in lost:
            self._garbage.expect_old()
            for listener in self._listeners:
                listener.discarded(gone.engine)

    def _reload(self) -> None:
        if self._reloader and self._reloader.poll():
            self._shards.model.own = self._reloader.policy
            for listener in self._listeners:
                listener.reloaded(self._reloader.failure)
        self._shards.model.follow(self._commands)

    def _adopt(self, held: _Held) -> None:
        held.output.alerts.extend(held.engine.adopt(self._shards.policy))
        if held.engine.is_shard != (is_shard := self._shards.peers is not None):
            held.output.alerts.extend(held.engine.share(is_shard))

    def _obey(self, held: _Held) -> None:
        """A command takes its place among the readings here, and the journal keeps that place."""
        if self._commands:
            entries = len(held.engine.journal.entries)
            held.output.alerts.extend(held.engine.obey(self._commands.read(), time()))
            self._uncommitted |= len(held.engine.journal.entries) > entries

    def _process(self, part: Polled) -> None:
        held, started = self._held[part.shard], monotonic()
        if not part.replay:
            self._adopt(held)
            self._obey(held)
        outcome = held.engine.process(part.batch)
        self._uncommitted = self._unsaved = True
        self._active = monotonic()
        if not part.replay:
            held.timers.heard(part.batch)
            self._dispatcher.clock.heard(part.batch, held.engine.policy.detection.every_exceedance)
            self._take(held, outcome, self._active - started)

    def _take(self, held: _Held, outcome: Outcome, seconds: float) -> None:
        held.output.alerts.extend(outcome.alerts)
        held.output.rejects.extend(outcome.rejects)
        for listener in self._listeners:
            listener.scored(held.engine, outcome, seconds)

    def _keep_up(self, status: Status) -> None:
        current = status.ready and status.caught_up
        for held in self._held.values():
            if current:
                self._adopt(held)
                if outcome := held.engine.idle(held.timers.unusual_idle):
                    self._take(held, outcome, 0.0)
            held.output.alerts.extend(held.timers.turn(current))
        timers = {shard: held.timers for shard, held in self._held.items()}
        for shard, alerts in self._endings.turn(timers, status).items():
            self._held[shard].output.alerts.extend(alerts)

    def _commit(self, checkpoint: bool) -> None:
        started, output = monotonic(), self._output(checkpoint)
        was_saving = self._backend.is_saving
        stored = self._backend.commit(output, checkpoint)
        seconds = monotonic() - started
        self._schedule.note(seconds, checkpoint or was_saving, self._backend.is_saving)
        self._uncommitted, self._unsaved = False, self._unsaved and not checkpoint
        for shard, held in self._held.items():
            held.output = Output(shard, [], [])
        self._follow_shards()
        if stored:
            alerts = [alert for part in output for alert in part.alerts]
            rejects = [reject for part in output for reject in part.rejects]
            for listener in self._listeners:
                listener.committed(alerts, rejects, seconds)

    def _output(self, checkpoint: bool) -> list[Output]:
        """A checkpoint takes all evidence with it, since no replay will capture that again."""
        is_due = checkpoint or self._backend.is_saving
        is_due = is_due or self._schedule.evidence_is_due(self._has_alerts())
        is_due = is_due and self._has_evidence() and self._backend.status().ready
        output = [
            held.output._replace(notes=recorder.take(held.output.alerts, is_due))
            if (recorder := held.engine.recorder)
            else held.output
            for held in self._held.values()
        ]
        if is_due:
            notes = (note for part in output for note in part.notes)
            self._schedule.note_evidence(sum(isinstance(note, Readings) for note in notes))
        return output

    def _note_pace(self, status: Status) -> None:
        """Pagers wait for the commit that follows a backlog's last batch."""
        self._dispatcher.clock.note(status.caught_up and not self._has_alerts())

    def _tell(self, status: Status) -> None:
        self._note_pace(status)
        model, settled = self._shards.model, not self._has_alerts()
        status.model = model.described if self._commands else status.model
        status.problems += filter(None, [model.problem])
        if settled and status.ready:
            self._dispatcher.remind(list(self._shards.engines.values()))
        for listener in self._listeners:
            listener.turned(self._shards, status, settled)

    def _has_alerts(self) -> bool:
        return any(held.output.alerts for held in self._held.values())

    def _has_evidence(self) -> bool:
        recorders = (held.engine.recorder for held in self._held.values())
        return any(each and each.evidence.has_points for each in recorders)

    def _has_news(self) -> bool:
        has_evidence = self._has_evidence() and self._schedule.evidence_is_due(False)
        return self._uncommitted or self._has_alerts() or has_evidence

    def _can_step(self) -> bool:
        return self._backend.is_saving and not self._backend.is_throttled

    def _is_checkpoint_due(self) -> bool:
        return self._must_checkpoint() or (
            self._is_unsaved() and self._schedule.checkpoint_is_due()
        )

    def _is_unsaved(self) -> bool:
        return self._unsaved or any(held.engine.journal.entries for held in self._held.values())

    def _must_checkpoint(self) -> bool:
        return any(held.engine.must_checkpoint for held in self._held.values())

    def _has_idled(self, status: Status) -> bool:
        if not status.ready:
            self._active = monotonic()
            return False
        grace = 0.0 if status.caught_up else UNREACHABLE_GRACE
        is_settled = not self._backend.endless or self._endings.settled_at >= self._active
        return is_settled and monotonic() - self._active >= self._until_idle + grace
