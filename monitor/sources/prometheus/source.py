"""Reading queries step by step: first their history, and then each step as it falls due."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from functools import partial
from time import monotonic, sleep
from typing import NamedTuple

import msgspec

from monitor.clients.background import in_background
from monitor.config import Settings
from monitor.config.reading import ReadSettings
from monitor.core.batch import Batch
from monitor.core.errors import ConfigError, InputError, MonitorError
from monitor.formats.period import Period
from monitor.sources.base import Advance, Progress, Source
from monitor.sources.prometheus.api import QueryError, Replies, Server, ServerError
from monitor.sources.prometheus.chunks import Chunk
from monitor.sources.prometheus.cursors import Request, kept_names, next_request, queries_at
from monitor.sources.prometheus.outages import SCRAPES, STEPS_IN_OUTAGE, Outages, steps_to_check
from monitor.sources.prometheus.queries import Query
from monitor.sources.prometheus.reader import Reader

HISTORY = 14 * 86400.0
RETRY_REFUSED = 30.0
"""Seconds until the queries of a reload that the server refused are tried again."""
TRIES = 8
"""Of a job with an end, before it gives up on a server that had answered: about 20 seconds."""

_Take = Callable[[Replies, float], Chunk | None]


class _Job(NamedTuple):
    replies: Future[tuple[Replies, float]]
    """With the seconds that they took. The loop may be slower, as when it compiles."""
    take: _Take
    began: float


class Prometheus(Source):
    """One request is under way at a time, on a thread, while the last one's readings are scored."""

    lag_unit = ("seconds", "query")

    def __init__(self, address: str, settings: Settings, progress: Progress, follow: bool) -> None:
        super().__init__(address, settings, progress, follow)
        self.server = Server(address, settings.prometheus)
        self.reader = Reader(progress, follow)
        self._step = round(1000 * settings.prometheus.step)
        period = Period.of(settings)
        self._until = math.inf if follow else min(period.until, self._present())
        self._wanted: list[Query] | None = queries_at(settings.prometheus, self.reader.places)
        """Queries that are not in force until the server has been seen to take them."""
        self._refusal: str | None = None
        self._refused_at = -math.inf
        self._outages = Outages(self.server.name)
        places = self.reader.places.values()
        self._stopped_at = min((each.done for each in places if not each.is_learning), default=None)
        """The last run's last step, until the time since has been checked for outages."""
        self._is_in_gap = False
        """The last steps gave nothing through the server's fault, so their quiet is no silence."""
        self._job: _Job | None = None

    @classmethod
    def check(cls, address: str, settings: Settings, follow: bool) -> None:
        cls(address, settings, Progress(), follow)

    def adopt(self, settings: Settings) -> None:
        if settings.prometheus.named_queries != self.settings.prometheus.named_queries:
            self.settings, self._refusal, self._refused_at = settings, None, -math.inf
            try:
                self._wanted = queries_at(settings.prometheus, self.reader.places)
            except ConfigError as error:
                self._wanted = None
                self._refuse(error)

    def read(self, timeout: float) -> Batch | None:
        chunk, self._job = None, self._job or self._begin()
        if not self._job:
            sleep(timeout)
        elif wait([self._job.replies], timeout).done:
            chunk = self._end(self._job)
            self._job = self._begin()
        # A step that has only just fallen due leaves a live monitor caught up.
        is_current = self.reader.has_reached(self._newest() - self._step * self.follow)
        self.caught_up = is_current and not (self._outages.tries or self._is_in_gap)
        self.finished = self.caught_up and not self.follow
        if chunk is None:
            return None
        self.progress.record(chunk, chunk.size)
        return chunk.batch()

    @classmethod
    def replay(
        cls, reading: ReadSettings, journal: list[bytes], progress: Progress
    ) -> Iterator[Batch]:
        return (msgspec.msgpack.decode(entry, type=Chunk).batch() for entry in journal)

    @classmethod
    def read_all(
        cls, addresses: Sequence[str], settings: Settings, advance: Advance
    ) -> Iterator[Batch]:
        for address in addresses:
            source, is_empty = cls(address, settings, Progress(), follow=False), True
            for batch in source.batches():
                advance(source.reader.received, None)
                is_empty = False
                yield batch
            if is_empty:
                name = source.server.name
                raise InputError(f"{name} gave no readings; check the query, --since and --until")

    def lag(self) -> dict[str, int]:
        newest, cursors = self._newest(), self.reader.cursors
        return {each.query.name: max(newest - each.place.done, 0) // 1000 for each in cursors}

    def problems(self) -> list[str]:
        job = self._job
        waited = monotonic() - job.began if job and not job.replies.done() else 0.0
        own = (cursor.problem for cursor in self.reader.cursors)
        return list(filter(None, [self._outages.problem(waited), self._refusal, *own]))

    def _present(self) -> float:
        return self.server.now() - self.settings.prometheus.delay

    def _newest(self) -> int:
        """The last step that may be read, in milliseconds."""
        return math.floor(1000 * min(self._present(), self._until)) // self._step * self._step

    def _begin(self) -> _Job | None:
        now, newest, cursors = monotonic(), self._newest(), self.reader.cursors
        if now < self._outages.retry_at:
            return None
        take: _Take
        if self._wanted and now - self._refused_at >= RETRY_REFUSED:
            queries, steps = self._wanted, range(newest, newest + 1, self._step)
            take = partial(self._take_queries, queries)
        elif self._stopped_at and newest - self._stopped_at > STEPS_IN_OUTAGE * self._step:
            queries, steps = [SCRAPES], steps_to_check(self._stopped_at, newest)
            take = partial(self._take_scrapes, steps)
        else:
            self._stopped_at = None
            if not (request := next_request(cursors, self._step, newest, now)):
                return None
            request = self.reader.limit(self._outages.limit(request))
            queries, steps = [cursor.query for cursor in request.cursors], request.steps
            take = partial(self._take_steps, request)
        asking = in_background(lambda: (self.server.ask(queries, steps), monotonic() - now))
        return _Job(asking, take, now)

    def _end(self, job: _Job) -> Chunk | None:
        try:
            replies, seconds = job.replies.result()
            self._outages.answered(self.server.now(), seconds)
            return job.take(replies, seconds)
        except ServerError as error:
            if self._gives_up(error):
                raise
            self._outages.failed(str(error))
            return None

    def _gives_up(self, error: ServerError) -> bool:
        """A monitor waits for a server that is starting, and for any that it has read before."""
        if self.follow:
            return error.is_setting and not self.reader.places
        return not self.reader.places or self._outages.tries >= TRIES

    def _take_queries(self, queries: list[Query], replies: Replies, _: float) -> Chunk | None:
        if queries is not self._wanted:
            return None
        newest = self._newest()
        since = max(1000 * Period.of(self.settings).since, 0)
        since = since if self.settings.period.since else max(newest - 1000 * HISTORY, 0)
        try:
            chunk = self.reader.switch(
                replies, math.ceil(min(since, newest) if self.follow else since)
            )
        except MonitorError as error:
            if not self.reader.cursors:
                raise
            self._refuse(error)
            return None
        self._wanted = self._refusal = None
        for name in kept_names(self.settings.prometheus, self.reader.places).values():
            self.reader.warn(
                f"the unnamed query {name} keeps that name, but `fit` and `score` would give it "
                f"another; write {name}= before it"
            )
        return chunk

    def _refuse(self, error: MonitorError) -> None:
        self._refusal, self._refused_at = f"the old queries stay in force: {error}", monotonic()
        self.reader.warn(self._refusal)

    def _take_scrapes(self, steps: range, replies: Replies, _: float) -> None:
        self._outages.infer(steps, replies[SCRAPES])
        self._stopped_at = None

    def _take_steps(self, request: Request, replies: Replies, seconds: float) -> Chunk | None:
        may_have_gap = self._outages.overlaps(request.steps)
        chunk = self.reader.take(request, replies, seconds, may_have_gap)
        has_failed = any(isinstance(reply, QueryError) for reply in replies.values())
        is_empty = not (chunk and chunk.values)
        self._is_in_gap = self.follow and is_empty and (may_have_gap or has_failed)
        return chunk
