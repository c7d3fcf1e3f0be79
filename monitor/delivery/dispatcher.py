"""Draining an outbox into sinks, beside the pipeline."""

import logging
import math
import threading
import time
from collections.abc import Mapping

from monitor.core.batch import Batch
from monitor.delivery.base import (
    Outbox,
    PermanentError,
    PostponedError,
    RetryableError,
    Route,
    Sink,
)
from monitor.delivery.staleness import Pace

FIRST_BACKOFF, LAST_BACKOFF = 0.1, 10.0
MAX_HOLD = 60.0
"""Seconds that a page is held at a time while the input catches up."""
LAST_TRIES = 3.0
"""Seconds for which a failing target is still tried once the dispatcher is closing."""
STUCK_AFTER = 30.0
"""Seconds in one send that count as a problem. A pipe that nobody reads gives no error."""

log = logging.getLogger(__name__)


class Dispatcher:
    """Delivers each message at least once and in order, with one thread for each sink.

    Call `wake` after a commit, `set_caught_up` and `check` on every turn, and `close` at the end.
    """

    def __init__(
        self, outbox: Outbox, sinks: Mapping[Route, Sink], max_hold: float = MAX_HOLD
    ) -> None:
        self._caught_up = threading.Event()
        self._pace = Pace()
        self._lanes = [
            _Lane(outbox, route, sink, self._caught_up, self._pace, max_hold if sink.pages else 0)
            for route, sink in sinks.items()
        ]
        for lane in self._lanes:
            lane.start()

    def heard(self, batch: Batch) -> None:
        """Show each new batch, by which a backlog is told from live input."""
        self._pace.heard(batch)

    def wake(self) -> None:
        """Say that the outbox has new messages."""
        for lane in self._lanes:
            lane.backlog |= not self._pace.is_live()
            lane.waiting.set()

    def set_caught_up(self, caught_up: bool) -> None:
        """Say whether the outbox holds the alerts of all the input so far. Pages wait for that."""
        self._pace.note(caught_up)
        if not caught_up:
            self._caught_up.clear()
        elif not self._caught_up.is_set():
            self._caught_up.set()

    def check(self) -> None:
        """Raise the error that ended a delivery for good, such as a closed standard output."""
        for lane in self._lanes:
            if lane.failure:
                raise lane.failure

    @property
    def problems(self) -> list[str]:
        return [problem for lane in self._lanes if (problem := lane.problem or lane.delay)]

    @property
    def refused(self) -> int:
        """How many messages were dropped because their target will never take them."""
        return sum(lane.refused for lane in self._lanes)

    def close(self, timeout: float | None = None) -> None:
        """Deliver what the targets will take, for at most `timeout` seconds, and close them."""
        deadline = None if timeout is None else time.monotonic() + timeout
        cut_short = not (self._caught_up.is_set() or self._pace.is_live())
        for lane in self._lanes:
            lane.cut_short = cut_short
            lane.closing.set()
            lane.waiting.set()
        self._caught_up.set()
        for lane in self._lanes:
            lane.join(None if deadline is None else max(0, deadline - time.monotonic()))
            lane.abandoned = True
        self.check()


class _Lane(threading.Thread):
    def __init__(
        self,
        outbox: Outbox,
        route: Route,
        sink: Sink,
        caught_up: threading.Event,
        pace: Pace,
        hold: float,
    ) -> None:
        super().__init__(name=f"deliver-{route}", daemon=True)
        self.outbox, self.route, self.sink = outbox, route, sink
        self.caught_up, self.pace, self.hold = caught_up, pace, hold
        self.waiting, self.closing = threading.Event(), threading.Event()
        self.abandoned = self.cut_short = False
        self.backlog = True
        """The queue may hold messages from before a restart or from catching up."""
        self.problem: str | None = None
        self.failure: Exception | None = None
        self.refused = 0
        self._keeps_pace = False
        self._unacknowledged = 0
        self._sending_since = math.inf

    @property
    def delay(self) -> str | None:
        if time.monotonic() - self._sending_since > STUCK_AFTER:
            return f"messages have waited over {STUCK_AFTER:g} s for {self.sink.name} to take them"
        return None

    def run(self) -> None:
        try:
            while True:
                self.waiting.clear()
                last_round = self.closing.is_set()
                held = self.hold > 0 and bool(self.outbox.peek(self.route, 1))
                self._keeps_pace = held and self.pace.hold(self.caught_up, self.hold)
                if not self._drain() or last_round:
                    break
                self.waiting.wait()
            self.sink.close()
        except Exception as error:
            self.failure = error

    def _drain(self) -> bool:
        """Empty the queue. Return False on giving up, which only happens when closing."""
        backoff, patience = FIRST_BACKOFF, LAST_TRIES
        while patience > 0 and not self.abandoned:
            began = time.monotonic()
            try:
                if not self._deliver_batch():
                    return True
                backoff, patience = FIRST_BACKOFF, LAST_TRIES
            except PostponedError as error:
                if self.cut_short and not error.handled:
                    self.problem = f"kept from {self.sink.name}: {error}"
                    break
            except RetryableError as error:
                if self.problem is None:
                    log.warning("cannot deliver to %s: %s; will keep trying", self.sink.name, error)
                self.problem = f"cannot deliver to {self.sink.name}: {error}"
                if self.closing.is_set():
                    time.sleep(FIRST_BACKOFF)
                    patience -= time.monotonic() - began
                else:
                    self.closing.wait(backoff)
                    backoff = min(2 * backoff, LAST_BACKOFF)
        return False

    def _deliver_batch(self) -> bool:
        self._acknowledge()
        messages = self.outbox.peek(self.route, self.sink.batch_size)
        if not (messages or self.waiting.is_set()):
            self.backlog = False
        elif self.sink.pages and (self._keeps_pace or not self.backlog):
            messages = [message._replace(live=True) for message in messages]
        elif self.sink.pages and self.cut_short:
            messages = [message._replace(cut_short=True) for message in messages]
        try:
            if messages:
                self._sending_since = time.monotonic()
                self.sink.send(messages)
            self._unacknowledged = len(messages)
        except PermanentError as error:
            log.error("%s refused a message, which is dropped: %s", self.sink.name, error)
            self.refused += 1
            self._unacknowledged = error.handled + 1
        except (RetryableError, PostponedError) as error:
            self._unacknowledged = error.handled
            raise
        finally:
            self._sending_since = math.inf
            self._acknowledge()
        if self.problem and messages:
            log.info("delivering to %s again", self.sink.name)
        self.problem = None
        return bool(messages)

    def _acknowledge(self) -> None:
        # Kept apart from sending, so that an outbox on a full disk does not cause repeats.
        if self._unacknowledged and not self.abandoned:
            self.outbox.acknowledge(self.route, self._unacknowledged)
        self._unacknowledged = 0
