"""One HTTP address. Nothing raised or shown here holds its login, path or query."""

import socket
import ssl
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException, responses
from string import punctuation
from typing import NamedTuple
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote_to_bytes, urlsplit
from urllib.request import (
    HTTPRedirectHandler,
    HTTPSHandler,
    Request,
    build_opener,
    getproxies,
    proxy_bypass,
)

from monitor import __version__
from monitor.delivery.base import PermanentError, RetryableError

TIMEOUT = 10.0
LONGEST_ANSWER = 4 << 20

# These fault the message. Others, such as 401 and 404, fault a setting that someone can mend.
_REFUSALS = {
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.CONFLICT,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
}


class Answer(NamedTuple):
    status: int
    body: bytes

    def __str__(self) -> str:
        return f"it answered {self.status} {responses.get(self.status, '')}"


class Endpoint:
    def __init__(self, url: str, headers: Mapping[str, str] = {}) -> None:
        self._parts = parts = urlsplit(url.strip())
        self._host = parts.netloc.rpartition("@")[2]
        self.name = f"{parts.scheme}://{self._host}"
        self._headers = {"Content-Type": "application/json", "User-Agent": f"monitor/{__version__}"}
        if parts.username is not None:
            login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
            self._headers["Authorization"] = f"Basic {b64encode(login).decode()}"
        self._headers |= {name: value.strip() for name, value in headers.items()}
        # One context for all requests, since loading the trusted certificates is slow.
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._opener = build_opener(_NoRedirects, HTTPSHandler(context=self._tls))

    def request(self, path: str = "", body: bytes | None = None) -> bytes:
        """POST `body`, or else GET, at `path` below the address. Raises a `DeliveryError`."""
        answer = self.ask(path, body, TIMEOUT)
        if answer.status >= HTTPStatus.MULTIPLE_CHOICES:
            raise (PermanentError if answer.status in _REFUSALS else RetryableError)(str(answer))
        return answer.body

    def ask(self, path: str, body: bytes | None, timeout: float) -> Answer:
        """As `request`, but any status is an answer."""
        query = f"?{self._parts.query}" if self._parts.query else ""
        url = self.name + quote(self._parts.path + path + query, safe=punctuation)
        try:
            with self._opener.open(Request(url, body, self._headers), timeout=timeout) as answer:
                return Answer(answer.status, answer.read(LONGEST_ANSWER))
        except HTTPError as error:
            with error, suppress(OSError, HTTPException):
                return Answer(error.code, error.read(LONGEST_ANSWER))
            return Answer(error.code, b"")
        except (OSError, HTTPException) as error:
            raise RetryableError(_cause(error)) from None

    @property
    def is_proxied(self) -> bool:
        return self._parts.scheme in getproxies() and not proxy_bypass(self._host)

    def connect(self) -> None:
        """Open a connection and check any certificate, but send no request."""
        address = (self._parts.hostname, self._parts.port or (443 if self._tls else 80))
        try:
            with socket.create_connection(address, TIMEOUT) as connection:
                if self._tls:
                    self._tls.wrap_socket(connection, server_hostname=address[0]).close()
        except OSError as error:
            raise RetryableError(_cause(error)) from None


class _NoRedirects(HTTPRedirectHandler):
    """A redirected POST would arrive as an empty GET, and take the login elsewhere."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _cause(error: BaseException | str) -> str:
    if isinstance(error, URLError):
        return _cause(error.reason)
    if isinstance(error, OSError):
        return error.strerror or str(error)
    return "its answer is not HTTP"
