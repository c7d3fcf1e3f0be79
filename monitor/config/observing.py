"""Settings for metrics, the live page and logs."""

from typing import Literal

from monitor.config.section import Section


class ObserveSettings(Section, frozen=True, kw_only=True):
    listen: str | None = None
    log_format: Literal["plain", "json"] = "plain"
