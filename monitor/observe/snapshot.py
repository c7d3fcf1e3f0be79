"""What the loop hands to other threads. Once handed over, nothing in it changes."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.alert import Alert
from monitor.backends.base import Status
from monitor.batch import Floats, Reject
from monitor.observe.scan import COUNTS, LATEST
from monitor.observe.watchlist import Exported


@dataclass(frozen=True)
class Totals:
    """All that has been committed. Replaced at each commit."""

    counts: Floats = field(default_factory=lambda: np.zeros(COUNTS))
    firing: Counter[str] = field(default_factory=Counter)
    resolved: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    committed_at: float = 0.0


class Sample(NamedTuple):
    """The totals at one moment, from which the page works out rates."""

    time: float
    readings: float
    rejected: int


@dataclass(frozen=True)
class Snapshot:
    """How things stand. Replaced a few times a second."""

    status: Status = field(default_factory=lambda: Status(ready=False))
    detector: str = ""
    shards: int = 0
    series: int = 0
    exported: Exported = field(default_factory=lambda: Exported([], np.zeros(0, LATEST), {}))
    open_counts: Counter[str] = field(default_factory=Counter)
    open: tuple[Alert, ...] = ()
    """The newest few."""
    past: tuple[Alert, ...] = ()
    rejects: tuple[Reject, ...] = ()
    samples: tuple[Sample, ...] = ()
    heard_at: float = 0.0
    reloads: Counter[bool] = field(default_factory=Counter)
    reload_succeeded: bool = True
