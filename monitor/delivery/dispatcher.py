"""Draining the outbox into sinks, beside the pipeline. Every retry happens here."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from monitor.clients.backoff import FIRST, backoff
from monitor.core.alert import Alert
from monitor.core.errors import PermanentError, RetryableError
from monitor.delivery.outbox import PAGERS, Outbox, setting_of
from monitor.delivery.sinks.base import Sink
from monitor.delivery.staleness import MAX_HOLD, InputClock, StaleFilter
from monitor.detect.view import EngineView

LAST_TRIES = 3.0
"""Seconds for which a failing target is still tried once the dispatcher is closing."""
STUCK_AFTER = 30.0
"""Seconds in one send that count as a problem. A pipe that nobody reads gives no error."""
REMIND_EVERY = 30.0

log = logging.getLogger(__name__)


class TargetStatus(NamedTuple):
    setting: str
    name: str
    problem: str | None
    waiting: int
    failures: int
    refused: int
    """Messages that were dropped because the target will never take them."""
    counts: Mapping[str, int]
    """The sink's own."""


class Dispatcher:
    """Delivers each message at least once and in order, with one thread for each sink."""

    def __init__(
        self, outbox: Outbox, sinks: Mapping[str, Sink], clock: InputClock, stale_after: float
    ) -> None:
        self.clock = clock
        self._workers = [_Worker(outbox, *pair, clock, stale_after) for pair in sinks.items()]
        self._open_since: dict[str, float] = {}
        self._reminded, self._is_owed_reminder = -math.inf, True
        for worker in self._workers:
            worker.start()

    def wake(self) -> None:
        """Say that the outbox has new messages."""
        for worker in self._workers:
            worker.news.set()

    def shards_changed(self, lost: bool) -> None:
        self.clock.fall_behind()
        self._is_owed_reminder = True
        for worker in self._workers if lost else ():
            worker.reminders.append(None)

    def remind(self, engines: Sequence[EngineView]) -> None:
        """Show the open incidents to sinks that resend them. Call it while all are committed.

        A stalled loop therefore resends nothing, nor keeps firing what another worker resolved.
        """
        now, caught_up = time.monotonic(), self.clock.caught_up.is_set()
        workers = [worker for worker in self._workers if worker.sink.interval]
        if workers and (
            now - self._reminded >= REMIND_EVERY or (caught_up and self._is_owed_reminder)
        ):
            alerts = [alert for engine in engines for alert in engine.open_alerts()]
            since = self._open_since = {a.id: self._open_since.get(a.id, now) for a in alerts}
            for worker in workers:
                worker.reminders.append(
                    [a for a in alerts if caught_up or now - since[a.id] >= MAX_HOLD]
                )
                worker.news.set()
            self._reminded = now
            self._is_owed_reminder &= not caught_up

    def check(self) -> None:
        """Raise the error that ended a delivery for good, such as a closed standard output."""
        for worker in self._workers:
            if worker.failure:
                raise worker.failure

    def status(self) -> list[TargetStatus]:
        return [worker.status() for worker in self._workers]

    def close(self, timeout: float | None = None) -> str | None:
        """Deliver for at most `timeout` seconds. Return how many are left and why, if any are."""
        deadline = None if timeout is None else time.monotonic() + timeout
        if self.clock.is_live():
            self.clock.note(caught_up=True)
        for worker in self._workers:
            worker.closing.set()
            worker.news.set()
        for worker in self._workers:
            worker.join(None if deadline is None else max(0, deadline - time.monotonic()))
            worker.abandoned = True
        self.check()
        targets = [
            each._replace(waiting=each.waiting + worker.in_memory)
            for each, worker in zip(self.status(), self._workers, strict=True)
        ]
        # One peer of an Alertmanager cluster is enough to page.
        if any(each.setting == "alertmanager" and not each.waiting for each in targets):
            targets = [each for each in targets if each.setting != "alertmanager"]
        waiting = sum(each.waiting for each in targets)
        cause = "; ".join(each.problem for each in targets if each.problem)
        return f"({waiting:,}): {cause or 'the targets are slow'}" if waiting else None


