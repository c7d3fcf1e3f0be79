"""Making chunks of the server's replies, and moving each query's position past them."""

import logging
from time import monotonic

import msgspec

from monitor.core.batch import Poll, Reject
from monitor.core.errors import ConfigError, InputError
from monitor.core.text import counted
from monitor.core.wording import rfc3339
from monitor.sources.base import Progress
from monitor.sources.prometheus.api import (
    Answer,
    InvalidQueryError,
    QueryError,
    Replies,
    ServerError,
    UnanswerableError,
    one_line,
)
from monitor.sources.prometheus.chunks import Chunk, chunk_of, position, series_of
from monitor.sources.prometheus.cursors import Cursor, Place, Request

log = logging.getLogger(__name__)

SLOW_ANSWER = 10.0
"""Seconds. A range that takes longer is halved."""
MOST_WARNINGS = 100
_KEY = "prometheus "


class Reader:
    def __init__(self, progress: Progress, follow: bool) -> None:
        self.cursors: list[Cursor] = []
        self.places = {
            key.removeprefix(_KEY): msgspec.msgpack.decode(stored, type=Place)
            for key, stored in progress.stored.items()
            if key.startswith(_KEY)
        }
        self.received = 0
        """Bytes."""
        self.warnings: list[str] = []
        self.is_logging = True
        self._progress, self._follow = progress, follow

    def warn(self, text: str) -> None:
        """Say each thing once."""
        if text not in self.warnings:
            self.warnings = [*self.warnings[-MOST_WARNINGS:], text]
            if self.is_logging:
                log.warning("%s", text[0].upper() + text[1:])

    def has_reached(self, time: int) -> bool:
        return bool(self.cursors) and all(
            cursor.place.done >= time and not (cursor.place.is_learning or cursor.retry_at)
            for cursor in self.cursors
        )

    def switch(self, trial: Replies, since: int) -> Chunk | None:
        """Put the queries of a trial in force, or raise why a new one failed it.

        New ones start at `since`. The series of those that are gone, or changed, are dropped.
        """
        kept = {
            query.name: place
            for query in trial
            if (place := self.places.get(query.name)) and place.digest == query.digest
        }
        for query, reply in trial.items():
            if isinstance(reply, QueryError) and query.name not in kept:
                kind = ConfigError if isinstance(reply, InvalidQueryError) else InputError
                raise kind(f"query {query.name}: {reply}")
        given = {
            query.name: series_of(query, reply) if isinstance(reply, Answer) else []
            for query, reply in trial.items()
        }
        # A series cannot go back in time, so a query that shares one with a new query starts over.
        fresh = {each.name for name in given if name not in kept for each in given[name]}
        kept = {
            name: place
            for name, place in kept.items()
            if fresh.isdisjoint(each.name for each in given[name])
        }
        gone = {name: place for name, place in self.places.items() if name not in kept}
        self._progress.positions |= {_KEY + name: None for name in gone}
        self.cursors = [
            Cursor(
                query,
                kept.get(query.name) or Place(query.digest, since - 1, is_learning=self._follow),
                series=len(given[query.name]),
            )
            for query in trial
        ]
        self.places = {cursor.query.name: cursor.place for cursor in self.cursors}
        if gone:
            log.info("Dropping the series of %s, which changed or went", ", ".join(gone))
        if learning := [name for name, place in self.places.items() if place.is_learning]:
            start = min(self.places[name].done for name in learning) + 1
            log.info("Learning %s from %s on", ", ".join(learning), rfc3339(start // 1000))
        dropped = {metric for place in gone.values() for metric in place.metrics}
        # Where a query that stays shows no series now, its own cannot be told from the others.
        dropped -= self._metrics({name for name in kept if not given[name]})
        spared = [each for name in kept for each in given[name] if each.metric in dropped]
        return Chunk(spared, poll=Poll(dropped=sorted(dropped))) if dropped else None

    def take(
        self, request: Request, replies: Replies, seconds: float, may_have_gap: bool
    ) -> Chunk | None:
        """With `may_have_gap`, a query that gives nothing does not make its series silent."""
        steps, is_history = request.steps, request.cursors[0].place.is_learning
        answers = {query: reply for query, reply in replies.items() if isinstance(reply, Answer)}
        if len(steps) > 1 and len(answers) < len(request.cursors):
            request.cursors[len(answers)].shorten(len(steps))
            return None
        try:
            chunk = chunk_of(answers, steps)
        except ValueError:
            raise ServerError("the server's samples are not laid out as Prometheus's") from None
        metrics: dict[str, set[str]] = {query.name: set() for query in answers}
        for series in chunk.series:
            metrics[series.query].add(series.metric)
        for cursor in request.cursors:
            if isinstance(reply := replies[cursor.query], QueryError):
                chunk.rejects += self._fail(cursor, reply, request)
            else:
                (cursor.shorten if seconds > SLOW_ANSWER else cursor.lengthen)(len(steps))
                self._note(cursor, reply, metrics[cursor.query.name])
                self._advance(cursor, request)
        ends_history = is_history and not all(each.place.is_learning for each in request.cursors)
        if ends_history:
            self._announce([each for each in request.cursors if not each.place.is_learning])
        if self._follow:
            read = {name for name, own in metrics.items() if own or not may_have_gap}
            paused = self._metrics(set(self.places) - read)
            chunk.poll = Poll(steps[0] / 1000, is_history, ends_history, sorted(paused))
        return chunk if chunk.values or chunk.rejects or ends_history else None

    def _metrics(self, names: set[str]) -> set[str]:
        return {metric for name in names for metric in self.places[name].metrics}

    def _fail(self, cursor: Cursor, error: QueryError, request: Request) -> list[Reject]:
        """At one step. It is left out if it can never be had, and otherwise asked for again."""
        name, time = cursor.query.name, request.steps[0] / 1000
        if isinstance(error, UnanswerableError):
            self._advance(cursor, request)
            cursor.problem = f"query {name} fails, and its steps are left out: {error}"
            return [Reject("query", str(error), position(name, time))]
        if not self._follow:
            raise InputError(f"query {name} fails at {rfc3339(time)}: {error}")
        cursor.problem = f"query {name} fails, and is tried again: {error}"
        if not cursor.retry_at:
            log.warning("Query %s fails at %s, and is tried again: %s", name, rfc3339(time), error)
        cursor.stall(monotonic())
        return []

    def _note(self, cursor: Cursor, answer: Answer, metrics: set[str]) -> None:
        place, name = cursor.place, cursor.query.name
        place.metrics = sorted(metrics.union(place.metrics))
        cursor.series, cursor.problem = len(answer.results) or cursor.series, None
        self.received += answer.size
        for text in (*(answer.warnings or ()), *(answer.infos or ())):
            self.warn(f"the server says of query {name}: {one_line(text)}")
        if any(result.has_histograms for result in answer.results):
            self.warn(
                f"query {name} gives native histograms, which are skipped; "
                "ask for histogram_quantile, histogram_count or histogram_sum of them"
            )

    def _advance(self, cursor: Cursor, request: Request) -> None:
        cursor.advance(request.steps[-1])
        cursor.place.is_learning &= not request.reaches_end
        self._progress.positions[_KEY + cursor.query.name] = cursor.place
        if request.reaches_end and not (cursor.place.metrics or cursor.problem):
            cursor.problem = f"query {cursor.query.name} has given no series"
            self.warn(cursor.problem)

    def _announce(self, cursors: list[Cursor]) -> None:
        log.info(
            "Learned the history of %s, and following from %s. Only incidents still open are sent",
            counted(sum(cursor.series for cursor in cursors), "series"),
            rfc3339(cursors[0].place.done // 1000),
        )
