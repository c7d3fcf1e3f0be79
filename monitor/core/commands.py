"""What people tell a monitor. Commands are stored in one order, in which each shard takes them."""

import secrets
import time

import msgspec

from monitor.core.alert import Peak


class _Command(msgspec.Struct, kw_only=True, frozen=True, tag=True):
    id: str = msgspec.field(default_factory=lambda: secrets.token_hex(4))
    at: float = msgspec.field(default_factory=time.time)
    sequence: int = 0
    """Given by the log that stores it, and higher than that of any command before."""


class Verdict(_Command, kw_only=True, frozen=True):
    """Its `id` is the incident's. It describes that too, and so outlasts the history."""

    is_real: bool
    series: str
    kind: str
    since: float
    until: float
    """Both are NaN where the input has no times."""
    side: int = 0
    """+1 above what was expected, -1 below, and 0 where that has no meaning."""
    first_score: float = 0.0
    peak_score: float = 0.0
    channels: list[str] | None = None
    peaks: tuple[Peak, ...] = ()
    """Of the window's statistics that took part."""


class Miss(_Command, kw_only=True, frozen=True):
    """A fault that raised nothing."""

    series: str
    since: float
    until: float


class Mute(_Command, kw_only=True, frozen=True):
    glob: str
    until: float
    """By the wall clock."""


class Accept(_Command, kw_only=True, frozen=True):
    """Its `id` is the incident's."""

    series: str


class Reset(_Command, kw_only=True, frozen=True):
    series: str


class Publish(_Command, kw_only=True, frozen=True):
    digest: str
    """Empty to hand each worker back to its own model file."""
    parts: int = 0
    place: tuple[int, ...] = ()
    """Where the log keeps the parts, in its own terms."""
    drops: str = ""
    """The id of the earlier one whose parts are no longer kept."""


class Undo(_Command, kw_only=True, frozen=True):
    """Its `id` is that of a verdict, a miss, a mute or a publication."""


Command = Verdict | Miss | Mute | Accept | Reset | Publish | Undo
