"""What the pipeline needs from a place that holds input, positions and state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import NamedTuple, Protocol

import polars as pl

from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.alert import Alert
from monitor.core.batch import Batch, Reject
from monitor.core.jit import Records
from monitor.delivery.dispatcher import Dispatcher, TargetStatus
from monitor.detect.engine import Engine
from monitor.detect.recorder import Note
from monitor.history import History
from monitor.sources import source_class, source_kind
from monitor.state.pages import restore_engine
from monitor.state.publishing import ModelInForce

BACKENDS = {
    "sqlite": "monitor.state.sqlite.backend:SqliteBackend",
    "kafka": "monitor.state.kafka.backend:KafkaBackend",
}
"""By `Source.backend`."""
CLOSING_TIME = 10.0
"""Seconds that a monitor which is told to stop gives its targets."""


class OtherSeries(NamedTuple):
    """The names of the series that other workers hold."""

    parts: Sequence[pl.Series] = ()
    version: object = None
    """Changes when they do."""
    is_whole: bool = True


class Peers(Protocol):
    """The shards that other workers hold. Neither method waits."""

    def tell(self, presence: Callable[[int], Records]) -> None:
        """Pass on the `detect.presence` of each shard that is held here."""

    def ask(self) -> tuple[list[Records], bool]:
        """Theirs, as last heard, and whether that is up to date."""


class Shards:
    def __init__(self, policy: Policy) -> None:
        self.model = ModelInForce(policy)
        self.engines: dict[int, Engine] = {}
        self.others: Callable[[], OtherSeries] = OtherSeries
        """Set by a backend that has several workers. For other threads, since it may wait."""
        self.peers: Peers | None = None
        """Set while the input has several shards."""

    @property
    def policy(self) -> Policy:
        return self.model.policy

    def open(self, shard: int, pages: Mapping[int, bytes]) -> Engine:
        """Start a shard from its stored pages, if any. Raises `StateError` if they are unfit."""
        self.engines[shard] = restore_engine(self.policy, pages)
        return self.engines[shard]

    def drop(self, shard: int) -> None:
        if (engine := self.engines.pop(shard, None)) is not None:
            engine.close()


class Polled(NamedTuple):
    shard: int
    batch: Batch
    replay: bool = False
    """The batch's alerts and rejects were committed before a restart: learn it, send nothing."""


@dataclass
class Status:
    """How a backend is doing. Cheap to get, since the pipeline asks on every turn."""

    ready: bool = True
    """The read position is known and no restore is under way."""
    caught_up: bool = False
    """The input is known to hold nothing unread. Never true while it cannot be reached."""
    finished: bool = False
    """A finite input has been read to its end."""
    saving: bool = False
    """A checkpoint is under way."""
    lag: dict[str, int] = field(default_factory=dict)
    """What is unread, in `lag_unit`: the unit, and what it is counted by."""
    lag_unit: tuple[str, str] = ("messages", "partition")
    targets: list[TargetStatus] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What health checks should show, such as an alert target that is down. No secrets."""
    blocked: bool = False
    """One of them keeps committed alerts from their readers, and needs someone to mend it."""
    losses: dict[str, int] = field(default_factory=dict)
    """How often input or state was lost beyond our control, by cause."""
    model: tuple[str, str] = ("", "none")
    """The digest of the model in force, and its source: `published`, `file` or `none`."""

    def __post_init__(self) -> None:
        self.problems = [*self.problems, *(each.problem for each in self.targets if each.problem)]

    @property
    def refused(self) -> int:
        return sum(each.refused for each in self.targets)

    @property
    def outbox_depth(self) -> int:
        return sum(each.waiting for each in self.targets)


class Backend(Protocol):
    """Opens and drops the engines in `shards` as it gains and loses the input behind them.

    It does so only inside `poll`, `commit` and its constructor. Output that the pipeline holds
    for a shard that was dropped or opened again is discarded, since the input will be read again.
    """

    shards: Shards
    dispatcher: Dispatcher
    history: History | None
    """None for a run that nobody can ask or command."""
    endless: bool

    @property
    def is_saving(self) -> bool:
        """A checkpoint is under way, and needs more commits."""

    @property
    def is_throttled(self) -> bool:
        """A commit would carry none of it just now."""

    def poll(self, timeout: float) -> Sequence[Polled]:
        """Return the next input, waiting at most about `timeout` seconds for any."""

    def commit(self, output: Sequence["Output"], checkpoint: bool) -> bool:
        """Store `output` and a mark of how far it reaches (all that was polled), in one step.

        `checkpoint` asks for each engine's changed pages to be stored, with the position that they
        stand for. This commit and the next ones each carry a bounded part of them, and the last
        puts them in force. After a restart, input from that position up to the mark is polled as
        `replay`. Return False if nothing was stored; the backend has then dropped its engines,
        to restore them and read the input again.
        """

    def status(self) -> Status: ...

    def close(self) -> None:
        """Deliver what is committed, as far as the targets allow, and let go of the input."""


class Output(NamedTuple):
    """What one shard has to send."""

    shard: int
    alerts: list[Alert]
    rejects: list[Reject]
    notes: Sequence[Note] = ()
    """For the history."""


def backend_of(address: str) -> str:
    return source_class(source_kind(address)).backend


def open_backend(settings: Settings, shards: Shards) -> Backend:
    kind = resolve_name(BACKENDS[backend_of(str(settings.running.input))])
    backend: Backend = kind(settings, shards)
    return backend
