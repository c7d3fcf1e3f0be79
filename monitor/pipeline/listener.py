"""How metrics and summaries follow the loop."""

from monitor.core.alert import Alert
from monitor.core.batch import Reject
from monitor.detect.outcome import Outcome
from monitor.detect.view import EngineView
from monitor.history import History
from monitor.state.backend import Shards, Status


class Listener:
    """Called on the loop's thread, which alone may touch engines. No call may block."""

    def opened(self, history: History) -> None:
        """The loop is about to begin. Any thread may use `history` until `close`."""

    def scored(self, engine: EngineView, outcome: Outcome, seconds: float) -> None:
        """A batch was scored for the first time; replays are left out."""

    def committed(self, alerts: list[Alert], rejects: list[Reject], seconds: float) -> None:
        """A commit stored these, and so they will not be taken back."""

    def discarded(self, engine: EngineView) -> None:
        """What it scored since the last commit is void, and will be read again somewhere."""

    def turned(self, shards: Shards, status: Status, settled: bool) -> None:
        """The loop went round, as it does several times a second at least.

        `settled` says that every alert that the engines have raised is committed.
        """

    def reloaded(self, failure: str | None) -> None:
        """The config or the model file changed. With a `failure`, the old settings stay."""

    def close(self) -> None:
        """The loop has ended."""
