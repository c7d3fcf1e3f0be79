"""Series with their state and their recent readings."""

import math
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from monitor.config.policy import glob
from monitor.core.alert import event_time
from monitor.core.errors import MonitorError
from monitor.core.jit import Records
from monitor.history import Incident, Query
from monitor.observe.inspection import Inspected
from monitor.observe.page.directory import Directory, among
from monitor.observe.page.incidents import evidence_of
from monitor.observe.page.paging import page_of
from monitor.observe.scan import HISTORY, MEASURES, POINT
from monitor.observe.server import Request
from monitor.observe.snapshot import Published

LISTED_SERIES = 24
SMALL_CHART = 120
PAST_INCIDENTS = 30


def listed_view(published: Published, directory: Directory, request: Request) -> dict[str, Any]:
    troubled, others = (
        [alert.series for alert in published.snapshot.open],
        published.snapshot.others(),
    )
    with suppress(MonitorError):
        troubled += published.history.troubled() if others.parts else []
    search = partial(directory.search, request.query.get("search", ""), troubled)
    found = page_of(search, request.query.get("offset"), LISTED_SERIES)
    names = found["items"]
    answers = published.ask(lambda inspector: list(map(inspector.inspect, names)))
    if answers is None:
        found["items"] = [{"name": name} for name in names]
    else:
        states = _States(published, set(names))
        here = {name: own for name, own in zip(names, answers, strict=True) if own}
        items = states.of_others(among(others, [name for name in names if name not in here]))
        items |= {
            name: states.of(name, own, own.points[-SMALL_CHART:]) for name, own in here.items()
        }
        found["items"] = [items[name] for name in names if name in items]
    return {"found": found, "busy": answers is None, "is_whole": directory.is_whole}


def series_view(published: Published, name: str) -> dict[str, Any]:
    answers = published.ask(lambda inspector: [inspector.inspect(name)])
    own, series, past = answers[0] if answers else None, None, []
    points = own.points if own else np.zeros(0, POINT)
    with suppress(MonitorError):  # The list of incidents says what is wrong with the history.
        found = published.history.incidents(
            Query(search=name, match=name), limit=PAST_INCIDENTS
        ).items
        past = [each for each in found if each.alert.series == name]
        if own and past and len(points) < HISTORY:
            points = _after(evidence_of(published, past[0]), points, own.latest["time"])
    if own:
        series = _States(published, {name}).of(name, own, points)
    view = {"series": series, "busy": answers is None, "past": list(map(_span, past))}
    if answers and not own:
        others = published.snapshot.others()
        view["elsewhere"] = _States(published, set()).of_others(among(others, [name])).get(name)
        view["is_whole"] = others.is_whole and published.snapshot.status.ready
    return view


def _after(evidence: Records, points: Records, latest: float) -> Records:
    """A chart that began lately, as after a restart, reaches back into a recent incident."""
    start = points["time"][0] if len(points) else latest
    earlier = evidence[evidence["time"] < start] if len(points) else evidence
    if len(earlier) < 2 or not start - earlier["time"][-1] <= 4 * np.ptp(earlier["time"]):
        return points
    return np.concatenate([earlier, points])[-HISTORY:]


def _span(incident: Incident) -> dict[str, Any]:
    alert = incident.alert
    start = datetime.fromisoformat(alert.since).timestamp() if alert.since else None
    end = None if incident.is_open else event_time(alert)
    return {"id": alert.id, "kind": alert.kind, "start": start, "end": end}


class _States:
    def __init__(self, published: Published, names: set[str]) -> None:
        snapshot, self._published = published.snapshot, published
        self._incidents: dict[str, set[str]] = defaultdict(set)
        for alert in [alert for alert in snapshot.open if alert.series in names]:
            self._incidents[alert.series].add(alert.kind)
        # A silent series is drawn up to the time that the others have reached.
        self._now = float(np.fmax.reduce(snapshot.exported.latest["time"], initial=-math.inf))
        self._mutes = []
        with suppress(MonitorError):
            self._mutes = [glob(mute.glob) for mute in published.history.mutes()]

    def of_others(self, names: set[str]) -> dict[str, dict[str, Any]]:
        """For other workers' series. Their `incidents` are None while the history is unknown."""
        kinds = {}
        with suppress(MonitorError):
            kinds = self._published.history.open_kinds(names) if names else {}
        return {
            name: {
                "name": name,
                "incidents": sorted(kinds[name]) if name in kinds else None,
                "muted": self._is_muted(name),
                "is_elsewhere": True,
            }
            for name in names
        }

    def _is_muted(self, name: str) -> bool:
        """A window's statistics also go by the name of their series."""
        statistics = self._published.snapshot.statistics
        names = {name, *(name.removesuffix(f".{each}") for each in statistics)}
        return any(mute.match(each) for mute in self._mutes for each in names)

    def of(self, name: str, own: Inspected, points: Records) -> dict[str, Any]:
        return {
            "name": name,
            "incidents": sorted(self._incidents.get(name, ())),
            "muted": self._is_muted(name),
            "is_channel": own.is_channel,
            "is_paused": own.is_paused,
            "limits": own.limits,
            "now": self._now,
            "latest": own.latest,
            "points": {field: points[field].tolist() for field in MEASURES},
        }
