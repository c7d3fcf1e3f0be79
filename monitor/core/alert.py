"""The message that announces an incident or its end."""

import math
from datetime import datetime
from typing import Literal

import msgspec

from monitor.core.batch import Position

Kind = Literal["anomaly", "limit", "stuck", "silent", "forecast"]
Reason = Literal[
    "recovered", "new_normal", "superseded", "expired", "paused", "muted", "false_alarm"
]


class Alert(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """Encode with `msgspec.json`, which writes numbers that are not finite as null."""

    id: str
    status: Literal["firing", "resolved"]
    kind: Kind
    series: str
    labels: dict[str, str]
    time: str | None
    """RFC 3339, or None where the input has no times."""
    value: float | None
    expected: float | None
    low: float | None
    high: float | None
    score: float | None
    threshold: float | None
    summary: str
    position: Position
    since: str | None
    """When the incident began."""
    reason: Reason | None = None
    duration: float | None = None
    """Seconds from the incident's first reading to its last."""
    peak: float | None = None
    """The value that scored highest."""
    peak_score: float | None = None
    supersedes: str | None = None
    """The id of the incident that this one took over from."""
    channels: list[str] | None = None
    """For a multivariate detector, the channels that contributed most."""


class Peak(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """How far one statistic of a window went, in an incident that it shared with the others."""

    series: str
    kind: str
    side: int
    first_score: float
    peak_score: float
    lasted: float
    """Seconds from the start of the incident until this one was last seen in it."""


def side_of(alert: Alert) -> int:
    """+1 above what was expected, -1 below, and 0 where there is no telling."""
    if alert.value is None or alert.expected is None:
        return 0
    return (alert.value > alert.expected) - (alert.value < alert.expected)


def event_time(alert: Alert) -> float:
    """Seconds since the epoch, or NaN where the input has no times."""
    return datetime.fromisoformat(alert.time).timestamp() if alert.time else math.nan
