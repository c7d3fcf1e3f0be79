"""Which series each query has given. Two queries may give series of one metric, or the same."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

import msgspec

from monitor.sources.base import Progress

MOST_ABSENT = 100_000
"""Of a query's series that it no longer gives, the latest so many are remembered."""
_KEY = "prometheus-series "
_DAY = 86_400_000


class Origins:
    """Each series is stored apart and at most once a day, so a commit writes only what is new."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._days: defaultdict[str, dict[str, int]] = defaultdict(dict)
        """By query and series, the last day on which it was given. The oldest come first."""
        keys = (key for key in progress.stored if key.startswith(_KEY))
        days = {key: msgspec.msgpack.decode(progress.stored[key], type=int) for key in keys}
        for key in sorted(days, key=days.__getitem__):
            query, _, series = key.removeprefix(_KEY).partition(" ")
            self._days[query][series] = days[key]

    def of(self, queries: Iterable[str], since: int = 0) -> set[str]:
        """With `since`, in milliseconds, only those given on its day or later."""
        first = since // _DAY
        return {name for each in queries for name, day in self._days[each].items() if day >= first}

    def note(self, query: str, given: list[str], time: int) -> None:
        days, today = self._days[query], time // _DAY
        for series in given:
            if days.get(series, -1) < today:
                days.pop(series, None)
                days[series] = self._progress.positions[_key(query, series)] = today
        for series in list(islice(days, max(len(days) - len(given) - MOST_ABSENT, 0))):
            del days[series]
            self._progress.positions[_key(query, series)] = None

    def keep(self, former: dict[str, str]) -> None:
        """Only these queries, each of which is given with the name that it had."""
        before, positions = self._days, self._progress.positions
        self._days = defaultdict(dict, {name: before[old] for name, old in former.items()})
        for query, days in before.items():
            if former.get(query) != query:
                positions |= {_key(query, series): None for series in days}
        for query, old in former.items():
            if old != query:
                positions |= {_key(query, series): day for series, day in before[old].items()}


def _key(query: str, series: str) -> str:
    return f"{_KEY}{query} {series}"
