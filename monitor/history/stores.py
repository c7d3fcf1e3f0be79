"""What a backend gives the history: a log of commands, and tables of incidents."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from time import monotonic
from typing import Protocol

from monitor.core.commands import Command, Miss, Mute, Publish, Undo, Verdict
from monitor.detect.recorder import Note
from monitor.history import tables

FIRST_PRUNING, PRUNE_EVERY = 60.0, 3600.0
NOTES_PER_PRUNING = 60_000


class CommandLog(Protocol):
    """Safe to share between threads. Any process may write, whether or not a monitor runs."""

    def read(self) -> Sequence[Command]:
        """All of them, in order. It is cheap, and gives the same object until there is a change."""

    def append(self, command: Command, spent: Sequence[Command] = ()) -> None:
        """Store it for good, and drop the `spent` ones."""

    def put_model(self, id: str, parts: Sequence[bytes]) -> tuple[int, ...]:
        """Store a model ahead of its `Publish`, and return the `place` for that."""

    def get_model(self, publish: Publish) -> list[bytes]:
        """Those of its parts that are still kept."""

    def drop_model(self, publish: Publish) -> None: ...


class Archive(Protocol):
    """Safe to share between threads."""

    def tables(self) -> AbstractContextManager[sqlite3.Connection]:
        """Those of `tables.SCHEMA`, to read."""

    def tables_with(self, prefix: str) -> AbstractContextManager[sqlite3.Connection]:
        """The same, but they may hold only the incidents whose ids begin so."""
        return self.tables()

    def latest_evidence(self, id: str) -> list[bytes]:
        """It may leave out earlier parts, or all if they would take long to find."""
        return self.evidence(id)

    def evidence(self, id: str) -> list[bytes]:
        with self.tables() as database:
            return tables.evidence(database, id)


class Pruning:
    """When to drop what is past the history's limits."""

    def __init__(self) -> None:
        self._due_at, self._notes = monotonic() + FIRST_PRUNING, 0

    def is_due(self, stored: Sequence[Note]) -> bool:
        self._notes += len(stored)
        return self._notes >= NOTES_PER_PRUNING or monotonic() >= self._due_at

    def note(self, is_done: bool = True) -> None:
        self._due_at, self._notes = monotonic() + PRUNE_EVERY * is_done, 0


Undoable = Verdict | Miss | Mute | Publish


def standing(commands: Iterable[Command]) -> dict[str, Undoable]:
    """Those that were neither undone nor replaced, by their ids, oldest first."""
    found: dict[str, Undoable] = {}
    for command in commands:
        if isinstance(command, Undoable | Undo):
            found.pop(command.id, None)
        if isinstance(command, Undoable):
            found[command.id] = command
    return found
