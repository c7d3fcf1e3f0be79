"""Reading a folder's history. This changes nothing, and holds up no commit."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from monitor.history import tables
from monitor.history.stores import Archive
from monitor.state.migrations import FILE_STATE
from monitor.state.sqlite.folder import DATABASE


class FolderArchive(Archive):
    def __init__(self, folder: Path) -> None:
        self._address = f"{(folder.absolute() / DATABASE).as_uri()}?mode=ro"

    @contextmanager
    def tables(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(":memory:", uri=True, isolation_level=None)) as database:
            run = database.execute
            run("ATTACH ? AS stored", (self._address,))
            FILE_STATE.check(run("PRAGMA stored.user_version").fetchone()[0])
            if not run("SELECT 1 FROM stored.sqlite_master WHERE name = 'blocks'").fetchone():
                database.executescript(tables.SCHEMA)  # Release 0.1.0 kept none.
            run("BEGIN")
            yield database
