"""Opening a database whose commits are to survive a power cut."""

import sqlite3
from pathlib import Path

# EXTRA is FULL, and also syncs the folder when a commit deletes a rollback journal.
# On macOS, a plain fsync leaves data in the drive's cache.
_DURABLE = """
PRAGMA synchronous = EXTRA;
PRAGMA fullfsync = ON;
"""


def connect_durably(path: Path) -> sqlite3.Connection:
    """In autocommit mode, and for any thread. SQLite does not store these settings in the file."""
    database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    try:
        database.executescript(_DURABLE)
    except sqlite3.Error:
        database.close()
        raise
    return database
