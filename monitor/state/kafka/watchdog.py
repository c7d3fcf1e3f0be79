"""Watching the group's topics for transactions that stay open, for as long as a worker runs."""

import logging
import threading
from time import monotonic
from typing import NamedTuple

from monitor.clients.kafka.cluster import Partition
from monitor.core.errors import MonitorError
from monitor.state.kafka.repair import repair
from monitor.state.kafka.written import Head, Tag, Written

EVERY = 1.0
SUSPECT_AFTER = 1.5
OVERDUE_AFTER = 6.0
BLOCKED_AFTER = 30.0

log = logging.getLogger(__name__)


class _Open(NamedTuple):
    offset: int
    since: float
    head: Head | None = None


class Watchdog(threading.Thread):
    """Repairs what departed workers left. This worker's own it only reports."""

    def __init__(self, written: Written, worker: str) -> None:
        super().__init__(name="kafka-watchdog", daemon=True)
        self.written = written
        self.suspects_own = False
        self.is_overdue = False
        self.problems: list[str] = []
        self._worker = worker
        self._open: dict[Partition, _Open] = {}
        self._stopping = threading.Event()
        self.start()

    def run(self) -> None:
        while not self._stopping.wait(EVERY):
            try:
                self._look()
            except MonitorError:
                # An outage is reported elsewhere, and says nothing of transactions.
                self._open, self.problems = {}, []
                continue
            try:
                self._repair_departed()
            except MonitorError as error:
                log.warning("Could not end a transaction that Kafka left open: %s", error)

    def stop(self) -> None:
        self._stopping.set()

    def _look(self) -> None:
        written, before = self.written, self._open
        starts, now = written.open_below(written.ends()), monotonic()
        found = {
            at: before[at] if at in before and before[at].offset == offset else _Open(offset, now)
            for at, offset in starts.items()
        }
        suspects = {
            at: each.offset
            for at, each in found.items()
            if not each.head and now - each.since > SUSPECT_AFTER
        }
        found |= {at: found[at]._replace(head=head) for at, head in written.heads(suspects).items()}
        self._open = found
        self.is_overdue = any(now - each.since > OVERDUE_AFTER for each in found.values())
        self.suspects_own = any(tag.worker == self._worker for tag in self._tags())
        problems = [
            written.cluster.open_transaction(at, each.offset)
            for at, each in sorted(found.items())
            if now - each.since > BLOCKED_AFTER
        ]
        for problem in problems:
            if problem not in self.problems:
                log.error("%s", problem)
        self.problems = problems

    def _tags(self) -> list[Tag]:
        return [head.tag for *_, head in self._open.values() if head and head.tag]

    def _repair_departed(self) -> None:
        if others := {tag.worker for tag in self._tags()} - {self._worker}:
            members = self.written.cluster.members(self.written.cluster.group)
            # One worker does it, since two might each copy the records.
            if members and min(members).endswith(self._worker):
                for other in sorted(others):
                    if not any(member.endswith(other) for member in members):
                        repair(self.written, other, self.is_overdue)
