"""Settings for metrics, the live page and logs."""

import re
from typing import Literal

from monitor.config.section import Duration, Section

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 9464
_ADDRESS = re.compile(r"(?:(?P<host>[\w.-]*|\[[0-9a-fA-F:.]+\]):)?(?P<port>\d{1,5})", re.ASCII)


class ObserveSettings(Section, frozen=True, kw_only=True):
    listen: str | None = None
    stall_after: Duration = Duration(60)
    log_format: Literal["plain", "json"] = "plain"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    def __post_init__(self) -> None:
        self.address()
        if self.stall_after < 1:
            raise ValueError("stall_after must be a second or more")

    def address(self) -> tuple[str, int] | None:
        """Where to serve, or None for nowhere.

        >>> [ObserveSettings(listen=text).address() for text in ("80", ":80", "[::1]:80", "off")]
        [('127.0.0.1', 80), ('0.0.0.0', 80), ('::1', 80), None]
        """
        text = (self.listen or str(DEFAULT_PORT)).strip()
        if text.lower() == "off":
            return None
        found = _ADDRESS.fullmatch(text)
        if not found or int(found["port"]) > 65535:
            raise ValueError(
                f"listen: {text!r} is not HOST:PORT, such as {LOOPBACK}:{DEFAULT_PORT}, or off"
            )
        host = LOOPBACK if found["host"] is None else found["host"].strip("[]") or "0.0.0.0"
        return host, int(found["port"])
