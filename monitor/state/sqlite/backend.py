"""The backend for files and pipes."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from monitor.config import Settings
from monitor.core.batch import Batch
from monitor.core.errors import ConfigError, MonitorError, StateError
from monitor.delivery.base import Message, Route, messages_for
from monitor.delivery.dispatcher import Dispatcher
from monitor.delivery.sinks import open_sinks
from monitor.delivery.sinks.lines import FileSink, StdoutSink, bundled
from monitor.formats import expand, read_batches
from monitor.sources.base import Losses, OnePass, Source
from monitor.sources.files.records import Checkpoint, Progress
from monitor.sources.files.replay import replay
from monitor.sources.files.tail import Tail
from monitor.sources.pipe import Pipe, is_pipe
from monitor.state.backend import Output, Polled, Status
from monitor.state.shards import Shards
from monitor.state.sqlite.database import Store
from monitor.state.sqlite.folder import (
    DATABASE,
    FolderLock,
    Saved,
    StorageError,
    absolute,
    open_saved,
    refusal,
    state_folder,
)
from monitor.state.sqlite.journal import JournalBudget

SHARD = 0
FIRST_RETRY, LAST_RETRY = 0.5, 10.0
CLOSING_TIME = 10.0

log = logging.getLogger(__name__)


class SqliteBackend:
    def __init__(self, settings: Settings, shards: Shards) -> None:
        self.shards, self._settings = shards, settings
        self._input = str(settings.running.input)
        self._folder = state_folder(settings.running)
        self._awaits_input = settings.running.follow or is_pipe(self._input)
        self.endless = self._awaits_input
        self._progress, self._losses = Progress(), Losses()
        self._replay: Iterator[Batch] | None = None
        self._uncommitted = False
        self._failure: str | None = None
        self._retry_at, self._retry_after = 0.0, FIRST_RETRY
        self._check_input()
        with ExitStack() as cleanup:
            if self._folder:
                cleanup.callback(FolderLock(self._folder).close)
            saved = self._restore_engine()
            self._source = self._open_source(saved)
            cleanup.callback(lambda: self._source.close())
            self._sinks = open_sinks(settings)
            self._store = Store(self._folder)
            cleanup.callback(self._store.close)
            self._dispatcher = Dispatcher(self._store, self._sinks)
            self._cleanup = cleanup.pop_all()
        if self._folder:
            log.info("%s state in %s", "Resuming from" if saved.pages else "Keeping", self._folder)
        self._begin_replay(saved)

    def poll(self, timeout: float) -> Sequence[Polled]:
        self._dispatcher.check()
        if SHARD not in self.shards.engines and not self._recover(timeout):
            return []
        if self._replay is not None:
            if (batch := next(self._replay, None)) is not None:
                return [Polled(SHARD, batch, replay=True)]
            self._replay = None
        batch = self._read(timeout)
        if batch is not None:
            self._uncommitted = True
            self._dispatcher.heard(batch)
        # Series do not fall silent because a pipe has come to its end.
        self.endless = self._awaits_input and not self._source.finished
        if not (self._source.caught_up and self._uncommitted):
            self._dispatcher.set_caught_up(self._source.caught_up)
        if self._progress and not self._uncommitted:
            self.commit([], checkpoint=False)  # Files moved, which the pipeline does not see.
        return [] if batch is None else [Polled(SHARD, batch)]

    def commit(self, output: Sequence[Output], checkpoint: bool) -> bool:
        engine = self.shards.engines.get(SHARD)
        if engine is None or self._replay is not None:
            return engine is not None  # A replay has nothing new, and its journal must stay whole.
        messages = self._messages(output)
        saving = None
        if not self._folder:
            engine.must_checkpoint = False
        elif checkpoint or engine.must_checkpoint or not self._has_checkpoint:
            saving = Checkpoint.of(engine)
        try:
            self._store.commit(messages, self._progress, saving)
        except StorageError as error:
            self._fail(error)
            return False
        self._note_commit(saving)
        self._dispatcher.set_caught_up(self._source.caught_up)
        if any(messages.values()):
            self._dispatcher.wake()
        return True

    def status(self) -> Status:
        ready = SHARD in self.shards.engines and self._replay is None
        losses = dict(self._losses)
        if refused := self._dispatcher.refused:
            losses["refused_by_target"] = refused
        own = [self._failure] if self._failure else []
        return Status(
            ready=ready,
            caught_up=ready and self._source.caught_up,
            finished=ready and self._source.finished,
            lag=self._source.lag(),
            outbox_depth=self._waiting(),
            problems=[*own, *self._source.problems(), *self._dispatcher.problems],
            losses=losses,
        )

    def close(self) -> None:
        with self._cleanup:
            # Without state there is no next run to deliver the rest.
            hurry = self._folder and not self._source.finished
            self._dispatcher.close(CLOSING_TIME if hurry else None)
        if self._failure:
            raise MonitorError(f"{self._failure}; make room and run again")
        if not (waiting := self._waiting()):
            return
        cause = "; ".join(self._dispatcher.problems) or "the targets are slow"
        if not self._folder:
            raise MonitorError(f"messages were not delivered ({waiting:,}): {cause}")
        message = f"messages wait in {self._folder} for the next run ({waiting:,}): {cause}"
        if self._source.finished:
            raise MonitorError(message)
        log.warning("%s", message)

    def _messages(self, output: Sequence[Output]) -> dict[Route, list[Message]]:
        alerts = [alert for part in output for alert in part.alerts]
        rejects = [reject for part in output for reject in part.rejects]
        return {
            route: bundled(rejects)
            if route == "rejects" and isinstance(sink, FileSink | StdoutSink)
            else messages_for(route, alerts, rejects)
            for route, sink in self._sinks.items()
        }

    def _waiting(self) -> int:
        return sum(self._store.waiting[route] for route in self._sinks)

    def _check_input(self) -> None:
        running = self._settings.running
        for key, target in (("alerts", running.alerts), ("rejects", running.rejects)):
            if target and target != "-" and absolute(target) == absolute(self._input):
                raise ConfigError(f"{key} would be written into the input; name another file")
        if not running.follow and not is_pipe(self._input):
            expand([self._input])

    def _restore_engine(self) -> Saved:
        if not self._folder:
            self.shards.open(SHARD, {})
            return Saved()
        with open_saved(self._folder, locked=True) as saved:
            try:
                self.shards.open(SHARD, saved.pages)
            except StateError as error:
                raise refusal(self._folder, str(error)) from error
        self._has_checkpoint = bool(saved.pages)
        return saved

    def _open_source(self, saved: Saved) -> Source:
        running, reading = self._settings.running, self._settings.reading
        if is_pipe(self._input):
            return Pipe(self._input, reading, self._progress, running.follow)
        ours = {absolute(target) for target in (running.alerts, running.rejects) if target}
        ours.add(os.path.realpath("/dev/stdout"))
        if self._folder:
            ours |= {absolute(f"{self._folder / DATABASE}{end}") for end in ("", "-wal", "-shm")}
            return Tail(self._settings, saved, self._progress, ours, self._losses)
        paths = [str(path) for path in expand([self._input]) if absolute(str(path)) not in ours]
        return OnePass(read_batches(reading, paths))

    def _begin_replay(self, saved: Saved) -> None:
        if saved.spans:
            self._replay = replay(
                saved, self._settings.reading, self._losses, self._source.relocate
            )
        self._journal = JournalBudget(self._awaits_input, inherited=bool(saved.spans))

    def _read(self, timeout: float) -> Batch | None:
        spans, known = self._progress.spans, len(self._progress.spans)
        batch = self._source.read(timeout)
        if not self._folder:
            spans.clear()
        self._journal.admit(spans[known:], self._source)
        if self._journal.needs_checkpoint(self._source):
            self.shards.engines[SHARD].must_checkpoint = True
        return batch

    def _note_commit(self, checkpoint: Checkpoint | None) -> None:
        if self._failure and (self._uncommitted or self._source.caught_up):
            log.info("Writing state again")
            self._failure, self._retry_after = None, FIRST_RETRY
        self._progress.clear()
        self._uncommitted = False
        if checkpoint:
            self._has_checkpoint = True
            self._journal.note(checkpoint)

    def _fail(self, error: StorageError) -> None:
        """Drop all that was not stored. An endless run tries again from the last commit."""
        if not (self._folder and self._awaits_input):
            raise MonitorError(f"{error}; make room and run again") from error
        if not self._failure:
            log.error("%s; reading is paused until there is room", error)
        self._failure, self._retry_at = str(error), time.monotonic() + self._retry_after
        self._retry_after = min(2 * self._retry_after, LAST_RETRY)
        if isinstance(self._source, Pipe):
            self._source.rewind()
        self._progress.clear()
        self._uncommitted = False
        self.shards.drop(SHARD)

    def _recover(self, timeout: float) -> bool:
        if (remaining := self._retry_at - time.monotonic()) > 0:
            time.sleep(min(timeout, remaining))
            return False
        try:
            saved = self._restore_engine()
        except StorageError as error:
            self._fail(error)
            return False
        if not isinstance(self._source, Pipe):
            self._source.close()
            self._source = self._open_source(saved)
        self._begin_replay(saved)
        return True
