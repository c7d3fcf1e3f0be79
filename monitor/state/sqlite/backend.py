"""Reading a source, and storing its progress with the models and the outbox."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from monitor.clients.backoff import backoff
from monitor.config import Settings
from monitor.core.batch import Batch
from monitor.core.errors import MonitorError
from monitor.delivery.dispatcher import Dispatcher
from monitor.delivery.outbox import Message, setting_of, targets
from monitor.delivery.sinks import open_sinks
from monitor.delivery.sinks.lines import FileSink, StdoutSink, bundled
from monitor.delivery.staleness import InputClock
from monitor.detect.engine import Engine
from monitor.detect.journal import Journal
from monitor.detect.recorder import Note
from monitor.history import History
from monitor.sources import source_class, source_kind
from monitor.sources.base import Progress, Source
from monitor.state.backend import CLOSING_TIME, Output, Polled, Shards, Status
from monitor.state.checkpoints import Checkpoints, StepSize
from monitor.state.sqlite.archive import FolderArchive
from monitor.state.sqlite.commands import FolderCommands
from monitor.state.sqlite.database import Database, Saving
from monitor.state.sqlite.folder import FolderLock, database_files, state_folder
from monitor.state.sqlite.last_commit import Saved, Setup, StorageError, open_saved

SHARD = 0
LEAST_ROOM = 64 << 20
"""For the journal."""
ROOM_PER_CHECKPOINT_BYTE = 2
"""Large models get more room, or what piles up during one checkpoint would force the next."""

log = logging.getLogger(__name__)


class SqliteBackend:
    is_throttled = False

    def __init__(self, settings: Settings, shards: Shards) -> None:
        self.shards, self._settings = shards, settings
        self._address, self._follow = str(settings.running.input), settings.running.is_followed
        self._kind = source_kind(self._address)
        source_class(self._kind).check(self._address, settings, self._follow)
        self._folder = state_folder(settings.running)
        self._progress = Progress(room=LEAST_ROOM, state_files=database_files(self._folder))
        self._replay: Iterator[Batch] | None = None
        self._uncommitted = self._rewound = False
        self._step_size, self._checkpoint_bytes = StepSize(), 0
        self._failure: str | None = None
        self._stored_kind: str | None = None
        self._retry_at, self._pauses = 0.0, backoff()
        with ExitStack() as cleanup:
            if self._folder:
                cleanup.callback(FolderLock(self._folder).close)
            self._commands = FolderCommands(self._folder)
            cleanup.callback(self._commands.close)
            shards.model.start(self._commands)
            saved = self._restore()
            self._source = self._open_source()
            cleanup.callback(lambda: self._source.close())
            self._sinks = open_sinks(targets(settings), settings)
            self._database = Database(self._folder, list(self._sinks))
            cleanup.callback(self._database.close)
            stale_after = settings.paging.stale_after
            self.dispatcher = Dispatcher(self._database, self._sinks, InputClock(), stale_after)
            self._cleanup = cleanup.pop_all()
        self.endless = self._awaits_input = self._source.endless
        archive = FolderArchive(self._folder) if self._folder else self._database
        is_asked = self._folder or settings.observing.listen or self._follow
        self.history = History(archive, self._commands) if is_asked else None
        if self._folder:
            log.info("%s state in %s", "Resuming from" if saved.setup else "Keeping", self._folder)

    @property
    def is_saving(self) -> bool:
        return SHARD in self.shards.engines and self._replay is None and self._checkpoints.is_busy

    def poll(self, timeout: float) -> Sequence[Polled]:
        self.dispatcher.check()
        if SHARD not in self.shards.engines and not self._recover(timeout):
            return []
        if self._replay is not None:
            if (batch := next(self._replay, None)) is not None:
                return [Polled(SHARD, batch, replay=True)]
            self._replay = None
        if self._settings is not self.shards.policy.settings:
            self._settings = self.shards.policy.settings
            self._source.adopt(self._settings)
        batch, progress = self._source.read(timeout), self._progress
        self._uncommitted |= batch is not None
        self.endless = self._source.endless
        if not self._folder:
            progress.clear()
        elif progress.recorded > progress.room or (progress.has_gaps and self._source.caught_up):
            self._checkpoints.is_wanted = True
        if progress.positions and not self._uncommitted:
            self._store({}, None)  # Files moved, which the pipeline does not see.
        return [] if batch is None else [Polled(SHARD, batch)]

    def commit(self, output: Sequence[Output], checkpoint: bool) -> bool:
        engine, started = self.shards.engines.get(SHARD), time.monotonic()
        if engine is None or self._replay is not None:
            return engine is not None  # A replay has nothing new, and its journal must stay whole.
        notes = [note for part in output for note in part.notes]
        if not self._folder:
            engine.must_checkpoint, engine.journal = False, Journal()
            return self._store(self._messages(output), None, notes)
        saving = self._next_step(engine, checkpoint)
        stored = self._store(self._messages(output), saving, notes)
        self._step_size.note(saving.step.size, time.monotonic() - started)
        return stored

    def _next_step(self, engine: Engine, checkpoint: bool) -> Saving:
        progress, checkpoints = self._progress, self._checkpoints
        # A journal is read by the kind of source that `setup` names.
        is_foreign = self._stored_kind not in (None, self._kind)
        checkpoints.is_wanted |= checkpoint or self._stored_kind != self._kind
        if begins := checkpoints.is_due(engine):
            checkpoints.begin(engine)
            self._setup, self._checkpoint_bytes = Setup.of(engine.policy.settings, self._kind), 0
            progress.recorded, progress.has_gaps = 0, False
        step = checkpoints.whole() if is_foreign else checkpoints.step(self._step_size.bytes)
        self._checkpoint_bytes += step.size
        progress.room = max(progress.room, ROOM_PER_CHECKPOINT_BYTE * self._checkpoint_bytes)
        setup = self._setup if step.root or not self._stored_kind else None
        self._stored_kind = self._kind
        return Saving(step, engine.journal.entries, setup, begins)

    def _store(
        self, messages: dict[str, list[Message]], saving: Saving | None, notes: Sequence[Note] = ()
    ) -> bool:
        try:
            self._database.commit(messages, self._progress, saving, notes)
        except StorageError as error:
            self._fail(error)
            return False
        if self._failure and (self._uncommitted or self._source.caught_up):
            log.info("Writing state again")
            self._failure, self._pauses = None, backoff()
        self._progress.clear()
        self._uncommitted = False
        if any(messages.values()):
            self.dispatcher.wake()
        return True

    def status(self) -> Status:
        ready, source = SHARD in self.shards.engines and self._replay is None, self._source
        return Status(
            ready=ready,
            caught_up=ready and source.caught_up,
            finished=ready and source.finished,
            saving=self.is_saving,
            lag=source.lag(),
            lag_unit=source.lag_unit,
            targets=self.dispatcher.status(),
            problems=[*filter(None, [self._failure, self._commands.problem]), *source.problems()],
            losses=dict(self._progress.losses),
        )

    def close(self) -> None:
        with self._cleanup:
            # Without state there is no next run to deliver the rest.
            hurry = self._folder and not self._source.finished
            left = self.dispatcher.close(CLOSING_TIME if hurry else None)
        if self._failure:
            raise MonitorError(f"{self._failure}; make room and run again")
        if left and not self._folder:
            raise MonitorError(f"messages were not delivered {left}")
        if left and not hurry:
            raise MonitorError(f"messages wait in {self._folder} for the next run {left}")
        if left:
            log.warning("messages wait in %s for the next run %s", self._folder, left)

    def _messages(self, output: Sequence[Output]) -> dict[str, list[Message]]:
        alerts = [alert for part in output for alert in part.alerts]
        rejects = [reject for part in output for reject in part.rejects]
        return {
            queue: bundled(rejects)
            if setting_of(queue) == "rejects" and isinstance(sink, FileSink | StdoutSink)
            else self.dispatcher.clock.messages(queue, alerts, rejects)
            for queue, sink in self._sinks.items()
        }

    def _restore(self) -> Saved:
        with open_saved(self._folder, locked=True) as saved:
            self._checkpoints = Checkpoints(saved.pages)
            self.shards.open(SHARD, saved.pages).begin_replay(saved.entries)
        self._stored_kind = saved.setup.source if saved.setup else None
        self._progress.stored, self._progress.has_gaps = saved.positions, bool(saved.journal)
        self._progress.recorded = 0
        replay = saved.replay(self._settings.reading, self._progress.losses)
        self._replay = replay if saved.journal else None
        return saved

    def _open_source(self) -> Source:
        kind = source_class(self._kind)
        return kind.open(self._address, self._settings, self._progress, self._follow)

    def _fail(self, error: StorageError) -> None:
        """Drop all that was not stored. An endless run tries again from the last commit."""
        if not (self._folder and self._awaits_input):
            raise MonitorError(f"{error}; make room and run again") from error
        if not self._failure:
            log.error("%s; reading is paused until there is room", error)
        self._failure, self._retry_at = str(error), time.monotonic() + next(self._pauses)
        self._rewound, self._uncommitted = self._source.rewind(), False
        self._progress.clear()
        self.shards.drop(SHARD)

    def _recover(self, timeout: float) -> bool:
        if (remaining := self._retry_at - time.monotonic()) > 0:
            time.sleep(min(timeout, remaining))
            return False
        try:
            self._restore()
        except StorageError as error:
            self._fail(error)
            return False
        if not self._rewound:
            self._source.close()
            self._source = self._open_source()
        return True
