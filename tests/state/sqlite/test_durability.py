"""What the files of a state folder ask of the disk."""

import sqlite3
from contextlib import closing

from monitor.state.sqlite.commands import FolderCommands
from monitor.state.sqlite.database import Database

EXTRA = 3


def test_every_file_is_written_with_the_durable_settings(tmp_path, monkeypatch):
    found, connect = {}, sqlite3.connect

    class Noting(sqlite3.Connection):
        def close(self):
            names = ("synchronous", "fullfsync", "page_size", "auto_vacuum")
            if file := self.execute("PRAGMA database_list").fetchone()[2]:
                found[file] = [self.execute(f"PRAGMA {name}").fetchone()[0] for name in names]
            super().close()

    monkeypatch.setattr(sqlite3, "connect", lambda *at, **how: connect(*at, **how, factory=Noting))
    Database(tmp_path).close()
    with closing(FolderCommands(tmp_path)) as commands:
        commands.put_model("id", [b"part"])
    assert found == {
        str(tmp_path / "state.new"): [EXTRA, 1, 8192, 0],
        str(tmp_path / "state.db"): [EXTRA, 1, 8192, 0],
        str(tmp_path / "commands.db"): [EXTRA, 1, 4096, 1],
    }
