"""The SQLite database in which positions, models and waiting messages commit together."""

import sqlite3
import threading
import time
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec.msgpack import encode

from monitor.core.errors import MonitorError
from monitor.delivery.outbox import Message, successor
from monitor.detect.journal import Entry
from monitor.detect.recorder import Note
from monitor.history import tables
from monitor.history.stores import Archive, Pruning
from monitor.sources.base import Progress
from monitor.state.checkpoints import Step
from monitor.state.migrations import FILE_STATE
from monitor.state.sqlite.durability import connect_durably
from monitor.state.sqlite.folder import DATABASE
from monitor.state.sqlite.last_commit import APPLICATION_ID, Setup, StorageError

_SCHEMA = f"""
PRAGMA page_size = 8192;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FILE_STATE.version};
BEGIN;
CREATE TABLE pages (id INTEGER PRIMARY KEY, checksum INTEGER, body BLOB);
CREATE TABLE parts (id TEXT PRIMARY KEY, checksum INTEGER, body BLOB);
CREATE TABLE engine (id TEXT PRIMARY KEY, checksum INTEGER, body BLOB);
CREATE TABLE setup (id INTEGER PRIMARY KEY, checksum INTEGER, body BLOB);
CREATE TABLE journal (id INTEGER PRIMARY KEY, checksum INTEGER, body BLOB);
CREATE TABLE positions (id TEXT PRIMARY KEY, checksum INTEGER, body BLOB);
CREATE TABLE outbox (
    queue TEXT, id INTEGER, key TEXT, checksum INTEGER, body BLOB,
    age REAL, queued REAL, final INTEGER, PRIMARY KEY (queue, id)
) WITHOUT ROWID;
{tables.SCHEMA}
COMMIT;
"""
_OPTIONS = """
PRAGMA journal_mode = WAL;
PRAGMA secure_delete = OFF;
PRAGMA journal_size_limit = 67108864;
"""
PRUNED_AT_ONCE = 10_000


class Saving(NamedTuple):
    """What a commit stores of the engine."""

    step: Step
    journal: Sequence[Entry] = ()
    setup: Setup | None = None
    begins: bool = False
    """A checkpoint begins here, and will stand for all reads so far."""


