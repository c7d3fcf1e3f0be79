"""What each path answers."""

from http import HTTPStatus
from importlib.resources import files

import msgspec

from monitor.core.text import printable
from monitor.observe.live import live_view
from monitor.observe.metrics import Metrics
from monitor.observe.server import Response
from monitor.observe.snapshot import Published

_ASSETS = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/chart.js": ("chart.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}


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
