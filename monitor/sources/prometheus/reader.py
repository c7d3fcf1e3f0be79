"""Making chunks of the server's replies, and moving each query's position past them."""

import logging
from time import monotonic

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
from monitor.sources.prometheus.chunks import Chunk, Series, chunk_of, position, series_of
from monitor.sources.prometheus.cursors import PLACE_KEY, Cursor, Place, Request, places_in
from monitor.sources.prometheus.origins import Origins

log = logging.getLogger(__name__)

SLOW_ANSWER = 10.0
"""Seconds. A range that takes longer is halved."""
MOST_WARNINGS = 100


class Reader:
    def __init__(self, progress: Progress, follow: bool) -> None:
        self.cursors: list[Cursor] = []
        self.places = places_in(progress.stored)
        self.received = 0
        """Bytes."""
        self.warnings: list[str] = []
        self.is_logging = True
        self._progress, self._follow = progress, follow
        self._origins = Origins(progress)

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
        given = {
            query.name: series_of(query, reply) if isinstance(reply, Answer) else []
            for query, reply in trial.items()
        }
        former = self._former_names(trial, given)
        for query, reply in trial.items():
            if isinstance(reply, QueryError) and query.name not in former:
                kind = ConfigError if isinstance(reply, InvalidQueryError) else InputError
                raise kind(f"query {query.name}: {reply}")
        kept = {name: self.places[old] for name, old in former.items()}
        gone = {name: place for name, place in self.places.items() if name not in former.values()}
        passed_on = self._passed_on(gone, former, given)
        positions = self._progress.positions
        positions |= {PLACE_KEY + old: None for old in self.places if former.get(old) != old}
        positions |= {PLACE_KEY + name: kept[name] for name, old in former.items() if name != old}
        self._origins.keep(former)
        for name, place in kept.items():
            if not self._origins.of([name]):
                self._origins.note(name, [each.name for each in given[name]], place.done)
        self.cursors = [
            Cursor(
                query,
                kept.get(query.name) or Place(query.digest, since - 1, is_learning=self._follow),
                series=len(given[query.name]),
            )
            for query in trial
        ]
        self.places = {cursor.query.name: cursor.place for cursor in self.cursors}
        if went := [name for name, place in gone.items() if not place.is_removed]:
            log.info("Dropping the series of %s, which changed or went", ", ".join(went))
        if learning := [name for name, place in self.places.items() if place.is_learning]:
            start = min(self.places[name].done for name in learning) + 1
            log.info("Learning %s from %s on", ", ".join(learning), rfc3339(start // 1000))
        for old, series in passed_on.items():
            place = Place("", gone[old].done, is_learning=True, metrics=gone[old].metrics)
            name = old if gone[old].is_removed else f"{old}.{place.done}"
            self.places[name] = positions[PLACE_KEY + name] = place
            self._origins.note(name, sorted(series), place.done)
        dropped = {metric for place in gone.values() for metric in place.metrics}
        spared = sorted(self._series_within(dropped, set(self.places)))
        return Chunk(poll=Poll(dropped=sorted(dropped)), spared=spared) if dropped else None

    def limit(self, request: Request) -> Request:
        """Stop where a removed query did, since its series are read again from there on."""
        steps, is_history = request.steps, request.cursors[0].place.is_learning
        ends = [each.done for each in self.places.values() if each.is_removed and is_history]
        last = min([steps[-1], *(end for end in ends if end >= steps[0])])
        kept = range(steps[0], last + 1, steps.step)
        return Request(request.cursors, kept, request.reaches_end and kept == steps)

    def _passed_on(
        self, gone: dict[str, Place], former: dict[str, str], given: dict[str, list[Series]]
    ) -> dict[str, set[str]]:
        """By each query that goes, those of its series that one which is learning will reach."""
        passed_on = {}
        for name, place in gone.items():
            behind = {new: old for new, old in former.items() if _trails(self.places[old], place)}
            wanted = self._origins.of(behind.values())
            wanted.update(each.name for new in behind for each in given[new])
            if series := wanted & self._origins.of([name]):
                passed_on[name] = series
        return passed_on

    def _forget_removed(self) -> None:
        for name, place in list(self.places.items()):
            if place.is_removed and not any(_trails(each.place, place) for each in self.cursors):
                del self.places[name]
                self._progress.positions[PLACE_KEY + name] = None
                self._origins.keep({each: each for each in self.places})

    def _former_names(self, trial: Replies, given: dict[str, list[Series]]) -> dict[str, str]:
        """Those of the queries that stay. One may change its name if its series keep theirs."""
        digests = {name: place.digest for name, place in self.places.items()}
        former = {each.name: each.name for each in trial if digests.get(each.name) == each.digest}
        for query in trial:
            metrics = {each.metric for each in given[query.name]}
            for old, place in self.places.items():
                is_free = query.name not in former and old not in former.values()
                is_same = place.digest == query.digest and metrics.issubset(place.metrics)
                if is_free and is_same and metrics:
                    former[query.name] = old
        return former

    def take(
        self, request: Request, replies: Replies, seconds: float, may_have_gap: bool
    ) -> Chunk | None:
        """With `may_have_gap`, a query that gives nothing does not make its series silent.

        That is not so in history, at whose end a paused series' incidents would stay held.
        """
        steps, is_history = request.steps, request.cursors[0].place.is_learning
        answers = {query: reply for query, reply in replies.items() if isinstance(reply, Answer)}
        if len(steps) > 1 and len(answers) < len(request.cursors):
            request.cursors[len(answers)].shorten(len(steps))
            return None
        # A series cannot go back in time, so its history is left to a query that has read it.
        ahead = (name for name, place in self.places.items() if place.done >= steps[0])
        taken = self._origins.of(ahead, steps[0]) if is_history else ()
        try:
            chunk = chunk_of(answers, steps, but=taken)
        except ValueError:
            raise ServerError("the server's samples are not laid out as Prometheus's") from None
        given: dict[str, list[Series]] = {query.name: [] for query in answers}
        for series in chunk.series:
            given[series.query].append(series)
        for query, answer in answers.items() if taken else ():
            given[query.name] += (each for each in series_of(query, answer) if each.name in taken)
        for cursor in request.cursors:
            if isinstance(reply := replies[cursor.query], QueryError):
                chunk.rejects += self._fail(cursor, reply, request)
            else:
                (cursor.shorten if seconds > SLOW_ANSWER else cursor.lengthen)(len(steps))
                self._note(cursor, reply, given[cursor.query.name], steps[-1])
                self._advance(cursor, request)
        ends_history = is_history and not all(each.place.is_learning for each in request.cursors)
        if ends_history:
            self._announce([each for each in request.cursors if not each.place.is_learning])
        if self._follow:
            read = {name for name, own in given.items() if own or is_history or not may_have_gap}
            paused = self._metrics(set(self.places) - read)
            chunk.poll = Poll(
                steps[0] / 1000, is_history, ends_history, sorted(paused), until=steps[-1] / 1000
            )
            if own := self._series_within(paused, read):
                named = (each.name for each in chunk.series)
                others = self._series_within(paused, set(self.places) - read)
                chunk.spared = sorted(own.difference(others, named))
        self._forget_removed()
        return chunk if chunk.values or chunk.rejects or ends_history else None

    def _metrics(self, names: set[str]) -> set[str]:
        return {metric for name in names for metric in self.places[name].metrics}

    def _series_within(self, metrics: set[str], names: set[str]) -> set[str]:
        """All series of those among these queries that give any of the metrics."""
        return self._origins.of(name for name in names if metrics & self._metrics({name}))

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

    def _note(self, cursor: Cursor, answer: Answer, given: list[Series], time: int) -> None:
        place, name = cursor.place, cursor.query.name
        place.metrics = sorted({each.metric for each in given}.union(place.metrics))
        if self._follow:
            self._origins.note(name, [each.name for each in given], time)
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
        self._progress.positions[PLACE_KEY + cursor.query.name] = cursor.place
        if request.reaches_end and not (cursor.place.metrics or cursor.problem):
            cursor.problem = f"query {cursor.query.name} has given no series"
            self.warn(cursor.problem)

    def _announce(self, cursors: list[Cursor]) -> None:
        log.info(
            "Learned the history of %s, and following from %s. Only incidents still open are sent",
            counted(sum(cursor.series for cursor in cursors), "series"),
            rfc3339(cursors[0].place.done // 1000),
        )


def _trails(place: Place, other: Place) -> bool:
    return place.is_learning and place.done < other.done
