"""Reading files from stored positions: to their end, or on and on as they grow."""

import logging
import time
from collections import deque
from collections.abc import Collection, Iterable

from monitor.backends.local.cadence import Cadence
from monitor.backends.local.decoders import Decoders
from monitor.backends.local.folder import Saved
from monitor.backends.local.listing import stat_file
from monitor.backends.local.reader import DisplacedError, Reader
from monitor.backends.local.records import Progress
from monitor.backends.local.source import Losses, Source
from monitor.backends.local.tracker import Tracker
from monitor.batch import Batch
from monitor.config import Settings
from monitor.errors import InputError, MonitorError

TICK = 0.02
"""Seconds between looks at the `WATCHED` files that grew last. Sweeps look at all known files,
and scans also look for new and rotated ones."""
WATCHED, KEPT_OPEN = 16, 128
QUIET_NS = 5 * 10**9
"""How long a renamed file must be still before a last line with no line end counts as whole."""

log = logging.getLogger(__name__)


class Tail(Source):
    def __init__(
        self,
        settings: Settings,
        saved: Saved,
        progress: Progress,
        ours: Collection[str],
        losses: Losses,
    ) -> None:
        self._follow = settings.running.follow
        pattern = str(settings.running.input)
        self._tracker = Tracker(pattern, Decoders(settings.reading), saved, progress, ours, losses)
        self._layouts = {c.home: c.decoder for c in saved.cursors if c.records and c.decoder}
        self._queue: deque[Reader] = deque()
        self._ended: deque[Reader] = deque()
        self._recent: dict[Reader, None] = {}
        self._unreadable: dict[Reader, tuple[int, str]] = {}
        self._lag: dict[str, int] = {}
        self._scans, self._sweeps = Cadence(), Cadence()
        self._displaced = False
        self.caught_up = self.finished = False
        self._scan()
        if self._follow and not self._tracker.readers:
            log.info("Waiting for %s to appear", pattern)

    def read(self, timeout: float) -> Batch | None:
        deadline = time.monotonic() + timeout
        while True:
            if self._follow or self._displaced:
                self._look()
            batch = self._next_batch()
            self.caught_up = not (self._queue or self._ended or self._displaced)
            self.finished = self.caught_up and not self._follow
            remaining = deadline - time.monotonic()
            if batch is not None or self.finished or remaining <= 0:
                return batch
            if self.caught_up:
                time.sleep(min(TICK, remaining))

    def relocate(self) -> None:
        self._scan()

    def lag(self) -> dict[str, int]:
        return dict(self._lag)

    def problems(self) -> list[str]:
        return [problem for _, problem in self._unreadable.values()]

    def close(self) -> None:
        for reader in self._tracker.readers.values():
            reader.close()

    def _look(self) -> None:
        if self._displaced or self._scans.is_due():
            self._scan()
        elif not self._queue:
            watched = list(self._recent)[-WATCHED:]
            changed = self._changed(watched)
            if len(self._tracker.readers) > len(watched) and self._sweeps.is_due():
                with self._sweeps.timing():
                    changed = self._changed(self._tracker.readers.values())
                    self._sweeps.busy = bool(changed)
            # Until a file has given a record, only its copy shows that it was truncated.
            young = not all(reader.cursor.records for reader in changed)
            if young or any(map(self._tracker.is_replaced, watched)):
                self._scan()
            elif changed:
                self._enqueue({*watched, *changed})

    def _changed(self, readers: Iterable[Reader]) -> list[Reader]:
        return [each for each in readers if each.refresh() and not self._still_unreadable(each)]

    def _scan(self) -> None:
        tracker, self._displaced = self._tracker, False
        with self._scans.timing():
            self._ended.extend(tracker.scan())
            self._enqueue(tracker.readers.values())
            self._scans.busy = bool(self._queue)
        for known in (self._recent, self._unreadable):
            for reader in [each for each in known if each.cursor.gone]:
                del known[reader]
        if not self._recent:
            newest = sorted(tracker.readers.values(), key=lambda each: each.cursor.modified_ns)
            self._recent = dict.fromkeys(newest[-WATCHED:])
        self._lag = dict.fromkeys((reader.cursor.name for reader in list(self._recent)[-1:]), 0)
        for reader in self._queue:
            self._lag[reader.cursor.name] = self._lag.get(reader.cursor.name, 0) + reader.unread()

    def _enqueue(self, readers: Collection[Reader]) -> None:
        # Newest first: whatever an older file got before a newer one grew is then within reach.
        self._queue.clear()
        for reader in sorted(readers, key=self._tracker.order, reverse=True):
            if (reader.refresh() or self._is_over(reader)) and not self._still_unreadable(reader):
                self._queue.appendleft(reader)

    def _next_batch(self) -> Batch | None:
        while self._ended:
            try:
                return self._ended.popleft().flush()
            except MonitorError as error:
                log.warning("%s", error)
        while self._queue:
            reader = self._queue[0]
            try:
                batch = self._read(reader)
            except (DisplacedError, FileNotFoundError):
                self._displaced = True
                return None
            except (MonitorError, OSError) as error:
                self._set_aside(self._queue.popleft(), error)
                continue
            if batch is not None:
                return batch
        return None

    def _read(self, reader: Reader) -> Batch | None:
        cursor = reader.cursor
        self._keep_open(reader)
        may_lack_header = reader.rotated or not reader.packed
        if may_lack_header and not cursor.offset and cursor.home in self._layouts:
            reader.inherit(self._layouts[cursor.home])
        unread = reader.unread()
        if reader.has_news():
            batch = reader.read()
        elif self._is_over(reader) and self._takes_last_line(reader):
            batch = reader.flush()
        else:
            self._queue.popleft()
            return None
        if not reader.has_news() and not self._is_over(reader):
            self._queue.popleft()
        if cursor.records and cursor.decoder:
            self._layouts[cursor.home] = cursor.decoder
        if cursor.name in self._lag:
            self._lag[cursor.name] = max(self._lag[cursor.name] - unread + reader.unread(), 0)
        self._unreadable.pop(reader, None)
        return batch

    def _is_over(self, reader: Reader) -> bool:
        """Whether a file ends in a line without a line end, to which nothing will be added."""
        cursor = reader.cursor
        if cursor.flushed or not cursor.drained:
            return False
        if not self._follow or cursor.cut or reader.packed:
            return True
        successor = reader.rotated and stat_file(cursor.home)
        moved_on = successor and successor.st_size > 0
        return bool(moved_on) and time.time_ns() - cursor.modified_ns > QUIET_NS

    def _takes_last_line(self, reader: Reader) -> bool:
        if self._follow or reader.rotated or reader.last_line_is_whole():
            return True
        log.warning("The last line of %s is unfinished; the next run reads it", reader.cursor.name)
        return False

    def _keep_open(self, reader: Reader) -> None:
        self._recent.pop(reader, None)
        self._recent[reader] = None
        if len(self._recent) > KEPT_OPEN:
            oldest = next(iter(self._recent))
            del self._recent[oldest]
            oldest.close()

    def _set_aside(self, reader: Reader, error: MonitorError | OSError) -> None:
        """One bad file among many, or one that is still being written, must not stop the rest."""
        cursor = reader.cursor
        if isinstance(error, OSError):
            error = InputError(f"cannot read {cursor.path}: {error.strerror}")
        alone = len(self._tracker.readers) == 1 and not self._layouts
        if not self._follow or (alone and not reader.packed):
            raise error
        if reader not in self._unreadable:
            log.warning("%s; will try again when the file changes", error)
        self._unreadable[reader] = reader.stat.st_ctime_ns if reader.stat else 0, str(error)

    def _still_unreadable(self, reader: Reader) -> bool:
        noted = self._unreadable.get(reader)
        return bool(noted and reader.stat and noted[0] == reader.stat.st_ctime_ns)
