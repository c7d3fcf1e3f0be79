"""Several partitions as one stream, in the order in which their readings were made.

Messages go by their readings' time for as long as that rises within every partition. Otherwise
(skewed clocks, a backfill sent series by series) they go by the time at which they were sent. A
message is released once every other partition has shown a later one, or has been quiet for `wait`.

Where one batch ends depends on timing, so the cuts are stored. The order within a batch depends on
its messages alone, so a replay that repeats the cuts repeats the order.
"""

from collections.abc import Iterator, Sequence
from time import monotonic

import numpy as np

from monitor.core.batch import Batch
from monitor.sources.kafka.backlog import Backlog, interleave
from monitor.sources.kafka.feed import Feed, PartitionBuffer, Place

TICK = 0.02
"""Seconds between batches of a live feed, which keeps the list of cuts short."""
BUFFER_LIMIT = 50_000
"""A partition with this many messages waiting is not read until half of them have gone."""
TOTAL_LIMIT = 100_000
"""With this many waiting, quiet partitions are no longer waited for."""


class MergedFeed(Feed):
    def __init__(self, buffers: Sequence[PartitionBuffer], wait: float) -> None:
        super().__init__(buffers)
        self._wait = wait
        self._backlogs = [Backlog(buffer) for buffer in buffers]
        self._cuts_done = 0
        self._taken = -np.inf
        self._listened = 0.0
        """The clock for `wait`. A pause of the process counts for little, as it heard nothing."""

    @property
    def holding(self) -> bool:
        return any(len(backlog) or backlog.buffer.arrived for backlog in self._backlogs)

    def take(self, drained: bool) -> Iterator[tuple[Batch, bool]]:
        now = monotonic()
        if drained and now - self._taken < min(TICK, self._wait):
            return
        self._listened += min(now - self._taken, self._wait / 2)
        self._taken = now
        for backlog in self._backlogs:
            backlog.admit(self._listened)
        while (cut := self._next_cut()) and all(map(Backlog.reaches, self._backlogs, cut)):
            counts = list(map(Backlog.count_below, self._backlogs, cut))
            self._cuts_done += 1
            if any(counts):
                yield interleave(self._backlogs, counts), True
        if not cut:
            self._settle()
            replay = self.replaying
            ripe = self._listened - self._wait if drained else -np.inf
            if any(counts := self._due(replay, ripe)):
                yield interleave(self._backlogs, counts), replay
                self._note_cut()
        self._settle()

    def advance(self, checkpoint: bool) -> list[Place]:
        if checkpoint:
            for buffer in self.buffers:
                del buffer.place.cuts[: self._cuts_done]
            self._cuts_done = 0
        return super().advance(checkpoint)

    def _next_cut(self) -> list[int]:
        if self._cuts_done == len(self.buffers[0].place.cuts):
            return []
        return [buffer.place.cuts[self._cuts_done] for buffer in self.buffers]

    def _note_cut(self) -> None:
        self._cuts_done += 1
        for backlog in self._backlogs:
            backlog.buffer.place.cuts.append(backlog.next_offset)

    def _settle(self) -> None:
        cut = self._next_cut() or [0] * len(self.buffers)
        for backlog, needed in zip(self._backlogs, cut, strict=True):
            buffer, limit = backlog.buffer, BUFFER_LIMIT // (2 if backlog.buffer.full else 1)
            buffer.position = backlog.next_offset
            buffer.full = len(backlog) >= limit and backlog.reaches(needed)

    def _due(self, replay: bool, ripe: float) -> list[int]:
        """How many messages of each partition can go. Those that arrived by `ripe` have waited."""
        by_reading = all(backlog.rising for backlog in self._backlogs)
        clocks = [backlog.clock(by_reading) for backlog in self._backlogs]
        if replay:
            clocks = [
                clock[: backlog.count_below(backlog.buffer.place.mark)]
                for backlog, clock in zip(self._backlogs, clocks, strict=True)
            ]
        if len(clocks) == 1 or sum(map(len, clocks)) > TOTAL_LIMIT:
            ripe = np.inf
        waited = max(
            _just_after(clock[: backlog.count_arrived_by(ripe)])
            for backlog, clock in zip(self._backlogs, clocks, strict=True)
        )
        horizon = np.inf
        for backlog, clock in zip(self._backlogs, clocks, strict=True):
            buffer = backlog.buffer
            # More messages with the last one's time may follow, unless there is no room for them.
            shown = _just_after(clock) if buffer.full or not len(clock) else clock[-1]
            if not (replay and backlog.reaches(buffer.place.mark)):
                horizon = min(horizon, max(shown, waited) if buffer.at_end else shown)
        return [int(clock.searchsorted(horizon)) for clock in clocks]


def _just_after(clock: np.ndarray) -> float:
    return float(np.nextafter(clock[-1], np.inf)) if len(clock) else -np.inf
