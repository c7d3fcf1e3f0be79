"""How far each query has been read, and which steps to ask for next. No I/O and no clock.

Queries that stand at the same step are asked together, so that their readings come in the order
of time. One that is learning its history, or failing, is asked apart until it has caught up.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from monitor.clients.backoff import backoff
from monitor.config.prometheus import PrometheusSettings
from monitor.sources.prometheus.queries import Query, queries_of

READINGS_PER_CHUNK = 250_000
FIRST_SPAN, LONGEST_SPAN = 240, 10_000
"""In steps. Servers refuse over 11,000."""
PLACE_KEY = "prometheus "


class Place(msgspec.Struct):
    """A query's stored position."""

    digest: str
    done: int
    """All steps up to this time, in milliseconds, have been read."""
    is_learning: bool
    metrics: list[str] = []
    """Those that its series have been named by."""

    @property
    def is_removed(self) -> bool:
        """Its query is gone, but had read series that another has yet to learn up to here."""
        return not self.digest


def places_in(stored: Mapping[str, bytes]) -> dict[str, Place]:
    return {
        key.removeprefix(PLACE_KEY): msgspec.msgpack.decode(place, type=Place)
        for key, place in stored.items()
        if key.startswith(PLACE_KEY)
    }


def queries_at(settings: PrometheusSettings, places: Mapping[str, Place]) -> list[Query]:
    return queries_of(settings, {name: place.digest for name, place in places.items()})


def kept_names(settings: PrometheusSettings, places: Mapping[str, Place]) -> dict[str, str]:
    """By their text, the unnamed queries whose series would be called otherwise without state."""
    if not (places and settings.named_queries):
        return {}
    return {
        query.text: query.name
        for query, fresh in zip(queries_at(settings, places), queries_of(settings), strict=True)
        if query != fresh
        and query.name in places
        and places[query.name].metrics == [query.name] != [query.text.partition("{")[0].strip()]
    }


def with_kept_names(
    settings: PrometheusSettings, stored: Mapping[str, bytes]
) -> PrometheusSettings:
    """For a command that is to call each series as the monitor with these positions does."""
    if not (kept := kept_names(settings, places_in(stored))):
        return settings
    named = ((name or kept.get(text), text) for name, text in settings.named_queries)
    queries = tuple(f"{name}={text}" if name else text for name, text in named)
    return msgspec.structs.replace(settings, queries=queries)


@dataclass(eq=False)
class Cursor:
    query: Query
    place: Place
    series: int = 0
    """About how many it returns."""
    span: int = FIRST_SPAN
    """How many steps the server is thought to answer at once."""
    problem: str | None = None
    retry_at: float = 0.0
    """Not zero while it fails at its next step."""
    asked_at: float = 0.0
    _pauses: Iterator[float] = field(default_factory=backoff)

    def shorten(self, steps: int) -> None:
        self.span = max(steps // 2, 1)

    def lengthen(self, steps: int) -> None:
        self.span = min(max(self.span, steps + steps // 4 + 1), LONGEST_SPAN)

    def stall(self, now: float) -> None:
        self.retry_at = now + next(self._pauses)

    def advance(self, done: int) -> None:
        self.place.done, self.retry_at, self._pauses = done, 0.0, backoff()


class Request(NamedTuple):
    cursors: list[Cursor]
    steps: range
    """In milliseconds."""
    reaches_end: bool


def next_request(cursors: list[Cursor], step: int, newest: int, now: float) -> Request | None:
    """Of the queries that have steps to read up to `newest`, those that have waited longest.

    Steps are multiples of `step`, as query caches want them, and so the same after a restart.
    """
    groups = defaultdict(list)
    for cursor in cursors:
        first = (cursor.place.done // step + 1) * step
        if first <= newest and cursor.retry_at <= now:
            groups[first, cursor.place.is_learning].append(cursor)
    if not groups:
        return None
    (first, is_learning), group = min(
        groups.items(), key=lambda item: min(cursor.asked_at for cursor in item[1])
    )
    # It stops where others stand, to go on together with them.
    ahead = [c.place.done for c in cursors if c.place.is_learning == is_learning and not c.retry_at]
    last = min([newest, *(done for done in ahead if done >= first)])
    fitting = READINGS_PER_CHUNK // max(sum(cursor.series for cursor in group), 1)
    count = max(min(fitting, *(cursor.span for cursor in group)), 1)
    steps = range(first, last + 1, step)[:count]
    for cursor in group:
        cursor.asked_at = now
    return Request(group, steps, steps[-1] + step > newest)
