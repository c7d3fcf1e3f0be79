"""What the history is asked, and what it answers."""

import math
from typing import Generic, NamedTuple, TypeVar

import msgspec

from monitor.core.alert import Alert, Peak
from monitor.core.errors import MonitorError

T = TypeVar("T")


class NotFoundError(MonitorError):
    """No incident, or nothing to undo, has that id."""


class Query(NamedTuple):
    since: float = -math.inf
    until: float = math.inf
    """Incidents that overlap this span. Without times, that is when they were stored."""
    match: str = "*"
    search: str = ""
    """Words of the series' name, the labels, the kind or the id. Case and accents do not count."""
    open_only: bool = False


class Listing(msgspec.Struct, Generic[T]):
    items: list[T]
    total: int


class Incident(msgspec.Struct):
    alert: Alert
    """Its latest."""
    fired: Alert
    is_open: bool
    why: str
    verdict: bool | None
    """Whether it was real, if anyone has said."""
    peaks: tuple[Peak, ...] = ()
    """Of a window's statistics, once it has resolved."""


class Group(msgspec.Struct):
    id: str
    first: Incident
    """The first to move."""
    size: int
    open: int
    shared: str
    """What its incidents have in common, such as `host=a`. Empty for one alone."""