class _Worker(threading.Thread):
    def __init__(
        self, outbox: Outbox, queue: str, sink: Sink, clock: InputClock, stale_after: float
    ) -> None:
        super().__init__(name=f"deliver-{queue}", daemon=True)
        self.sink, self.abandoned = sink, False
        self.news, self.closing = threading.Event(), threading.Event()
        self.reminders: deque[list[Alert] | None] = deque(maxlen=16)
        self.failure: Exception | None = None
        self.in_memory = 0
        """Messages that overflowed from the outbox, and are not yet delivered."""
        self._outbox, self._queue, self._clock = outbox, queue, clock
        self._filter = StaleFilter(clock, stale_after if setting_of(queue) in PAGERS else math.inf)
        self._waiting = partial(outbox.waiting, queue)
        self._problem: str | None = None
        self._failures = self._refused = self._unacknowledged = 0
        self._sending_since = math.inf

    def status(self) -> TargetStatus:
        sink, problem = self.sink, self._problem or self.sink.problem
        if not problem and time.monotonic() - self._sending_since > STUCK_AFTER:
            problem = f"messages have waited over {STUCK_AFTER:g} s for {sink.name} to take them"
        counts = self._waiting(), self._failures, self._refused, sink.counts()
        return TargetStatus(setting_of(self._queue), sink.name, problem, *counts)

    def run(self) -> None:
        try:
            while True:
                self.news.clear()
                last_round = self.closing.is_set()
                if not self._drain() or last_round:
                    break
                # While an incident is held, each commit would have the queue read again in vain.
                holding = self._filter.is_holding
                self._clock.caught_up.wait(1) if holding else self.news.wait(self.sink.interval)
            if self._filter.is_holding and not self._problem:
                self._problem = f"kept from {self.sink.name}: unread input may end the incidents"
            self.sink.close()
        except Exception as error:
            self.failure = error

    def _drain(self) -> bool:
        """Send all that can go now. Return False on giving up, which only happens when closing."""
        pauses, patience = backoff(), LAST_TRIES
        while patience > 0 and not self.abandoned:
            began = time.monotonic()
            try:
                if not self._deliver_batch():
                    return True
                pauses, patience = backoff(), LAST_TRIES
            except RetryableError as error:
                if self._problem is None:
                    log.warning("cannot deliver to %s: %s; will keep trying", self.sink.name, error)
                self._problem = f"cannot deliver to {self.sink.name}: {error}"
                self._failures += 1
                if self.closing.is_set():
                    time.sleep(FIRST)
                    patience -= time.monotonic() - began if self._waiting() else math.inf
                elif not self._is_overflowing():
                    self.closing.wait(next(pauses))
        return False

    def _is_overflowing(self) -> bool:
        """Whether a full batch can move into the memory of a sink whose target is down."""
        can_move = self.sink.interval and not (self._filter.is_holding or self._unacknowledged)
        return bool(can_move) and self._waiting() >= self.sink.batch_size

    def _deliver_batch(self) -> bool:
        """Return whether there may be more."""
        self._acknowledge()
        batch = self._filter.select(partial(self._outbox.peek, self._queue), self.sink.batch_size)
        # Taken after the messages and applied before them, so that none undoes a later message.
        while self.reminders:
            self.sink.remind(self.reminders.popleft())
        places = [at for at, message in enumerate(batch) if message]
        try:
            self._sending_since, sent = time.monotonic(), None
            if places or self.sink.interval:
                sent = self.sink.send(list(filter(None, batch)))
            if sent is not None:
                batch, places = batch[: [*places, len(batch)][sent]], places[:sent]
            self._unacknowledged, self.in_memory = len(batch), 0
        except PermanentError as error:
            log.error("%s refused a message, which is dropped: %s", self.sink.name, error)
            self._refused += 1
            self._unacknowledged = places[error.handled] + 1
        except RetryableError as error:
            self._unacknowledged = [*places, len(batch)][error.handled]
            if self.sink.interval and len(batch) >= self.sink.batch_size:
                # A dead peer must not fill the outbox, which would stop a Kafka worker's input.
                self._unacknowledged, self.in_memory = len(batch), self.in_memory + len(places)
            raise
        finally:
            self._sending_since = math.inf
            self._acknowledge()
        if skipped := len(batch) - len(places):
            log.info(
                "Kept %d alerts from %s: their incidents are long over", skipped, self.sink.name
            )
        if self._problem:
            log.info("delivering to %s again", self.sink.name)
        self._problem = None
        return self._waiting() > 0 and not self._filter.is_holding

    def _acknowledge(self) -> None:
        # Kept apart from sending, so that an outbox on a full disk does not cause repeats.
        if self._unacknowledged and not self.abandoned:
            self._outbox.acknowledge(self._queue, self._unacknowledged)
        self._unacknowledged = 0
