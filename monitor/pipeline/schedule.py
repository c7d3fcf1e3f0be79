"""When to commit: soon after an alert, yet for only a small share of the time."""

from time import monotonic

LIVE_SPACING = 0.01
BACKLOG_SPACING = 0.05
COMMIT_EVERY = 1.0
CHECKPOINT_EVERY = 5.0
LONGEST_CHECKPOINT_WAIT = 120.0
EVIDENCE_EVERY = 0.5
INCIDENTS_PER_SECOND = 2000
"""In a storm, evidence is stored less often, and so in fewer pieces."""
WORK_PER_COMMIT = 20
"""Under a backlog, work this many times as long as the last commit or checkpoint took."""


class Schedule:
    def __init__(self) -> None:
        self._committed = monotonic()
        self._backlog_spacing = BACKLOG_SPACING
        self._next_checkpoint = self._committed + CHECKPOINT_EVERY
        self._checkpoint_seconds = self._next_evidence = 0.0

    def commit_is_due(self, has_alerts: bool, caught_up: bool) -> bool:
        spacing = LIVE_SPACING if caught_up else self._backlog_spacing
        return monotonic() - self._committed >= (spacing if has_alerts else COMMIT_EVERY)

    def checkpoint_is_due(self) -> bool:
        return monotonic() >= self._next_checkpoint

    def evidence_is_due(self, has_alerts: bool) -> bool:
        return monotonic() >= self._next_evidence + (0 if has_alerts else EVIDENCE_EVERY)

    def note_evidence(self, incidents: int) -> None:
        """The readings of so many incidents were stored."""
        self._next_evidence = monotonic() + incidents / INCIDENTS_PER_SECOND

    def note(self, seconds: float, checkpoint: bool, goes_on: bool) -> None:
        """A commit took so long. It may have been a step of a checkpoint, which may go on."""
        self._committed = monotonic()
        if checkpoint:
            spent = self._checkpoint_seconds + seconds
            wait = min(max(WORK_PER_COMMIT * spent, CHECKPOINT_EVERY), LONGEST_CHECKPOINT_WAIT)
            self._next_checkpoint = self._committed + wait
            self._checkpoint_seconds = spent if goes_on else 0.0
        else:
            rest = WORK_PER_COMMIT * seconds
            self._backlog_spacing = min(max(rest, BACKLOG_SPACING), COMMIT_EVERY)
