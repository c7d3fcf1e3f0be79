"""What each path answers."""

import logging
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from importlib.resources import files
from typing import Any

import msgspec

from monitor.core.errors import ConfigError, MonitorError
from monitor.core.text import printable, shortened
from monitor.history import NotFoundError
from monitor.observe.metrics import Metrics
from monitor.observe.page.commands import COMMANDS
from monitor.observe.page.directory import Directory
from monitor.observe.page.incidents import feedback_view, groups_view, incident_view
from monitor.observe.page.series import listed_view, series_view
from monitor.observe.page.status import status_view
from monitor.observe.server import Request, Response
from monitor.observe.snapshot import Published

log = logging.getLogger(__name__)

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


class Routes:
    def __init__(self, published: Published, metrics: Metrics) -> None:
        self._published, self._metrics = published, metrics
        self._assets = {f"/{each.name}": each for each in (files(__package__) / "web").iterdir()}
        self._assets["/"] = self._assets["/index.html"]
        self._views: dict[str, Callable[[Request], dict[str, Any]]] = {
            "/live.json": partial(status_view, published),
            "/series.json": partial(listed_view, published, Directory(published)),
            "/incidents.json": partial(groups_view, published),
            "/feedback.json": partial(feedback_view, published),
            "/detail.json": self._detail,
        }

    def __call__(self, request: Request) -> Response:
        try:
            return self._read(request) if request.body is None else self._write(request)
        except (msgspec.DecodeError, UnicodeError, ConfigError) as error:
            return Response.saying(str(error), HTTPStatus.BAD_REQUEST)
        except NotFoundError as error:
            return Response.saying(str(error), HTTPStatus.NOT_FOUND)
        except MonitorError as error:
            return Response.saying(str(error), HTTPStatus.CONFLICT)

    def _read(self, request: Request) -> Response:
        path, published = request.path, self._published
        if path == "/metrics":
            return Response(self._metrics.render(), "text/plain; version=0.0.4; charset=utf-8")
        if path in ("/healthz", "/readyz"):
            verdict = published.verdict()
            passed = verdict.healthy if path == "/healthz" else verdict.ready
            body = {"status": verdict.status, "problems": list(map(printable, verdict.problems))}
            return _json(body, HTTPStatus.OK if passed else HTTPStatus.SERVICE_UNAVAILABLE)
        if path in self._views:
            return _json(self._views[path](request) | {"timezone": published.timezone})
        if (asset := self._assets.get(path)) and (kind := _TYPES.get(asset.name.split(".")[-1])):
            return Response(asset.read_bytes(), f"{kind}; charset=utf-8")
        return Response.saying("Try /, /metrics, /healthz or /readyz", HTTPStatus.NOT_FOUND)

    def _write(self, request: Request) -> Response:
        if request.path not in COMMANDS:
            return Response.saying("This path takes no POST", HTTPStatus.NOT_FOUND)
        command = msgspec.json.decode(request.body or b"", type=COMMANDS[request.path])
        if stored := command.run(self._published):
            log.info("From the page: %s", shortened(repr(command), 300))
        return _json(stored)

    def _detail(self, request: Request) -> dict[str, Any]:
        if "incident" in request.query:
            return incident_view(self._published, request.query["incident"])
        return series_view(self._published, request.query.get("series", ""))


def _json(body: object, status: HTTPStatus = HTTPStatus.OK) -> Response:
    return Response(msgspec.json.encode(body) + b"\n", "application/json", status)
