"""Serving read-only HTTP, in a way that no client can hold up."""

import errno
import logging
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from ipaddress import ip_address
from threading import Event, Thread
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from waitress import wasyncore
from waitress.server import create_server

from monitor.config.running import ObserveSettings
from monitor.core.errors import MonitorError

log = logging.getLogger(__name__)
logging.getLogger("waitress").setLevel(logging.ERROR)

MOST_CONNECTIONS = 64
_LIMITS: dict[str, Any] = {
    "threads": 8,
    "max_request_header_size": 32 << 10,
    "max_request_body_size": 32 << 10,
    "log_socket_errors": False,
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Response(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


Responder = Callable[[str, dict[str, str]], Response]
"""Given a path and a query. Called on a thread of the server's."""


@contextmanager
def serving(settings: ObserveSettings, responder: Responder) -> Iterator[str | None]:
    """Serve where the settings say, and give the URL."""
    address = settings.address()
    if not address:
        yield None
        return
    listener, stopping = _bind(*address, may_move=not settings.listen), Event()
    host, port = listener.getsockname()[:2]
    application = _application(responder, address[0].lower() if _is_loopback(host) else None)
    sockets: dict[int, Any] = {}
    server: Any = create_server(application, sockets, sockets=[listener], **_LIMITS)

    def serve() -> None:
        while not stopping.is_set():
            wasyncore.poll2(1.0, sockets)
            # The oldest make way, or idle clients could lock out a health probe.
            for oldest in list(server.active_channels.values())[:-MOST_CONNECTIONS]:
                oldest.handle_close()

    (thread := Thread(target=serve, name="http", daemon=True)).start()
    try:
        yield f"http://{host_and_port(host, port)}/"
    finally:
        stopping.set()
        server.pull_trigger()
        thread.join()
        server.task_dispatcher.shutdown()
        wasyncore.close_all(sockets)


def _bind(host: str, port: int, may_move: bool) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except (OSError, UnicodeError) as error:
        if may_move and isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            log.warning("Port %d is taken, so a free one is used; choose one with --listen", port)
            return _bind(host, 0, may_move=False)
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise MonitorError(
            f"cannot listen on {host_and_port(host, port)}: {cause}; "
            "give --listen another address, or off"
        ) from None


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _application(responder: Responder, private_name: str | None) -> Any:
    def respond(request: dict[str, Any]) -> Response:
        # A web page that points a name of its own at loopback would count as our origin.
        host = re.sub(r":\d*$", "", request.get("HTTP_HOST", "localhost")).strip("[]").lower()
        if private_name and host != private_name and not _is_loopback(host):
            remedy = "ask for localhost, or run the monitor with --listen 0.0.0.0:PORT"
            return Response(f"Unknown host: {remedy}\n".encode(), status=HTTPStatus.FORBIDDEN)
        if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return Response(b"This server is read-only\n", status=HTTPStatus.NOT_IMPLEMENTED)
        return responder(request["PATH_INFO"], dict(parse_qsl(request["QUERY_STRING"])))

    def application(request: dict[str, Any], start: Callable[..., object]) -> list[bytes]:
        body, content_type, status = respond(request)
        own = {"Content-Type": content_type, "Content-Length": str(len(body))}
        start(f"{status.value} {status.phrase}", list((_HEADERS | own).items()))
        return [] if request["REQUEST_METHOD"] == "HEAD" else [body]

    return application
