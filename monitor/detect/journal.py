"""What was done to an engine between its readings, so that a replay can do it again.

A checkpoint of a large state takes many commits, and alerts do not wait for it. A sweep, a reload
or a command is therefore stored as an entry here, placed by the number of readings before it.
"""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
from msgspec.msgpack import encode

from monitor.core.batch import Batch
from monitor.core.commands import Command

AT_THE_END = 1 << 62
MOST_BYTES = 300_000
"""Each commit stores the journal whole, and on Kafka as one record."""

Argument = float | str | Command


class Entry(msgspec.Struct, array_like=True):
    readings: int
    """How many lie between the stored checkpoint and it."""
    action: str
    """The name of the engine's method."""
    arguments: list[Argument]


class Journal:
    def __init__(self, entries: list[Entry] | None = None) -> None:
        self.entries = entries or []
        self.readings = 0
        """How many the engine has had since the stored checkpoint."""
        self.done = 0
        """How many of the entries it has had. The others await their place in a replay."""

    def record(self, action: str, arguments: list[Argument]) -> None:
        self.entries.append(Entry(self.readings, action, arguments))
        self.done += 1

    def room_for(self, arguments: Sequence[Argument]) -> int:
        """How many of these it can take before a checkpoint must empty it."""
        room = MOST_BYTES - len(encode(self.entries))
        for count, argument in enumerate(arguments):
            if (room := room - len(encode(argument))) < 0:
                return count
        return len(arguments)

    def until_next(self) -> int | None:
        """The readings that must be replayed before the next entry, if there is one."""
        if self.done == len(self.entries):
            return None
        return max(self.entries[self.done].readings - self.readings, 0)

    def take(self) -> Entry:
        entry = self.entries[self.done]
        entry.readings, self.done = self.readings, self.done + 1
        return entry

    def absorb(self, other: "Journal") -> None:
        """Another shard's counts mean nothing here, so its entries follow the whole replay."""
        waiting = other.entries[other.done :]
        self.entries += [Entry(AT_THE_END, each.action, each.arguments) for each in waiting]

    def forget(self, readings: int, done: int) -> None:
        """A checkpoint is stored that was begun when the counts were these."""
        del self.entries[:done]
        self.readings, self.done = self.readings - readings, self.done - done
        for entry in self.entries:
            entry.readings -= readings


def part_of(batch: Batch, start: int, stop: int | None = None) -> Batch:
    part = slice(start, stop)
    return replace(
        batch,
        names=batch.series[part],
        time=batch.time[part],
        value=batch.value[part],
        record=batch.record[part],
        identify=lambda reading: batch.identify(start + reading),
        label=None if batch.label is None else batch.label[part],
        by_chance=None if batch.by_chance is None else batch.by_chance[part],
        revision=None if batch.revision is None else batch.revision[part],
        code=None,
        label_key=None,
    )
