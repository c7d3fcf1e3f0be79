"""The SQLite database in which positions, models and waiting messages commit together."""

import sqlite3
import threading
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from msgspec.msgpack import encode

from monitor.core.errors import MonitorError
from monitor.delivery.base import Message, Route
from monitor.sources.files.records import Checkpoint, Progress
from monitor.state.sqlite.folder import APPLICATION_ID, DATABASE, VERSION, StorageError

_SCHEMA = f"""
PRAGMA page_size = 32768;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
BEGIN;
CREATE TABLE pages (id INTEGER PRIMARY KEY, checksum INTEGER, body BLOB);
CREATE TABLE setup (id INTEGER PRIMARY KEY, checksum INTEGER, body BLOB);
CREATE TABLE journal (id INTEGER PRIMARY KEY, checksum INTEGER, body BLOB);
CREATE TABLE cursors (id INTEGER PRIMARY KEY, checksum INTEGER, body BLOB);
CREATE TABLE horizons (input TEXT PRIMARY KEY, modified_ns INTEGER);
CREATE TABLE outbox (
    route TEXT, id INTEGER, key TEXT, checksum INTEGER, body BLOB, PRIMARY KEY (route, id)
) WITHOUT ROWID;
COMMIT;
"""
_OPTIONS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = OFF;
PRAGMA journal_size_limit = 67108864;
"""


class Store:
    """Also the `Outbox`. With no folder it is a temporary file, so memory stays bounded."""

    def __init__(self, folder: Path | None) -> None:
        self._place = folder or "the temporary folder"
        self._lock = threading.Lock()
        try:
            self._database = _connect(folder)
        except sqlite3.Error as error:
            raise MonitorError(f"cannot keep state in {self._place}: {error}") from error
        counts = self._database.execute("SELECT route, count(*) FROM outbox GROUP BY route")
        self.waiting: Counter[Route] = Counter(dict(counts))
        self._last_id: int = self._database.execute("SELECT max(id) FROM outbox").fetchone()[0] or 0
        self._last_in_doubt = self._last_id

    def commit(
        self,
        messages: Mapping[Route, Sequence[Message]],
        progress: Progress,
        checkpoint: Checkpoint | None,
    ) -> None:
        """Store it all or nothing. A checkpoint empties the journal."""
        with self._lock:
            with self._transaction():
                for route, batch in messages.items():
                    self._enqueue(route, batch)
                cursors = progress.cursors.items()
                self._put("cursors", ((key, encode(new) if new else b"") for key, new in cursors))
                self._database.executemany(
                    "REPLACE INTO horizons VALUES (?, ?)", progress.horizons.items()
                )
                if checkpoint is None:
                    self._put("journal", ((None, encode(span)) for span in progress.spans))
                else:
                    self._database.execute("DELETE FROM journal")
                    self._put("pages", checkpoint.rows())
                    self._put("setup", [(0, checkpoint.setup)])
            self.waiting.update({route: len(batch) for route, batch in messages.items()})

    def peek(self, route: Route, limit: int) -> Sequence[Message]:
        if not self.waiting[route]:
            return []
        with self._lock:
            rows = self._database.execute(
                "SELECT id, key, body FROM outbox WHERE route = ? ORDER BY id LIMIT ?",
                (route, limit),
            ).fetchall()
        return [Message(key, body, number <= self._last_in_doubt) for number, key, body in rows]

    def acknowledge(self, route: Route, count: int) -> None:
        with self._lock:
            with self._transaction():
                self._database.execute(
                    "DELETE FROM outbox WHERE route = :route AND id <= "
                    "(SELECT id FROM outbox WHERE route = :route ORDER BY id LIMIT 1 OFFSET :last)",
                    {"route": route, "last": count - 1},
                )
            self.waiting[route] -= count

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            self._database.execute("BEGIN IMMEDIATE")
            with self._database:
                yield
        except sqlite3.OperationalError as error:
            # Folding the log into the database may give back the room that the next try needs.
            with suppress(sqlite3.OperationalError):
                self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            raise StorageError(f"cannot write state in {self._place}: {error}") from error

    def _enqueue(self, route: Route, messages: Sequence[Message]) -> None:
        self._database.executemany(
            "INSERT INTO outbox VALUES (?, ?, ?, ?, ?)",
            (
                (route, number, message.key, zlib.crc32(message.payload), message.payload)
                for number, message in enumerate(messages, self._last_id + 1)
            ),
        )
        self._last_id += len(messages)

    def _put(self, table: str, rows: Iterable[tuple[int | None, bytes]]) -> None:
        """Write rows. An empty body removes its row. Pages have a checksum of their own."""
        for key, body in rows:
            if body:
                # An update, unlike a replacement, leaves unchanged parts of a row unwritten.
                self._database.execute(
                    f"INSERT INTO {table} VALUES (?, ?, ?) ON CONFLICT (id) "
                    "DO UPDATE SET checksum = excluded.checksum, body = excluded.body",
                    (key, None if table == "pages" else zlib.crc32(body), body),
                )
            else:
                self._database.execute(f"DELETE FROM {table} WHERE id = ?", (key,))


def _connect(folder: Path | None) -> sqlite3.Connection:
    if folder and not (folder / DATABASE).exists():
        _create(folder / DATABASE)
    database = sqlite3.connect(
        folder / DATABASE if folder else "", isolation_level=None, check_same_thread=False
    )
    database.executescript(_OPTIONS if folder else _SCHEMA)
    return database


def _create(path: Path) -> None:
    """Make the database whole or not at all, so that an empty one is known to be damaged."""
    draft = path.with_suffix(".new")
    # The log of a deleted database would be replayed into the new one.
    for leftover in (draft, Path(f"{draft}-journal"), Path(f"{path}-wal"), Path(f"{path}-shm")):
        leftover.unlink(missing_ok=True)
    with closing(sqlite3.connect(draft, isolation_level=None)) as database:
        database.executescript(_SCHEMA + _OPTIONS)
    draft.replace(path)
