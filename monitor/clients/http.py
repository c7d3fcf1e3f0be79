"""One HTTP address. Nothing raised or shown here holds its login, path or query."""

import logging
import ssl
from collections.abc import Mapping
from contextlib import closing
from http.client import responses
from time import time
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

from monitor import __version__
from monitor.config.paging import url_fault
from monitor.core.errors import ConfigError, PermanentError, RetryableError

TIMEOUT = 10.0
LONGEST_ANSWER = 4 << 20

# These fault the message. Others, such as 401 and 404, fault a setting that someone can mend.
_REFUSALS = {400, 409, 413, 422}
# The status alone says whether a message arrived, so no fault in the body may have it sent again.
_AS_IT_COMES: dict[str, Any] = dict.fromkeys(
    ("retries", "preload_content", "decode_content", "enforce_content_length"), False
)

logging.getLogger("urllib3").setLevel(logging.ERROR)  # Its warnings quote whole URLs.


class Reply(NamedTuple):
    status: int
    content: bytes
    date: str
    """By the server's clock, as its header gave it."""
    began: float
    """When the headers arrived, by ours."""


class TimedOutError(RetryableError):
    """The request was sent, and no answer came."""


class Endpoint:
    """Keeps its connection open. Follows no redirect, which would take the login elsewhere."""

    def __init__(self, url: str, headers: Mapping[str, str] = {}, ca: str | None = None) -> None:
        self._parts = parts = urlsplit(url.strip())
        host = parts.netloc.rpartition("@")[2]
        self.name = f"{parts.scheme}://{host}"
        self.proxy = None if proxy_bypass(host) else getproxies().get(parts.scheme)
        own = urllib3.make_headers(user_agent=f"monitor/{__version__}", basic_auth=login(url))
        self._headers = urllib3.HTTPHeaderDict({"Content-Type": "application/json", **own})
        self._headers.update({name: value.strip() for name, value in headers.items()})
        self._tls = ssl.create_default_context(cafile=ca) if parts.scheme == "https" else None
        self._pool = urllib3.PoolManager(ssl_context=self._tls)
        if self.proxy:
            proxy = self.proxy if "://" in self.proxy else f"http://{self.proxy}"
            if fault := url_fault(proxy):
                raise ConfigError(f"the variable {parts.scheme}_proxy {fault}")
            own = urllib3.make_headers(proxy_basic_auth=login(proxy))
            self._pool = urllib3.ProxyManager(proxy, proxy_headers=own, ssl_context=self._tls)

    def request(self, path: str = "", body: bytes | None = None) -> bytes:
        """POST `body`, or else GET, at `path` below the address. Raises a `DeliveryError`."""
        reply = self.exchange(path, body)
        if reply.status >= 300:
            kind = PermanentError if reply.status in _REFUSALS else RetryableError
            raise kind(answered(reply.status))
        return reply.content

    def exchange(
        self,
        path: str,
        body: bytes | None,
        query: str = "",
        headers: Mapping[str, str] = {},
        wait: float | None = None,
        most_bytes: int = LONGEST_ANSWER,
        decodes: bool = False,
    ) -> Reply:
        """As `request`, but only the lack of an answer raises. A longer one is cut short."""
        query = "&".join(filter(None, [self._parts.query, query]))
        url = f"{self.name}{self._parts.path}{path}?{query}".removesuffix("?")
        method, sent = "GET" if body is None else "POST", self._headers.copy()
        sent.update(headers)
        timeout = urllib3.Timeout(connect=TIMEOUT, read=wait or TIMEOUT)
        try:
            with self._pool.request(
                method, url, body, headers=sent, timeout=timeout, **_AS_IT_COMES
            ) as answer:
                began, date = time(), answer.headers.get("Date", "")
                return Reply(answer.status, answer.read(most_bytes, decodes), date, began)
        except urllib3.exceptions.ReadTimeoutError as error:
            raise TimedOutError(cause(error)) from None
        except urllib3.exceptions.HTTPError as error:
            raise RetryableError(cause(error)) from None

    def connect(self) -> None:
        """Open a connection and check any certificate, but send no request."""
        host, port = self._parts.hostname or "", self._parts.port
        connection = HTTPConnection(host, port, timeout=TIMEOUT)
        if self._tls:
            connection = HTTPSConnection(host, port, timeout=TIMEOUT, ssl_context=self._tls)
        try:
            with closing(connection):
                connection.connect()
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise RetryableError(cause(error)) from None


def login(url: str, encoding: str = "latin-1") -> str | None:
    """`user:password`, if the URL has a user, for a client that sends it in `encoding`."""
    parts = urlsplit(url.strip())
    spelt = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
    return None if parts.username is None else spelt.decode(encoding, "replace")


def answered(status: int) -> str:
    return f"it answered {status} {responses.get(status, '')}"


def cause(error: BaseException | None) -> str:
    """The system's words for why a request failed. A library's own may quote the URL."""
    if isinstance(error, OSError):
        return error.strerror or str(error)
    return cause(error.__cause__ or error.__context__) if error else "its answer is not HTTP"
