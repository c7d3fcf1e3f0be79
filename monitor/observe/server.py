"""A small read-only HTTP server, which no client can hold up."""

import errno
import io
import logging
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from monitor.config.observing import ObserveSettings
from monitor.core.errors import MonitorError

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 64
LONGEST_REQUEST = 32 << 10
PATIENCE = 10.0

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
    with _bind(*address, responder, may_move=not settings.listen) as server:
        Thread(target=server.serve_forever, args=(0.2,), name="http", daemon=True).start()
        try:
            yield f"http://{host_and_port(*server.socket.getsockname()[:2])}/"
        finally:
            server.shutdown()


def _bind(host: str, port: int, responder: Responder, may_move: bool) -> "_Server":
    try:
        return _Server(host, port, responder)
    except (OSError, UnicodeError) as error:
        if may_move and isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            log.warning("Port %d is taken, so a free one is used; choose one with --listen", port)
            return _bind(host, 0, responder, may_move=False)
        raise MonitorError(
            f"cannot listen on {host_and_port(host, port)}: {getattr(error, 'strerror', error)}; "
            "give --listen another address, or off"
        ) from None


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, host: str, port: int, responder: Responder) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.responder = responder
        self._host = host.lower()
        self._is_private = _is_loopback(self.socket.getsockname()[0])
        self._connections: dict[socket.socket, None] = {}

    def answers_to(self, authority: str | None) -> bool:
        """A web page that points a name of its own at loopback would count as our origin."""
        if authority is None or not self._is_private:
            return True
        host = urlsplit(f"//{authority}").hostname or ""
        return host == self._host or _is_loopback(host)

    def process_request(self, request: Any, client_address: Any) -> None:
        # The oldest make way, since refusing the newest would let idle clients lock out a probe.
        self._connections[request] = None
        for oldest in list(self._connections)[:-MOST_CONNECTIONS]:
            with suppress(OSError):
                oldest.shutdown(socket.SHUT_RDWR)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.pop(request, None)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):
            log.exception("Could not answer an HTTP request")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = PATIENCE
    requestline = command = request_version = ""

    def handle(self) -> None:
        head = bytearray()
        while (line := self.rfile.readline(LONGEST_REQUEST - len(head))).strip():
            head += line
        if len(head) >= LONGEST_REQUEST:
            self._send(_refusal(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE))
            return
        self.rfile.close()
        self.rfile = io.BytesIO(head)
        self.handle_one_request()

    def do_GET(self) -> None:
        self._send(self._response())

    do_HEAD = do_GET  # noqa: N815

    def _response(self) -> Response:
        try:
            url, is_ours = urlsplit(self.path), self.server.answers_to(self.headers["Host"])
        except ValueError:
            return _refusal(HTTPStatus.BAD_REQUEST)
        if not is_ours:
            remedy = "ask for localhost, or run the monitor with --listen 0.0.0.0:PORT"
            return Response(f"Unknown host: {remedy}\n".encode(), status=HTTPStatus.FORBIDDEN)
        return self.server.responder(url.path, dict(parse_qsl(url.query)))

    def _send(self, response: Response) -> None:
        self.send_response_only(response.status)
        own = {"Content-Type": response.content_type, "Content-Length": str(len(response.body))}
        for name, value in (_HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    def log_message(self, *_: object) -> None:
        pass


def _refusal(status: HTTPStatus) -> Response:
    return Response(f"{status.phrase}\n".encode(), status=status)
