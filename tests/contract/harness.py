"""What the contract suite needs from a backend.

Each backend has a module `NAME_harness.py` beside this one, with a function
`make_harness(request, tmp_path)` that is a context manager giving a `Harness`.
"""

from contextlib import AbstractContextManager
from typing import Protocol

from monitor.state.checkpoints import Checkpoints


def overwriting(stored, pages):
    checkpoints = Checkpoints(stored)
    for page in pages.items():
        checkpoints.add(*page)
    return checkpoints


class Harness(Protocol):
    flags: dict[str, object]
    """Settings, keyed as in the config, for an endless run on one shard of JSON records."""

    where: tuple[str, ...]
    """How a command names that run's state."""

    commit_method: str
    """The backend's `commit`, as `module:Class.method`."""
    inside_commit: str
    """A function that returns when a commit has written its alerts, but is not yet final."""
    delivered: str
    """A function that returns when alerts have reached their target, before any acknowledgement."""

    def append(self, records: list[bytes]) -> None:
        """Add records to the input. They come without line ends."""

    def alerts(self) -> list[dict]:
        """All alerts that a reader of the target sees, in order."""

    def rejects(self) -> list[dict]: ...

    def pages(self) -> dict[int, bytes]:
        """The pages of the last checkpoint."""

    def overwrite_pages(self, pages: dict[int, bytes]) -> None: ...

    def stored(self) -> object:
        """Something that compares equal for as long as state and positions are not written."""

    def storage_failing(self, backend) -> AbstractContextManager:
        """Within the block, the backend's commits fail, as they would on a full disk."""

    def target_down(self) -> AbstractContextManager:
        """Within the block, alerts cannot be delivered."""
