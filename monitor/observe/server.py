"""Serving HTTP, in a way that no client can hold up."""

import errno
import logging
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from threading import Event, Thread
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from waitress import wasyncore
from waitress.server import create_server

from monitor.config.running import ObserveSettings
from monitor.core.errors import MonitorError
from monitor.observe.access import Access, Guard, RefusedError

log = logging.getLogger(__name__)
logging.getLogger("waitress").setLevel(logging.ERROR)

MOST_CONNECTIONS = 64
_LIMITS: dict[str, Any] = {
    "threads": 8,
    "max_request_header_size": 32 << 10,
    "max_request_body_size": 32 << 10,
    "log_socket_errors": False,
    "clear_untrusted_proxy_headers": False,  # They are never trusted, but they show a proxy.
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Request(NamedTuple):
    path: str
    query: dict[str, str]
    access: Access
    body: bytes | None
    """None but for a POST, which has passed the guard."""


class Response(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK

    @classmethod
    def saying(cls, text: str, status: HTTPStatus) -> "Response":
        return cls(f"{text[:1].upper()}{text[1:]}\n".encode(errors="replace"), status=status)


Responder = Callable[[Request], Response]
"""Called on a thread of the server's."""


@contextmanager
def serving(settings: ObserveSettings, responder: Responder) -> Iterator[str | None]:
    """Serve where the settings say, and give the URL."""
    address = settings.address()
    if not address:
        yield None
        return
    listener, stopping = _bind(*address, may_move=not settings.listen), Event()
    host, port = listener.getsockname()[:2]
    application = _application(responder, Guard(address[0], host, settings.page_token))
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


def reachable(url: str) -> str:
    """The URL with this machine's name, if the server listens on every address."""
    return re.sub(r"(?<=//)(0\.0\.0\.0|\[::\])(?=:)", lambda _: socket.gethostname(), url)


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _application(responder: Responder, guard: Guard) -> Any:
    def respond(request: dict[str, Any]) -> Response:
        method, body = request["REQUEST_METHOD"], None
        try:
            guard.check_host(request)
            if method == "POST":
                guard.check_write(request)
                body = request["wsgi.input"].read()
            elif method not in ("GET", "HEAD"):
                raise RefusedError(HTTPStatus.NOT_IMPLEMENTED, "Only GET and POST are served")
        except RefusedError as refusal:
            return Response.saying(str(refusal), refusal.status)
        query = dict(parse_qsl(request["QUERY_STRING"], keep_blank_values=True))
        return responder(Request(request["PATH_INFO"], query, guard.access(request), body))

    def application(request: dict[str, Any], start: Callable[..., object]) -> list[bytes]:
        body, content_type, status = respond(request)
        own = {"Content-Type": content_type, "Content-Length": str(len(body))}
        start(f"{status.value} {status.phrase}", list((_HEADERS | own).items()))
        return [] if request["REQUEST_METHOD"] == "HEAD" else [body]

    return application
