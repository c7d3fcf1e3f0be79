"""What an input provides."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, ClassVar

from monitor.config import Settings
from monitor.config.reading import ReadSettings
from monitor.core.batch import Batch

log = logging.getLogger(__name__)

Advance = Callable[[int, int | None], None]
"""Takes the bytes read so far, and their total if it is known."""


class Losses(Counter[str]):
    def report(self, cause: str, what: str) -> None:
        log.warning("%s", what)
        self[cause] += 1


@dataclass
class Progress:
    """Where a source notes what it reads. The backend stores it as MessagePack, unexamined."""

    stored: Mapping[str, bytes] = field(default_factory=dict)
    """The positions at the last commit before the source was opened."""
    positions: dict[str, object] = field(default_factory=dict)
    """Those that changed since the last commit. None removes one. Keys name their source."""
    journal: list[Any] = field(default_factory=list)
    """What `Source.replay` needs to repeat each batch since the last commit."""
    recorded: int = 0
    room: int = 0
    """The bytes `recorded` past which a checkpoint is taken, and empties the journal."""
    has_gaps: bool = False
    """Set it if a replay would need the input again. A checkpoint follows on catching up."""
    losses: Losses = field(default_factory=Losses)
    state_files: Sequence[str] = ()
    """Where all this is kept, if anywhere."""

    def record(self, entry: object, size: int) -> None:
        """`size` is about how many bytes it will take."""
        self.journal.append(entry)
        self.recorded += size

    def clear(self) -> None:
        self.positions.clear()
        self.journal.clear()


class Source:
    """A new one needs `read` and `replay`, and a line in `SOURCES`."""

    backend: ClassVar[str] = "sqlite"
    lag_unit: ClassVar[tuple[str, str]] = ("bytes", "file")
    """What `lag` counts, and what it is keyed by."""

    def __init__(self, address: str, settings: Settings, progress: Progress, follow: bool) -> None:
        """Go on from `progress.stored`. Without `follow`, finish at the input's present end."""
        self.address, self.settings, self.progress = address, settings, progress
        self.follow = self.endless = follow
        self.caught_up = False
        """The input is known to hold nothing unread. Never true while it cannot be reached."""
        self.finished = False

    @classmethod
    def check(cls, address: str, settings: Settings, follow: bool) -> None:
        """Raise what is wrong with the address or the settings, before any state is made."""

    @classmethod
    def open(cls, address: str, settings: Settings, progress: Progress, follow: bool) -> "Source":
        return cls(address, settings, progress, follow)

    def read(self, timeout: float) -> Batch | None:
        """Return the next batch, having noted it in `progress`, or None after about `timeout`."""
        raise NotImplementedError

    @classmethod
    def replay(
        cls, reading: ReadSettings, journal: list[bytes], progress: Progress
    ) -> Iterator[Batch]:
        """Yield the batches of a stored journal again, exactly. `monitor state` calls it too."""
        raise NotImplementedError

    @classmethod
    def read_all(
        cls, addresses: Sequence[str], settings: Settings, advance: Advance
    ) -> Iterator[Batch]:
        """Read from the start to the end, keeping no state."""
        for address in addresses:
            with closing(cls.open(address, settings, Progress(), follow=False)) as source:
                yield from source.batches()

    def batches(self) -> Iterator[Batch]:
        """All that is left of an input that is not followed."""
        while not self.finished:
            if (batch := self.read(1.0)) is not None:
                yield batch
            self.progress.clear()

    def adopt(self, settings: Settings) -> None:
        """The settings were reloaded."""

    def rewind(self) -> bool:
        """A commit failed. Return True to give its batches again, rather than be opened anew."""
        return False

    def lag(self) -> dict[str, int]:
        return {}

    def problems(self) -> list[str]:
        """For health checks, so without secrets."""
        return []

    def close(self) -> None:
        pass
