"""Reading files from stored positions: to their end, or on and on as they grow."""

import logging
import os
import time
from collections import deque
from collections.abc import Collection, Iterable

from monitor.config import Settings
from monitor.core.batch import Batch
from monitor.core.errors import InputError, MonitorError
from monitor.sources.base import Progress, Source
from monitor.sources.files.file import DisplacedError, TailedFile
from monitor.sources.files.listing import stat_file
from monitor.sources.files.throttle import Throttle
from monitor.sources.files.tracker import Tracker

TICK = 0.02
"""Seconds between looks at the `WATCHED` files that grew last. Sweeps look at all known files,
and scans also look for new and rotated ones."""
WATCHED, KEPT_OPEN = 16, 128
QUIET_NS = 5 * 10**9
"""How long a renamed file must be still before a last line with no line end counts as whole."""

log = logging.getLogger(__name__)


class Tail(Source):
    def __init__(self, address: str, settings: Settings, progress: Progress, follow: bool) -> None:
        super().__init__(address, settings, progress, follow)
        ours = {*settings.running.written, *progress.state_files, os.path.realpath("/dev/stdout")}
        self._tracker = Tracker(address, settings.reading, progress, ours)
        self._layouts = {
            c.home: c.decoder for c in self._tracker.cursors if c.records and c.decoder
        }
        self._queue: deque[TailedFile] = deque()
        self._ended: deque[TailedFile] = deque()
        self._recent: dict[TailedFile, None] = {}
        self._unreadable: dict[TailedFile, tuple[int, str]] = {}
        self._lag: dict[str, int] = {}
        self._scans, self._sweeps = Throttle(), Throttle()
        self._displaced = False
        self._scan()
        if self.follow and not self._tracker.files:
            log.info("Waiting for %s to appear", address)

    def read(self, timeout: float) -> Batch | None:
        deadline = time.monotonic() + timeout
        while True:
            if self.follow or self._displaced:
                self._look()
            # Live lines are copied into the journal, since a rotation could take them away. A
            # large backlog is not, as one checkpoint at its end costs less.
            if self._queue and (
                not self.follow or sum(self._lag.values()) > self.progress.room / 2
            ):
                self.progress.has_gaps = True
            batch = self._next_batch()
            self.caught_up = not (self._queue or self._ended or self._displaced)
            self.finished = self.caught_up and not self.follow
            remaining = deadline - time.monotonic()
            if batch is not None or self.finished or remaining <= 0:
                return batch
            if self.caught_up:
                time.sleep(min(TICK, remaining))

    def lag(self) -> dict[str, int]:
        return dict(self._lag)

    def problems(self) -> list[str]:
        problems = [problem for _, problem in self._unreadable.values()]
        if self.follow and not self._tracker.has_input:
            problems.append(f"the input {self.address} is missing, so nothing is being read")
        return problems

    def close(self) -> None:
        self._tracker.close()

    def _look(self) -> None:
        if self._displaced or self._scans.is_due():
            self._scan()
        elif not self._queue:
            watched = list(self._recent)[-WATCHED:]
            changed = self._changed(watched)
            if len(self._tracker.files) > len(watched) and self._sweeps.is_due():
                with self._sweeps.timing():
                    changed = self._changed(self._tracker.files.values())
                    self._sweeps.busy = bool(changed)
            # Until a file has given a record, only its copy shows that it was truncated.
            young = not all(file.cursor.records for file in changed)
            if young or any(map(self._tracker.is_replaced, watched)):
                self._scan()
            elif changed:
                self._enqueue({*watched, *changed})

    def _changed(self, files: Iterable[TailedFile]) -> list[TailedFile]:
        return [each for each in files if each.refresh() and not self._still_unreadable(each)]

    def _scan(self) -> None:
        tracker, self._displaced = self._tracker, False
        with self._scans.timing():
            self._ended.extend(tracker.scan())
            self._enqueue(tracker.files.values())
            self._scans.busy = bool(self._queue)
        for known in (self._recent, self._unreadable):
            for file in [each for each in known if each.cursor.gone]:
                del known[file]
        if not self._recent:
            newest = sorted(tracker.files.values(), key=lambda each: each.cursor.modified_ns)
            self._recent = dict.fromkeys(newest[-WATCHED:])
        self._lag = dict.fromkeys((file.cursor.name for file in list(self._recent)[-1:]), 0)
        for file in self._queue:
            self._lag[file.cursor.name] = self._lag.get(file.cursor.name, 0) + file.unread()

    def _enqueue(self, files: Collection[TailedFile]) -> None:
        # Newest first: whatever an older file got before a newer one grew is then within reach.
        self._queue.clear()
        for file in sorted(files, key=self._tracker.order, reverse=True):
            if (file.refresh() or self._is_over(file)) and not self._still_unreadable(file):
                self._queue.appendleft(file)

    def _next_batch(self) -> Batch | None:
        while self._ended:
            try:
                return self._ended.popleft().flush()
            except MonitorError as error:
                log.warning("%s", error)
        while self._queue:
            file = self._queue[0]
            try:
                batch = self._read(file)
            except (DisplacedError, FileNotFoundError):
                self._displaced = True
                return None
            except (MonitorError, OSError) as error:
                self._set_aside(self._queue.popleft(), error)
                continue
            if batch is not None:
                return batch
        return None

    def _read(self, file: TailedFile) -> Batch | None:
        cursor = file.cursor
        self._keep_open(file)
        may_lack_header = file.rotated or not file.packed
        if may_lack_header and not cursor.offset and cursor.home in self._layouts:
            file.inherit(self._layouts[cursor.home])
        elif not cursor.offset and self._layouts:
            file.follow(next(reversed(self._layouts.values())))
        unread = file.unread()
        if file.has_news():
            batch = file.read()
        elif self._is_over(file) and self._takes_last_line(file):
            batch = file.flush()
        else:
            self._queue.popleft()
            return None
        if not file.has_news() and not self._is_over(file):
            self._queue.popleft()
        if cursor.records and cursor.decoder:
            self._layouts[cursor.home] = cursor.decoder
        if cursor.name in self._lag:
            self._lag[cursor.name] = max(self._lag[cursor.name] - unread + file.unread(), 0)
        self._unreadable.pop(file, None)
        return batch

    def _is_over(self, file: TailedFile) -> bool:
        """Whether a file ends in a line without a line end, to which nothing will be added."""
        cursor = file.cursor
        if cursor.flushed or not cursor.drained:
            return False
        if not self.follow or cursor.cut or file.packed:
            return True
        successor = file.rotated and stat_file(cursor.home)
        moved_on = successor and successor.st_size > 0
        return bool(moved_on) and time.time_ns() - cursor.modified_ns > QUIET_NS

    def _takes_last_line(self, file: TailedFile) -> bool:
        if self.follow or file.rotated or file.last_line_is_whole():
            return True
        log.warning("The last line of %s is unfinished; the next run reads it", file.cursor.name)
        return False

    def _keep_open(self, file: TailedFile) -> None:
        self._recent.pop(file, None)
        self._recent[file] = None
        if len(self._recent) > KEPT_OPEN:
            oldest = next(iter(self._recent))
            del self._recent[oldest]
            oldest.close()

    def _set_aside(self, file: TailedFile, error: MonitorError | OSError) -> None:
        """One bad file among many, or one that is still being written, must not stop the rest."""
        cursor = file.cursor
        if isinstance(error, OSError):
            error = InputError(f"cannot read {cursor.path}: {error.strerror}")
        alone = len(self._tracker.files) == 1 and not self._layouts
        if not self.follow or (alone and not file.packed):
            raise error
        if file not in self._unreadable:
            log.warning("%s; will try again when the file changes", error)
        self._unreadable[file] = file.stat.st_ctime_ns if file.stat else 0, str(error)

    def _still_unreadable(self, file: TailedFile) -> bool:
        noted = self._unreadable.get(file)
        return bool(noted and file.stat and noted[0] == file.stat.st_ctime_ns)
