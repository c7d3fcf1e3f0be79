"""The state folder: where it is, who holds it, and reading it without changing it."""

import fcntl
import hashlib
import os
import re
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from monitor.config.running import RunSettings
from monitor.core.errors import MonitorError, StateError
from monitor.delivery.base import RetryableError
from monitor.sources.files.records import Cursor, Span

VERSION = 1
APPLICATION_ID = int.from_bytes(b"MNTR")
DATABASE = "state.db"
_OUT_OF_REACH = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
}


class StorageError(RetryableError):
    """The state is sound but out of reach, most often because the disk is full."""


@dataclass
class Saved:
    pages: Mapping[int, bytes] = field(default_factory=dict)
    """The models at the last checkpoint."""
    setup: bytes = b""
    spans: list[Span] = field(default_factory=list)
    """The reads between that checkpoint and the last commit, in order."""
    cursors: list[Cursor] = field(default_factory=list)
    """The positions at the last commit."""
    horizons: dict[str, int] = field(default_factory=dict)


def absolute(name: str) -> str:
    # Links stay unresolved: one that points to the current file is a way to rotate.
    return os.path.abspath(Path(name).expanduser())  # noqa: PTH100


def state_folder(settings: RunSettings) -> Path | None:
    """Return where a run keeps its state, if it keeps any."""
    if settings.state:
        return Path(settings.state).expanduser()
    if settings.follow and settings.input and settings.input != "-":
        return default_folder(settings.input)
    return None


def default_folder(input_name: str) -> Path:
    path = absolute(input_name)
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    readable = re.sub(r"[^A-Za-z0-9]+", "-", Path(path).name).strip("-")[:40] or "files"
    return home / "monitor" / f"{readable}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"


class FolderLock:
    """Keeps other writers out. The system lets go of it when the process dies."""

    def __init__(
        self, folder: Path, remedy: str = "stop that one first, or name another folder with --state"
    ) -> None:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._descriptor = os.open(folder, os.O_RDONLY)
        except OSError as error:
            raise MonitorError(
                f"cannot keep state in {folder}: {error.strerror}; name another folder with --state"
            ) from error
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise StateError(
                f"state folder {folder} is in use by another monitor; {remedy}"
            ) from None

    def close(self) -> None:
        os.close(self._descriptor)


def is_in_use(folder: Path) -> bool:
    try:
        if folder.is_dir():
            FolderLock(folder).close()
    except StateError:
        return True
    return False


def read_saved(folder: Path, locked: bool = False) -> Saved:
    """Return the last commit. This changes nothing, and is safe beside a running monitor."""
    with open_saved(folder, locked) as saved:
        return replace(saved, pages=dict(saved.pages))


@contextmanager
def open_saved(folder: Path, locked: bool) -> Iterator[Saved]:
    """As `read_saved`, but pages are read one at a time, and only inside the block."""
    path = folder.absolute() / DATABASE
    if not path.exists():
        yield Saved()
        return
    # Even a reader creates SQLite's side files, unless it is told that nobody can be writing.
    at_rest = locked and not path.with_name(f"{DATABASE}-wal").exists()
    address = f"{path.as_uri()}?{'immutable=1' if at_rest else 'mode=ro'}"
    try:
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as database:
            database.execute("BEGIN")
            _check_version(database, folder)
            yield _read(database)
    except (sqlite3.Error, ValueError, TypeError) as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _OUT_OF_REACH:
            raise StorageError(
                f"cannot read state in {folder}: {error}; check the disk's room and permissions"
            ) from error
        raise refusal(folder, f"the state is corrupt ({error})") from error


def refusal(folder: Path, problem: str) -> StateError:
    return StateError(f"{folder}: {problem}. To start afresh, move that folder away")


def _check_version(database: sqlite3.Connection, folder: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise ValueError(f"{DATABASE} is not a monitor's database")
    if (version := database.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
        newer = f"the state has format {version}, and this release reads up to {VERSION}"
        raise refusal(folder, f"{newer}: upgrade monitor")


def _read(database: sqlite3.Connection) -> Saved:
    for body, checksum in database.execute("SELECT body, checksum FROM outbox"):
        _checked(body, checksum)

    def rows(table: str) -> dict[int, bytes]:
        found = database.execute(f"SELECT id, body, checksum FROM {table} ORDER BY id")
        return {key: _checked(body, checksum) for key, body, checksum in found}

    decode = msgspec.msgpack.decode
    return Saved(
        pages=_Pages(database),
        setup=rows("setup").get(0, b""),
        spans=[decode(body, type=Span) for body in rows("journal").values()],
        cursors=[decode(body, type=Cursor) for body in rows("cursors").values()],
        horizons=dict(database.execute("SELECT input, modified_ns FROM horizons")),
    )


class _Pages(Mapping[int, bytes]):
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._numbers = [number for (number,) in database.execute("SELECT id FROM pages")]

    def __iter__(self) -> Iterator[int]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, number: int) -> bytes:
        query = "SELECT id, CAST(body AS BLOB) FROM pages WHERE id = ?"
        return dict[int, bytes](self._database.execute(query, (number,)))[number]


def _checked(body: bytes, checksum: int) -> bytes:
    if zlib.crc32(body) != checksum:
        raise ValueError("a checksum does not match")
    return body
