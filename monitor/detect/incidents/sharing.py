"""One alert for all the statistics of a window, since one breakage moves several.

Each statistic keeps its own incident. Those that are open together hold the same alert, which is
sent when the first opens and resolved when the last closes.
"""

import math

import polars as pl
from msgspec.structs import replace

from monitor.config.windows import STATISTIC, windowed_name
from monitor.core.alert import Alert, Peak, event_time, side_of
from monitor.core.text import quoted_if_escaped
from monitor.detect.departure.record import quiet_readings
from monitor.detect.incidents.opened import Open, Opened
from monitor.detect.records import ANOMALY, SILENT, STUCK
from monitor.detect.series.catalog import Catalog

SHARED_KINDS = (ANOMALY, STUCK, SILENT)
"""A limit is a rule's own wish, so it always has its own alert."""
WINDOWS_TO_SHOW = 3.5
"""A breakage that begins inside a window has had this long to show in full."""
WORSE = 3.0
_OWN_FIGURES = ("value", "expected", "low", "high", "score", "threshold", "peak", "peak_score")


def is_shared(catalog: Catalog, slot: int, kind: int) -> bool:
    return catalog.profile(slot).statistic is not None and kind in SHARED_KINDS


def window_slots(catalog: Catalog, slot: int) -> list[int]:
    """This one, and those of the other statistics of its window."""
    if (base := windowed_name(catalog.names[slot], catalog.identity(slot).labels)) is None:
        return [slot]
    found = catalog.index.find(pl.Series(catalog.policy.detection.statistic_names(base)))
    return list(dict.fromkeys([slot, *found[found >= 0].tolist()]))


def open_beside(catalog: Catalog, incidents: Open, slot: int) -> list[Opened]:
    """The open incidents of all the statistics of this one's window."""
    keys = ((each, kind) for each in window_slots(catalog, slot) for kind in SHARED_KINDS)
    return [incidents[key] for key in keys if key in incidents]


def peak_of(opened: Opened, time: float, peak_score: float = math.nan) -> Peak:
    own = opened.own or opened.alert
    first, lasted = own.score or 0.0, time - opened.began
    return Peak(own.series, own.kind, side_of(own), first, max(first, peak_score), lasted)


def peaks(catalog: Catalog, incidents: list[Opened]) -> tuple[Peak, ...]:
    """Of all that have shared their alert so far. Only for use between two batches."""
    found = list(incidents[0].closed)
    for each in incidents:
        series = catalog.series[each.slot]
        score = float(series["anomaly"]["peak_score"]) if each.kind == ANOMALY else math.nan
        found.append(peak_of(each, float(series["latest"]), score))
    return _highest(*found)


def hand_over(leader: Opened, alert: Alert, incidents: list[Opened]) -> None:
    """From now on they all share `alert`, which is the leader's."""
    for each in incidents:
        each.own, each.alert = each.own or each.alert, alert
        each.began, each.ending, each.closed = leader.began, None, ()
    leader.own, leader.alert = None, alert


def fire(catalog: Catalog, own: Opened, others: list[Opened], peak: float) -> list[Alert]:
    """What to send for an incident that opens while `others` are open.

    `peak` is the worst value of the statistic's own incident that it supersedes, or NaN.
    """
    alert, sent = own.alert, others[0].alert
    expected = alert.expected or 0.0
    is_worse = abs((alert.value or 0.0) - expected) >= WORSE * abs(peak - expected)
    if not _is_separate(catalog, own, sent, is_worse):
        own.alert, own.began, own.ending = sent, others[0].began, others[0].ending
        own.own, own.closed = alert, others[0].closed
        return []
    summary = f"{quoted_if_escaped(sent.series)} has got worse, in a new incident"
    ended = replace(sent, status="resolved", reason="superseded", time=alert.time, summary=summary)
    ended.duration, alert.supersedes = event_time(alert) - others[0].began, sent.id
    hand_over(own, alert, others)
    return [ended, alert]


def resolve(catalog: Catalog, own: Opened, others: list[Opened], alert: Alert) -> list[Alert]:
    """What to send for an incident that has closed. The figures are of the series it names."""
    gap = float(catalog.series["gap"][own.slot])
    quiet = quiet_readings.py_func(gap)  # type: ignore[attr-defined]
    last_seen = event_time(alert) - quiet * gap
    closed = _highest(*own.closed, peak_of(own, last_seen, alert.peak_score or math.nan))
    for each in (own, *others):
        each.closed = closed
    if catalog.names[own.slot] == alert.series:
        for other in others:
            other.ending = alert
    else:
        alert = replace(alert, **{name: getattr(own.ending, name, None) for name in _OWN_FIGURES})
    return [] if others else [alert]


def _highest(*found: Peak) -> tuple[Peak, ...]:
    rising = sorted(found, key=lambda each: each.peak_score)
    return tuple({each.series: each for each in rising}.values())


def _is_separate(catalog: Catalog, own: Opened, sent: Alert, is_worse: bool) -> bool:
    gap = float(catalog.series["gap"][own.slot])
    if own.kind == SILENT or event_time(own.alert) - event_time(sent) <= WINDOWS_TO_SHOW * gap:
        return False
    statistic = catalog.identity(own.slot).labels[STATISTIC]
    if (statistic in ("count", "sum")) == sent.series.endswith((".count", ".sum")):
        # A percentile can leap from one mode to another, so the drift is a better judge.
        drift = catalog.names[own.slot].removesuffix(statistic) + "drift"
        return is_worse and not (statistic.startswith("p") and catalog.find(drift) is not None)
    # Less traffic makes the other statistics noisier, but not the drift.
    return statistic in ("count", "drift")
