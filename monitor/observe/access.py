"""Who may read, and who may change things.

Without a token, writing is for this machine alone, and no other site may do it through a browser
here. A token goes in a header that browsers never add by themselves, so it rules that out too.
"""

import hmac
import re
from collections.abc import Mapping
from http import HTTPStatus
from ipaddress import ip_address
from typing import Literal

Access = Literal["open", "token", "none"]
"""What it takes to write."""
Headers = Mapping[str, str]
"""As WSGI names them."""

_PROXY_HEADER = re.compile(r"HTTP_(.*FORWARDED.*|.*_(REAL|CLIENT|CONNECTING)_IP|X_ORIGINAL_.*|VIA)")


class RefusedError(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Guard:
    def __init__(self, name: str, bound_to: str, token: str | None) -> None:
        self._name, self._is_private, self._token = name.lower(), _is_loopback(bound_to), token

    def check_host(self, headers: Headers) -> None:
        # A web page that points a name of its own at loopback would count as our origin.
        host = re.sub(r":\d*$", "", headers.get("HTTP_HOST", "localhost")).strip("[]").lower()
        if self._is_private and host != self._name and not _is_loopback(host):
            remedy = "ask for localhost, or run the monitor with --listen 0.0.0.0:PORT"
            raise RefusedError(HTTPStatus.FORBIDDEN, f"Unknown host: {remedy}")

    def access(self, headers: Headers) -> Access:
        if self._token:
            return "token"
        # A proxy on this machine brings requests from anywhere.
        is_proxied = any(map(_PROXY_HEADER.fullmatch, headers))
        is_proxied |= headers.get("SERVER_PROTOCOL") == "HTTP/1.0"  # nginx, as it comes
        # One that only rewrites `Host` leaves the address that the browser has the page from.
        own = f"{_own_origin(headers)}/"
        is_proxied |= not headers.get("HTTP_REFERER", own).lower().startswith(own)
        return "open" if self._is_private and not is_proxied else "none"

    def check_write(self, headers: Headers) -> None:
        if self.access(headers) == "none":
            reason = "This page is read-only: to change things from elsewhere, set page_token"
            raise RefusedError(HTTPStatus.FORBIDDEN, reason)
        # Browsers name their origin in every POST. With a token, a proxy may have changed the host.
        origin = headers.get("HTTP_ORIGIN", "").lower()
        is_foreign = not self._token and origin != _own_origin(headers)
        if is_foreign or headers.get("HTTP_SEC_FETCH_SITE", "same-origin") != "same-origin":
            raise RefusedError(
                HTTPStatus.FORBIDDEN, "Only the monitor's own page may change things"
            )
        # No form can send this type, and another site's script needs a consent that we never give.
        if headers.get("CONTENT_TYPE", "").partition(";")[0].strip().lower() != "application/json":
            raise RefusedError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send application/json")
        given = headers.get("HTTP_AUTHORIZATION", "").encode()
        if self._token and not hmac.compare_digest(given, f"Bearer {self._token}".encode()):
            raise RefusedError(HTTPStatus.UNAUTHORIZED, "That is not the monitor's page_token")


def _own_origin(headers: Headers) -> str:
    return f"http://{headers.get('HTTP_HOST')}".lower()


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
