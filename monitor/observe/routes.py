"""What each path answers, with the data behind the live page."""

from http import HTTPStatus
from importlib.resources import files
from time import time
from typing import Any

import msgspec

from monitor import __version__
from monitor.core.alert import Alert
from monitor.core.jit import Records
from monitor.core.text import printable
from monitor.observe import scan
from monitor.observe.metrics import Metrics
from monitor.observe.server import Response
from monitor.observe.snapshot import Published
from monitor.observe.watchlist import Exported
from monitor.pipeline.tally import describe

_ASSETS = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/chart.js": ("chart.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
LISTED_SERIES = 24
SMALL_CHART = 120
_ALERT_FIELDS = ("id", "kind", "series", "summary", "time", "reason")


def respond(published: Published, metrics: Metrics, path: str, query: dict[str, str]) -> Response:
    if path == "/metrics":
        return Response(metrics.render(), "text/plain; version=0.0.4; charset=utf-8")
    if path in ("/healthz", "/readyz"):
        verdict = published.verdict()
        passed = verdict.healthy if path == "/healthz" else verdict.ready
        body = {"status": verdict.status, "problems": list(map(printable, verdict.problems))}
        return _json(body, HTTPStatus.OK if passed else HTTPStatus.SERVICE_UNAVAILABLE)
    if path == "/live.json":
        return _json(live_view(published, query.get("search", ""), query.get("series")))
    if path in _ASSETS:
        name, kind = _ASSETS[path]
        asset = files("monitor.observe") / "web" / name
        return Response(asset.read_bytes(), f"{kind}; charset=utf-8")
    return Response(b"Try /, /metrics, /healthz or /readyz\n", status=HTTPStatus.NOT_FOUND)


def _json(body: object, status: HTTPStatus = HTTPStatus.OK) -> Response:
    return Response(msgspec.json.encode(body) + b"\n", "application/json", status)


def live_view(published: Published, search: str, chosen: str | None) -> dict[str, Any]:
    """The series that fit `search` get small charts, and the `chosen` one a large chart."""
    snapshot, totals, verdict = published.snapshot, published.totals, published.verdict()
    exported = snapshot.exported
    matches = _matches(exported, search)
    listed = matches[:LISTED_SERIES]
    if chosen is None and listed:
        troubled = [alert.series for alert in snapshot.open if alert.series in listed]
        chosen = troubled[-1] if troubled else listed[0]
    shown = [*listed, chosen] if chosen in exported.names else listed
    histories = published.histories(shown)
    series = [
        _series(exported, name, history[-SMALL_CHART:] if at < len(listed) else history)
        for at, (name, history) in enumerate(zip(shown, histories or [], strict=False))
    ]
    return {
        "version": __version__,
        "now": time(),
        "status": verdict.status,
        "problems": list(map(printable, verdict.problems)),
        "losses": snapshot.status.losses,
        "refused": snapshot.status.refused,
        "detector": snapshot.detector,
        "caught_up": snapshot.status.caught_up,
        "heard_at": snapshot.heard_at,
        "readings": totals.counts.item(scan.READINGS),
        "alerts": totals.firing.total(),
        "rejected": totals.rejected.most_common(),
        "rejects": [printable(describe(reject)) for reject in reversed(snapshot.rejects)],
        "samples": snapshot.samples,
        "series_count": snapshot.series,
        "exported_count": len(exported.names),
        "match_count": len(matches),
        "open_count": snapshot.open_counts.total(),
        "open": [_brief(alert) for alert in reversed(snapshot.open)],
        "past": [_brief(alert) for alert in reversed(snapshot.past)],
        "series": None if histories is None else series[: len(listed)],
        "chosen": series[-1] if len(series) > len(listed) else None,
        "chosen_name": chosen,
    }


def _matches(exported: Exported, search: str) -> list[str]:
    """The names that hold every word, those with open incidents first."""
    words = search.casefold().split()
    names = exported.names
    for word in set(words):
        names = [name for name in names if word in name.casefold()]
    return sorted(sorted(names), key=lambda name: name not in exported.incidents)


def _series(exported: Exported, name: str, history: Records) -> dict[str, Any]:
    latest = exported.latest[exported.names.index(name)]
    return {
        "name": name,
        "incidents": exported.incidents.get(name, []),
        "latest": {field: float(latest[field]) for field in scan.MEASURES},
        "points": {field: history[field].tolist() for field in scan.MEASURES},
    }


def _brief(alert: Alert) -> dict[str, Any]:
    return {field: getattr(alert, field) for field in _ALERT_FIELDS}
