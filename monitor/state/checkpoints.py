"""Storing an engine's state in bounded steps, one with each commit."""

import sys
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from monitor.detect.engine import Engine
from monitor.detect.snapshot import Snapshot
from monitor.state.parts import Checkpoint, pack, part_key, split

LEAST_STEP, FIRST_STEP, LARGEST_STEP = 16 << 10, 256 << 10, 4 << 20
STEP_SECONDS = 0.3
GROWTH = 1.04
"""Slow, since a Kafka quota lets ten seconds' worth through before it delays anything."""
PAGES_PER_STEP = 32
"""Bounds a step's work."""
MUCH_PRESERVED, MOST_PRESERVED = 64 << 20, 320 << 20
"""Bytes of copied models. Past the first, pages are packed ahead of their turn, to free the copies.
Past the second, a step does that for as long as it takes."""
DELETION_BYTES = 256
"""What a deletion counts as."""


class StepSize:
    """How many bytes of a checkpoint a commit can carry and still be quick."""

    def __init__(self) -> None:
        self.bytes = FIRST_STEP

    def note(self, carried: int, seconds: float) -> None:
        if seconds > STEP_SECONDS and carried:
            self.bytes = max(int(min(carried, self.bytes) * STEP_SECONDS / seconds), LEAST_STEP)
        elif seconds < STEP_SECONDS / 2 and carried >= self.bytes:
            self.bytes = min(int(GROWTH * self.bytes), LARGEST_STEP)


class Step(NamedTuple):
    parts: list[tuple[str, bytes | None]]
    """To store or delete, in this order."""
    root: bytes | None
    """Given once all of a checkpoint's parts have been. Storing it puts them in force."""
    size: int


class Checkpoints:
    """One engine's. It takes each step to be stored: after a failed commit, make another."""

    def __init__(self, stored: Checkpoint) -> None:
        self.pages = len(stored)
        """How many the checkpoint in force has."""
        self.is_wanted = False
        self._latest = {page: stored.digests(page) for page in stored.root}
        self._present = {page: set(digests) for page, digests in self._latest.items()}
        self._whole_keys = stored.whole_keys
        used = {part_key(page, each) for page, own in self._present.items() for each in own}
        unused = [key for key in stored.parts if key not in used]
        self._queue = deque[tuple[str, bytes | None]]((key, None) for key in unused)
        self._queued_bytes = 0
        self._snapshot: Snapshot | None = None
        self._is_open = False

    @property
    def is_busy(self) -> bool:
        """Whether another commit has something to do."""
        return self.is_wanted or self._is_open or bool(self._queue)

    def is_due(self, engine: Engine) -> bool:
        is_free = not self._is_open or bool(self._snapshot and self._snapshot.is_void)
        return is_free and (self.is_wanted or engine.must_checkpoint)

    def begin(self, engine: Engine) -> None:
        """The checkpoint is of the engine as it is now, whatever it goes on to read."""
        self._snapshot, self.is_wanted = engine.begin_snapshot(), False
        for number, content in self._snapshot.others:
            self.add(number, content)

    def add(self, number: int, content: object, rows: Mapping[str, int] = {}) -> None:
        """Put a page, which may be sealed already, into the next checkpoint."""
        parts, present = split(content, rows), self._present.setdefault(number, set())
        for digest in parts.keys() - present:
            self._queue.append((part_key(number, digest), packed := pack(parts[digest])))
            self._queued_bytes += len(packed)
        self._latest[number], self._is_open = list(parts), True
        present.update(parts)

    def step(self, budget: int) -> Step:
        snapshot, made = self._snapshot, 0
        while snapshot is not None and snapshot.pending:
            is_wanted = self._queued_bytes < budget or snapshot.preserved > MUCH_PRESERVED
            if not (is_wanted and made < PAGES_PER_STEP) and snapshot.preserved <= MOST_PRESERVED:
                break
            self.add(*snapshot.pop())
            made += 1
        parts, size = self._take(budget)
        is_unfinished = snapshot is not None and (snapshot.pending or snapshot.is_void)
        if not self._is_open or self._queue or is_unfinished:
            return Step(parts, None, size)
        root = self._finish()
        deletions, more = self._take(budget - size)
        return Step(parts + deletions, root, size + more)

    def whole(self) -> Step:
        """All that is left of the checkpoint under way, for a change that must be one commit."""
        steps = [self.step(sys.maxsize)]
        while self._is_open:
            steps.append(self.step(sys.maxsize))
        parts = [part for step in steps for part in step.parts]
        return Step(parts, steps[-1].root, sum(step.size for step in steps))

    def _take(self, budget: int) -> tuple[list[tuple[str, bytes | None]], int]:
        parts, size = [], 0
        while self._queue and size < budget:
            parts.append(self._queue.popleft())
            packed = parts[-1][1] or b""
            size += len(packed) or DELETION_BYTES
            self._queued_bytes -= len(packed)
        return parts, size

    def _finish(self) -> bytes:
        if self._snapshot:
            self._snapshot.note_stored()
        self._queue += ((key, None) for key in self._whole_keys)
        for page, latest in self._latest.items():
            unused = self._present[page].difference(latest)
            self._queue += ((part_key(page, digest), None) for digest in unused)
            self._present[page] -= unused
        self._snapshot, self._is_open, self._whole_keys = None, False, ()
        self.pages = len(self._latest)
        return msgspec.msgpack.encode({page: own[-1] for page, own in self._latest.items()})
