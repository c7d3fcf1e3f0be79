"""What windows would make of a sample."""

import math
from collections.abc import Collection, Iterator
from statistics import median
from typing import NamedTuple

import polars as pl

from monitor.cli.check.findings import Finding
from monitor.config.policy import Policy
from monitor.core.batch import Batch, Identity
from monitor.core.text import Table, counted
from monitor.core.wording import span
from monitor.stages.windows.rules import Route, WindowRules, statistic_of

FEWEST_READINGS = 2
NAMES_SHOWN = 6

_Groups = dict[str, tuple[Route, list[str]]]
"""By name, each with the series that feed it."""


class Spans:
    """The times of a sample's readings."""

    def __init__(self) -> None:
        self._parts: list[pl.DataFrame] = []

    def add(self, batch: Batch) -> None:
        self._parts.append(pl.DataFrame({"name": batch.series, "time": batch.time}).drop_nans())

    def rates(self, groups: dict[str, str]) -> dict[str, tuple[int, float]]:
        """Each group's readings, and how many come in a second, given the group of each name."""
        time, group = pl.col("time"), pl.col("name").replace_strict(groups, default=None)
        # Between these, so that a wrong clock does not stretch the span.
        first, last = time.quantile(0.01, "nearest"), time.quantile(0.99, "nearest")
        rate = ((time >= first) & (time < last)).sum() / (last - first)
        found = pl.concat(self._parts).group_by(group).agg(pl.len(), rate).rows()
        return {name: (count, each) for name, count, each in found}


class Windowed(NamedTuple):
    route: Route
    sources: list[str]
    readings: int
    in_a_window: float
    """NaN if all its readings have one time."""
    is_workload: bool

    def statistics(self) -> list[tuple[str, Identity]]:
        route = self.route
        return [statistic_of(route.name, route.identity, each) for each in route.spec.stats]


def windowed(
    policy: Policy, series: dict[str, Identity], spans: Spans, claimed: Collection[str]
) -> list[Windowed]:
    """`claimed` by a rehearsal, since only the readings show whether a workload is counted."""
    rules, groups, totals = WindowRules.of(policy), _Groups(), _Groups()
    for name, identity in series.items():
        route = rules.route(name, identity)
        if route and not policy.choose(name, identity.labels, True).profile.ignore:
            groups.setdefault(route.name, (route, []))[1].append(name)
            if (total := route.total()) and total.name in claimed:
                totals.setdefault(total.name, (total, []))[1].append(name)
    return _measured(totals, spans, is_workload=True) + _measured(groups, spans, is_workload=False)


def _measured(groups: _Groups, spans: Spans, is_workload: bool) -> list[Windowed]:
    if not groups:
        return []
    rates = spans.rates({each: name for name, (_, own) in groups.items() for each in own})
    return [
        Windowed(route, sources, rates[name][0], rates[name][1] * route.spec.width, is_workload)
        for name, (route, sources) in groups.items()
    ]


def findings(groups: list[Windowed]) -> Iterator[Finding]:
    """One for each width."""
    for width in sorted({each.route.spec.width for each in groups}):
        own = [each for each in groups if each.route.spec.width == width]
        names = [name for each in own for name, _ in each.statistics()]
        more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
        text = f"{counted(len(names), 'series')} will be judged: {', '.join(names[:NAMES_SHOWN])}"
        sizes = [each.in_a_window for each in own if not each.is_workload]
        sizes = [size for size in sizes if not math.isnan(size)]
        window = f"a window of {span(width)}"
        if not sizes:
            holds = f"the sample is too short to tell what {window} holds; raise --sample"
        else:
            holds = f"{window} holds about {_rounded(median(sizes))} readings"
        if is_sparse := bool(sizes and median(sizes) < FEWEST_READINGS):
            holds += ", too few for a distribution; widen it, or merge series with `by`"
        yield Finding("windows", f"{text}{more}; {holds}", warning=is_sparse)


def table(groups: list[Windowed], most: int) -> Table:
    rows = [
        (
            route.name,
            counted(len(sources), "series"),
            span(route.spec.width),
            "unknown" if math.isnan(size) else _rounded(size),
            ", ".join(route.spec.stats),
        )
        for route, sources, _, size, _ in groups[:most]
    ]
    rows += [(f"({len(groups) - most:,} more)", "", "", "", "")] * (len(groups) > most)
    return Table("", ("windowed", "from", "window", "readings a window", "statistics"), rows)


def _rounded(count: float) -> str:
    return f"{float(f'{count:.2g}'):,.10g}"
