"""A folder's commands. They have a database of their own, so that writing one delays no commit."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from monitor.core.commands import Command, Publish
from monitor.core.errors import MonitorError, StateError
from monitor.state.migrations import COMMANDS
from monitor.state.sqlite.durability import connect_durably
from monitor.state.sqlite.folder import COMMANDS_DATABASE

SETTLED_AFTER = 3.0
"""Seconds. A file that changed more lately may change again, and keep its time and size."""

_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
PRAGMA user_version = {COMMANDS.version};
CREATE TABLE IF NOT EXISTS commands (sequence INTEGER PRIMARY KEY, body BLOB);
CREATE TABLE IF NOT EXISTS models (id TEXT, part INTEGER, body BLOB, PRIMARY KEY (id, part));
COMMIT;
"""
_decode = msgspec.msgpack.Decoder(Command).decode


class FolderCommands:
    """A `CommandLog`. With no folder it lasts as long as the process."""

    def __init__(self, folder: Path | None) -> None:
        self.problem = ""
        self._path = folder and folder / COMMANDS_DATABASE
        self._memory = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._lock = threading.RLock()
        self._commands: Sequence[Command] = ()
        self._stamp: tuple[int, int] | None = None
        self._load()

    def read(self) -> Sequence[Command]:
        """A log that has become unreadable leaves the commands as they were, with a `problem`."""
        if self._path and (stamp := _stamp(self._path)) != self._stamp:
            try:
                self._load()
            except MonitorError as error:
                self.problem = str(error)
            else:
                is_recent = stamp and abs(time.time() - stamp[0] / 1e9) < SETTLED_AFTER
                self.problem, self._stamp = "", (0, 0) if is_recent else stamp
        return self._commands

    def append(self, command: Command, spent: Sequence[Command] = ()) -> None:
        with self._opened(to_write=True) as database:
            (last,) = database.execute("SELECT max(sequence) FROM commands").fetchone()
            # By the clock, so that it rises even if this file was lost and the state was not.
            sequence = max((last or 0) + 1, time.time_ns() // 1000)
            body = msgspec.msgpack.encode(msgspec.structs.replace(command, sequence=sequence))
            database.execute("INSERT INTO commands VALUES (?, ?)", (sequence, body))
            gone = [(each.sequence,) for each in spent]
            database.executemany("DELETE FROM commands WHERE sequence = ?", gone)
        self._load()

    def put_model(self, id: str, parts: Sequence[bytes]) -> tuple[int, ...]:
        for number, part in enumerate(parts):  # One at a time, since a writer holds up readers.
            with self._opened(to_write=True) as database:
                database.execute("INSERT INTO models VALUES (?, ?, ?)", (id, number, part))
        return ()

    def get_model(self, publish: Publish) -> list[bytes]:
        query, parts = "SELECT body FROM models WHERE id = ? AND part = ?", list[bytes]()
        for number in range(publish.parts):
            with self._opened() as database:
                parts += (body for (body,) in database.execute(query, (publish.id, number)))
        return parts

    def drop_model(self, publish: Publish) -> None:
        with self._opened(to_write=True) as database:
            database.execute("DELETE FROM models WHERE id = ?", (publish.id,))

    def close(self) -> None:
        with self._lock:
            self._memory.close()

    def _load(self) -> None:
        with self._opened() as database:
            run, known = database.execute, self._commands
            if not _version(database):
                return
            count, last = run("SELECT count(*), max(sequence) FROM commands").fetchone()
            if count != len(known) or (known and last != known[-1].sequence):
                rows = run("SELECT body FROM commands ORDER BY sequence")
                self._commands = tuple(_decode(body) for (body,) in rows)

    @contextmanager
    def _opened(self, to_write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection(to_write) as database:
                if to_write and not _version(database):
                    database.executescript(_SCHEMA)
                database.execute("BEGIN IMMEDIATE" if to_write else "BEGIN")
                with database:
                    yield database
        except (sqlite3.Error, msgspec.DecodeError) as error:
            if not isinstance(error, sqlite3.OperationalError | sqlite3.ProgrammingError):
                raise StateError(
                    f"{self._path} is corrupt ({error}). To go on without the list of mutes, "
                    "verdicts and published models, move that file away"
                ) from error
            action = "write" if to_write else "read"
            raise MonitorError(
                f"cannot {action} commands in {self._path or 'memory'}: {error}"
            ) from error

    @contextmanager
    def _connection(self, to_write: bool) -> Iterator[sqlite3.Connection]:
        if self._path and (to_write or self._path.exists()):
            with closing(connect_durably(self._path)) as database:
                yield database
        else:
            yield self._memory


def _version(database: sqlite3.Connection) -> int:
    """Zero until its tables are made."""
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version:
        COMMANDS.check(version)
    return version


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