class Database(Archive):
    """Also the `Outbox`. With no folder it is a temporary file, so memory stays bounded."""

    def __init__(self, folder: Path | None, queues: Sequence[str] = ()) -> None:
        """Bring it up to this release's format, and hand waiting messages to `queues`."""
        self._place = folder or "the temporary folder"
        self._lock = threading.Lock()
        try:
            self._connection = _connect(folder)
        except sqlite3.Error as error:
            raise MonitorError(f"cannot keep state in {self._place}: {error}") from error
        run = self._connection.execute
        with self._transaction():
            if (version := run("PRAGMA user_version").fetchone()[0]) != FILE_STATE.version:
                FILE_STATE.upgrade(version, self._connection)
                run(f"PRAGMA user_version = {FILE_STATE.version}")
            for statement in tables.SCHEMA.split(";"):
                run(statement)
            for (stored,) in run("SELECT DISTINCT queue FROM outbox").fetchall():
                if (heir := successor(stored, queues) or stored) != stored:
                    run("UPDATE outbox SET queue = ? WHERE queue = ?", (heir, stored))
        self._waiting = Counter[str](dict(run("SELECT queue, count(*) FROM outbox GROUP BY queue")))
        self._last_id: int = run("SELECT max(id) FROM outbox").fetchone()[0] or 0
        self._last_in_doubt = self._last_id
        self._pruning = Pruning()
        self._last_covered = 0
        """The last read in the journal that the checkpoint under way stands for."""

    def commit(
        self,
        messages: Mapping[str, Sequence[Message]],
        progress: Progress,
        saving: Saving | None,
        notes: Sequence[Note] = (),
    ) -> None:
        """Store it all or nothing."""
        positions = progress.positions.items()
        with self._lock:
            with self._transaction():
                for queue, batch in messages.items():
                    self._enqueue(queue, batch)
                self._put(
                    "positions", ((k, b"" if at is None else encode(at)) for k, at in positions)
                )
                if not (saving and saving.begins and saving.step.root):
                    self._put("journal", ((None, encode(entry)) for entry in progress.journal))
                if saving:
                    self._save(saving)
                self._record(notes)
            self._waiting.update({queue: len(batch) for queue, batch in messages.items()})

    @contextmanager
    def tables(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            yield self._connection

    def waiting(self, queue: str) -> int:
        return self._waiting[queue]

    def peek(self, queue: str, limit: int) -> Sequence[Message]:
        if not self._waiting[queue]:
            return []
        with self._lock:
            rows = self._connection.execute(
                "SELECT key, body, age, queued, final, id <= ? FROM outbox "
                "WHERE queue = ? ORDER BY id LIMIT ?",
                (self._last_in_doubt, queue, limit),
            ).fetchall()
        return list(map(Message._make, rows))

    def acknowledge(self, queue: str, count: int) -> None:
        with self._lock:
            with self._transaction():
                self._connection.execute(
                    "DELETE FROM outbox WHERE queue = :queue AND id <= "
                    "(SELECT id FROM outbox WHERE queue = :queue ORDER BY id LIMIT 1 OFFSET :last)",
                    {"queue": queue, "last": count - 1},
                )
            self._waiting[queue] -= count

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield
        except sqlite3.OperationalError as error:
            # Folding the log into the database may give back the room that the next try needs.
            with suppress(sqlite3.OperationalError):
                self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            raise StorageError(f"cannot write state in {self._place}: {error}") from error

    def _enqueue(self, queue: str, messages: Sequence[Message]) -> None:
        self._connection.executemany(
            "INSERT INTO outbox VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (queue, number, message.key, zlib.crc32(message.payload), *message[1:5])
                for number, message in enumerate(messages, self._last_id + 1)
            ),
        )
        self._last_id += len(messages)

    def _record(self, notes: Sequence[Note]) -> None:
        tables.add(self._connection, notes, time.time())
        if self._pruning.is_due(notes):
            expired = list(islice(tables.expired(self._connection, time.time()), PRUNED_AT_ONCE))
            tables.remove(self._connection, expired)
            if expired:
                tables.remove_unused_blocks(self._connection)
            self._pruning.note(is_done=len(expired) < PRUNED_AT_ONCE)

    def _save(self, saving: Saving) -> None:
        run, step = self._connection.execute, saving.step
        if saving.begins:
            self._last_covered = run("SELECT max(id) FROM journal").fetchone()[0] or 0
        for key, body in step.parts:
            if key.startswith("page "):
                self._put("pages", [(int(key.split()[1]), body)])
            else:
                self._put("parts", [(key, body)])
        self._put("engine", [("journal", encode(saving.journal) if saving.journal else None)])
        if saving.setup:
            self._put("setup", [(0, encode(saving.setup, enc_hook=float))])
        if step.root:
            self._put("engine", [("root", step.root)])
            run("DELETE FROM journal WHERE id <= ?", (self._last_covered,))

    def _put(self, table: str, rows: Iterable[tuple[object, bytes | None]]) -> None:
        """An empty body removes its row. A part's key is its checksum."""
        for key, body in rows:
            if body:
                # An update, unlike a replacement, leaves unchanged parts of a row unwritten.
                self._connection.execute(
                    f"INSERT INTO {table} VALUES (?, ?, ?) ON CONFLICT (id) "
                    "DO UPDATE SET checksum = excluded.checksum, body = excluded.body",
                    (key, None if table == "parts" else zlib.crc32(body), body),
                )
            else:
                self._connection.execute(f"DELETE FROM {table} WHERE id = ?", (key,))


def _connect(folder: Path | None) -> sqlite3.Connection:
    if folder and not (folder / DATABASE).exists():
        _create(folder / DATABASE)
    database = (
        connect_durably(folder / DATABASE)
        if folder
        else sqlite3.connect("", isolation_level=None, check_same_thread=False)
    )
    database.executescript(_OPTIONS if folder else _SCHEMA)
    return database


def _create(path: Path) -> None:
    """Make the database whole or not at all, so that an empty one is known to be damaged."""
    draft = path.with_suffix(".new")
    # The log of a deleted database would be replayed into the new one.
    for leftover in (draft, Path(f"{draft}-journal"), Path(f"{path}-wal"), Path(f"{path}-shm")):
        leftover.unlink(missing_ok=True)
    with closing(connect_durably(draft)) as database:
        database.executescript(_SCHEMA + _OPTIONS)
    draft.replace(path)
