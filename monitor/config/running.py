"""Settings for `monitor run`: its input and state, where its output goes, and what it serves."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from monitor.config.section import Duration, Section
from monitor.core.files import absolute, url_scheme

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 9464
_ADDRESS = re.compile(r"(?:(?P<host>[\w.-]*|\[[0-9a-fA-F:.]+\]):)?(?P<port>\d{1,5})", re.ASCII)


class RunSettings(Section, frozen=True, kw_only=True):
    input: str | None = None
    follow: bool = False
    until_idle: Duration | None = None
    state: str | None = None
    alerts: tuple[str, ...] = ()
    rejects: str | None = None

    @property
    def is_followed(self) -> bool:
        """Whether the run waits for more input, as it does for any URL."""
        return self.follow or bool(url_scheme(self.input or ""))

    @property
    def is_feed(self) -> bool:
        """Whether this run, or one that goes on from it, may find more in the input."""
        return self.is_followed or bool(self.state)

    @property
    def written(self) -> set[str]:
        """The files that it writes to, and so must not read."""
        return {absolute(to) for to in (*self.alerts, self.rejects) if to and to != "-"}


class KafkaSettings(Section, frozen=True, kw_only=True):
    group: Annotated[str, Meta(min_length=1)] = "monitor"
    partitioning: Literal["auto", "keyed", "merged", "rekey"] = "auto"
    """How partitions become shards. `auto` finds out whether the feed is keyed by series."""
    merge_wait: Duration = Duration(0.5)
    """How long a merged reading waits for earlier ones on partitions that are quiet."""
    rekey_partitions: Annotated[int, Meta(ge=1, le=1000)] = 12
    state_topic: str | None = None
    kafka: dict[str, str | int | float | bool] = {}
    """Passed to librdkafka. May hold secrets, so never print it."""
    kafka_clusters: dict[str, dict[str, str | int | float | bool]] = {}
    """The same for other clusters, by their brokers."""

    def __repr__(self) -> str:
        return f"KafkaSettings(group={self.group!r}, ...)"


class ObserveSettings(Section, frozen=True, kw_only=True):
    listen: str | None = None
    page_token: str | None = None
    """Needed to change anything from the live page. A secret, so never print it."""
    stall_after: Duration = Duration(60)
    log_format: Literal["plain", "json"] = "plain"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    def __post_init__(self) -> None:
        self.address()
        if self.stall_after < 1:
            raise ValueError("stall_after must be a second or more")
        if self.page_token and not re.fullmatch(r"[!-~]{16,1000}", self.page_token):
            raise ValueError("page_token must be 16 or more ASCII characters, without spaces")

    def __repr__(self) -> str:
        return f"ObserveSettings(listen={self.listen!r}, ...)"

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
