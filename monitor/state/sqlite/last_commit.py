"""Reading a state folder's last commit. This changes nothing, and is safe beside a monitor."""

import sqlite3
import zlib
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from monitor.config import Settings
from monitor.config.detection import DetectSettings
from monitor.config.prometheus import PrometheusSettings
from monitor.config.reading import ReadSettings
from monitor.core.batch import Batch
from monitor.core.errors import RetryableError, StateError
from monitor.core.files import absolute, url_scheme, without_login
from monitor.delivery.outbox import targets
from monitor.detect.journal import Entry
from monitor.sources import source_class
from monitor.sources.base import Losses, Progress
from monitor.state.migrations import FILE_STATE
from monitor.state.parts import Checkpoint
from monitor.state.sqlite.folder import DATABASE

APPLICATION_ID = int.from_bytes(b"MNTR")

_OUT_OF_REACH = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
}


class StorageError(RetryableError):
    """The state is sound but out of reach, most often because the disk is full."""


class Setup(msgspec.Struct):
    """The settings that `monitor state` needs to see what the monitor sees. None is secret."""

    reading: ReadSettings
    detection: DetectSettings
    overrides: frozenset[str]
    source: str
    queues: list[str]
    input: str | None = None
    prometheus: PrometheusSettings = PrometheusSettings()

    @classmethod
    def of(cls, settings: Settings, source: str) -> "Setup":
        reading, model = replace(settings.reading, schema_registry=None), settings.detection.model
        detection = replace(settings.detection, model=model and str(Path(model).absolute()))
        address = str(settings.running.input)
        named = without_login(address) if url_scheme(address) else absolute(address)
        queues, input = list(targets(settings)), None if address == "-" else named
        asked = PrometheusSettings(
            queries=settings.prometheus.queries, step=settings.prometheus.step
        )
        return cls(reading, detection, settings.overrides, source, queues, input, asked)


@dataclass
class Saved:
    pages: Checkpoint = field(default_factory=Checkpoint)
    """The models at the last checkpoint, read one at a time and only while this is open."""
    setup: Setup | None = None
    journal: list[bytes] = field(default_factory=list)
    """The reads between that checkpoint and the last commit, in order."""
    entries: list[Entry] = field(default_factory=list)
    """What else was done to the engine among those reads."""
    positions: dict[str, bytes] = field(default_factory=dict)

    def replay(self, reading: ReadSettings, losses: Losses) -> Iterator[Batch]:
        progress = Progress(self.positions, losses=losses)
        if self.setup:
            yield from source_class(self.setup.source).replay(reading, self.journal, progress)


@contextmanager
def open_saved(folder: Path | None, locked: bool = False) -> Iterator[Saved]:
    """A `StateError` from the block gets the folder's name, and the remedy."""
    if not folder or not (path := folder.absolute() / DATABASE).exists():
        yield Saved()
        return
    # Even a reader creates SQLite's side files, unless it is told that nobody can be writing.
    at_rest = locked and not path.with_name(f"{DATABASE}-wal").exists()
    address = f"{path.as_uri()}?{'immutable=1' if at_rest else 'mode=ro'}"
    try:
        with closing(sqlite3.connect(":memory:", uri=True, isolation_level=None)) as database:
            database.execute("ATTACH ? AS stored", (address,))
            database.execute("BEGIN")
            yield _read(database)
    except StateError as error:
        raise _refusal(folder, str(error)) from error
    except (sqlite3.Error, msgspec.DecodeError) as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _OUT_OF_REACH:
            raise StorageError(
                f"cannot read state in {folder}: {error}; check the disk's room and permissions"
            ) from error
        raise _refusal(folder, f"the state is corrupt ({error})") from error


def _refusal(folder: Path, problem: str) -> StateError:
    return StateError(f"{folder}: {problem}. To start afresh, move that folder away")


def _read(database: sqlite3.Connection) -> Saved:
    def rows(table: str) -> Iterator[tuple[Any, bytes]]:
        for key, body, checksum in database.execute(f"SELECT id, body, checksum FROM {table}"):
            if not isinstance(body, bytes) or zlib.crc32(body) != checksum:
                raise sqlite3.DataError("a checksum does not match")
            yield key, body

    _upgrade_a_copy(database)
    deque(rows("outbox"), maxlen=0)
    engine, whole = dict(rows("engine")), _Rows(database, "pages")
    keys = [f"page {number}" for number in whole]
    pages = Checkpoint(engine.get("root"), _Rows(database, "parts"), whole, keys)
    saved = Saved(pages, positions=dict(rows("positions")))
    if "journal" in engine:
        saved.entries = msgspec.msgpack.decode(engine["journal"], type=list[Entry])
    saved.journal = [body for _, body in sorted(rows("journal"))]
    for _, body in rows("setup"):
        saved.setup = msgspec.msgpack.decode(body, type=Setup, dec_hook=lambda to, x: to(x))
    return saved


def _upgrade_a_copy(database: sqlite3.Connection) -> None:
    """Tables in memory hide the stored ones of the same name. Pages have their own versions."""
    if database.execute("PRAGMA stored.application_id").fetchone()[0] != APPLICATION_ID:
        raise sqlite3.DataError(f"{DATABASE} is not a monitor's database")
    (version,) = database.execute("PRAGMA stored.user_version").fetchone()
    if version < FILE_STATE.version:
        query = "SELECT name FROM stored.sqlite_master WHERE type = 'table'"
        for table in {name for (name,) in database.execute(query)} - {"pages", "parts"}:
            database.execute(f'CREATE TABLE "{table}" AS SELECT * FROM stored."{table}"')
    FILE_STATE.upgrade(version, database)


class _Rows(Mapping[Any, bytes]):
    def __init__(self, database: sqlite3.Connection, table: str) -> None:
        self._database, self._table = database, table
        self._keys = [key for (key,) in database.execute(f"SELECT id FROM {table}")]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, key: Any) -> bytes:
        query = f"SELECT id, CAST(body AS BLOB) FROM {self._table} WHERE id = ?"
        return dict[Any, bytes](self._database.execute(query, (key,)))[key]
