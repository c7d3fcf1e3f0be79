"""What the pipeline needs from a place that holds input, positions and state."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from monitor.core.alert import Alert
from monitor.core.batch import Batch, Reject
from monitor.state.shards import Shards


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
    lag: dict[str, int] = field(default_factory=dict)
    """Unread messages by partition, or unread bytes by file."""
    outbox_depth: int = 0
    problems: list[str] = field(default_factory=list)
    """What health checks should show, such as an alert target that is down. No secrets."""
    losses: dict[str, int] = field(default_factory=dict)
    """How often input or state was lost beyond our control, by cause."""


class Backend(Protocol):
    """Opens and drops the engines in `shards` as it gains and loses the input behind them.

    It does so only inside `poll`, `commit` and its constructor. Output that the pipeline holds
    for a shard that was dropped or opened again is discarded, since the input will be read again.
    """

    shards: Shards
    endless: bool

    def poll(self, timeout: float) -> Sequence[Polled]:
        """Return the next input, waiting at most about `timeout` seconds for any."""

    def commit(self, output: Sequence["Output"], checkpoint: bool) -> bool:
        """Store `output` and a mark of how far it reaches (all that was polled), in one step.

        With `checkpoint`, the same step stores each engine's `take_pages()` and the position that
        they stand for. After a restart, input from that position up to the mark is polled as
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
