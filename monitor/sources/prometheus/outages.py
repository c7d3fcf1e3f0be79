"""When the server was down. It may have taken no samples then, through no series' fault."""

import logging
import math
from bisect import bisect_left
from contextlib import suppress
from time import monotonic

from monitor.clients.backoff import backoff
from monitor.sources.prometheus.api import Answer, QueryError
from monitor.sources.prometheus.cursors import Request
from monitor.sources.prometheus.queries import Query
from monitor.sources.prometheus.samples import read_samples

log = logging.getLogger(__name__)

STEPS_IN_OUTAGE = 5
"""Asked for at once, which is too few for a series to fall silent in them."""
UNANSWERED = 20.0
"""Seconds without an answer that count as an outage."""
RECOVERY = 300.0
"""Seconds that a server which is back may need until all its queries give results again."""

SCRAPES = Query("scrapes", "count(count_over_time(up[1m]))", False, "")
"""Each scrape gives an `up`, even of a target that is down, so only an outage leaves none."""
_MOST_CHECKS = 1000


def steps_to_check(done: int, newest: int) -> range:
    """For `SCRAPES`, from a little before the monitor stopped. In milliseconds."""
    minute, first = 60_000, done - round(1000 * RECOVERY)
    step = minute * math.ceil((newest - first) / minute / _MOST_CHECKS)
    return range(first // step * step, newest + 1, step)


class Outages:
    def __init__(self, server: str) -> None:
        self.tries, self.retry_at = 0, 0.0
        self._server, self._pauses = server, backoff()
        self._problem: str | None = None
        self._answered_at = -math.inf
        self._start, self._end = math.inf, -math.inf
        """Of the last outage, in milliseconds of the server's time."""

    def failed(self, problem: str) -> None:
        if problem != self._problem:
            log.warning("%s; will keep trying", problem)
        self._problem, self.tries = problem, self.tries + 1
        self.retry_at = monotonic() + next(self._pauses)
        self._extend(math.inf)

    def answered(self, now: float, waited: float) -> None:
        if self.tries:
            log.info("Reading from %s again", self._server)
        if self.tries or waited > UNANSWERED:
            self._extend(now + RECOVERY)
        self._problem, self.tries, self._pauses, self._answered_at = None, 0, backoff(), now

    def infer(self, steps: range, scrapes: Answer | QueryError) -> None:
        """Find those that the monitor was not there to see. A server with no `up` shows none."""
        if isinstance(scrapes, QueryError):
            return
        with suppress(ValueError):
            times = read_samples([each.values for each in scrapes.results]).times
            if len(times) and (missed := set(steps) - set((1000 * times).round().tolist())):
                margin = steps.step + 1000 * RECOVERY
                self._start = min(self._start, min(missed) - margin)
                self._end = max(self._end, max(missed) + margin)

    def _extend(self, end: float) -> None:
        """One that follows closely on the last is part of it."""
        if 1000 * (self._answered_at - RECOVERY) >= self._end:
            self._start = 1000 * self._answered_at
        self._end = 1000 * end

    def problem(self, waited: float) -> str | None:
        """Given how long the request under way has `waited`."""
        late = f"{self._server} has not answered for over {UNANSWERED:g} s"
        return self._problem or (late if waited > UNANSWERED else None)

    def overlaps(self, steps: range) -> bool:
        return self._start <= steps[-1] and steps[0] <= self._end

    def limit(self, request: Request) -> Request:
        """Stop before an outage, and go through it a few steps at a time.

        History is left alone: a silence in it that is over pages nobody.
        """
        steps = request.steps
        if request.cursors[0].place.is_learning or not self.overlaps(steps):
            return request
        kept = steps[: max(bisect_left(steps, self._start), STEPS_IN_OUTAGE)]
        return Request(request.cursors, kept, request.reaches_end and kept == steps)
