"""Each stored format, with the steps from its earlier versions. docs/development.md has the rules.

The snapshots of a text decoder have theirs in `formats.decoders.stream`.
"""

import sqlite3
import time
import zlib
from typing import Any

from msgspec.msgpack import decode, encode

from monitor.core import model
from monitor.core.versions import Format
from monitor.delivery.staleness import age, decode_alert
from monitor.state import version1


def _age_now(payload: bytes) -> float:
    """Version 1 judged whether an alert was stale when it sent it."""
    return age(decode_alert(payload), time.time()) if payload.startswith(b'{"id"') else 0.0


def _file_state_2(database: sqlite3.Connection) -> None:
    """Any source's positions, a queue for each target, ages of waiting alerts, pages in parts."""
    run = database.execute
    database.create_function("crc32", 1, zlib.crc32)
    database.create_function("msgpack", 1, encode)
    database.create_function("age_now", 1, _age_now)
    for statement in (
        "CREATE TABLE positions (id TEXT PRIMARY KEY, checksum INTEGER, body BLOB)",
        "CREATE TABLE parts (id TEXT PRIMARY KEY, checksum INTEGER, body BLOB)",
        "CREATE TABLE engine (id TEXT PRIMARY KEY, checksum INTEGER, body BLOB)",
        "INSERT INTO positions SELECT 'cursor ' || id, checksum, body FROM cursors",
        "INSERT INTO positions SELECT 'horizon ' || input, crc32(msgpack(modified_ns)), "
        "msgpack(modified_ns) FROM horizons",
        "DROP TABLE cursors",
        "DROP TABLE horizons",
        "ALTER TABLE outbox RENAME route TO queue",
        *(f"ALTER TABLE outbox ADD {column} DEFAULT 0" for column in ("age", "queued", "final")),
        "UPDATE outbox SET age = age_now(body) WHERE queue = 'webhook' AND checksum = crc32(body)",
    ):
        run(statement)
    for (body,) in run("SELECT body FROM setup WHERE checksum = crc32(body)").fetchall():
        setup = decode(body)
        setup |= {"source": "file", "queues": ["alerts", *["webhook"] * setup.pop("webhook")]}
        run("UPDATE setup SET checksum = crc32(:new), body = :new", {"new": encode(setup)})


def _kafka_records_2(record: dict[str, Any]) -> None:
    if "message" in record:
        record["message"].append(_age_now(record["message"][1]))


FILE_STATE = Format("the state", 2, _file_state_2)
"""A step gets the database, inside a transaction. It leaves `pages` and `parts` alone."""

KAFKA_RECORDS = Format("the state", 2, _kafka_records_2)
"""A step gets each `Layout`, `Progress`, `Cuts`, `Waiting` and `Block`."""

COMMANDS = Format("the commands", 1)
"""A folder's database of commands. On Kafka, commands and the history are `KAFKA_RECORDS`."""

PAGES = Format("the state", 2, version1.upgrade_page)
"""A step gets a page, and the `Header` as this release has it: None if the page is the header."""

MODEL_FILE = Format("the model", model.VERSION, version1.upgrade_model_file)
"""A step gets the whole file, whose `series` hold each detector's `state`."""
