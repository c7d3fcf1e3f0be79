"""The history in SQLite: a part of a folder's state, and on Kafka an index of the topic."""

import math
import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache, partial

import msgspec

from monitor.config.policy import glob
from monitor.core.alert import Alert, Peak
from monitor.detect.recorder import Fired, Note, Readings, Resolved
from monitor.history.records import Query

KEEP_FOR = 90 * 86400.0
MOST_INCIDENTS = 100_000
MOST_EVIDENCE_BYTES = 512 << 20

SCHEMA = """
CREATE TABLE IF NOT EXISTS incidents (
    id TEXT UNIQUE, began REAL, ended REAL, stored REAL, series TEXT, shared TEXT, words TEXT,
    fired BLOB, resolved BLOB
);
CREATE INDEX IF NOT EXISTS incidents_by_start ON incidents (began);
CREATE TABLE IF NOT EXISTS evidence (id TEXT, part INTEGER, size INTEGER, place INTEGER);
CREATE TABLE IF NOT EXISTS blocks (place INTEGER PRIMARY KEY, body BLOB);
CREATE INDEX IF NOT EXISTS evidence_by_incident ON evidence (id, part, size);
"""
"""`ended` is null while an incident is open. A piece of `evidence` starts at byte `part` of
the block `place`. On Kafka, those two are the end of its key and its offset."""
SEPARATOR = "\x1f"
"""Between the things that a series may share with others: its device, and then its labels."""


class _WithPeaks(msgspec.Struct):
    """What the column `resolved` may hold beside an alert's fields."""

    peaks: tuple[Peak, ...] = ()


class _Windowed(msgspec.Struct):
    """The one field of `Fired`, which is quicker to read than all."""

    windowed: str | None = None


PER_BLOCK = 32
ADD_EVIDENCE = "INSERT INTO evidence (id, part, size, place) VALUES (?, ?, ?, ?)"
_INSERT = "INSERT OR REPLACE INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
_encode = msgspec.msgpack.Encoder().encode
decode_fired = msgspec.msgpack.Decoder(Fired).decode
_decode_windowed = msgspec.msgpack.Decoder(_Windowed).decode
decode_alert = msgspec.msgpack.Decoder(Alert).decode


def add(database: sqlite3.Connection, notes: Iterable[Note], now: float) -> None:
    fired, resolved, readings = dict[str, Fired](), dict[str, Resolved](), list[Readings]()
    for note in notes:
        if isinstance(note, Readings):
            readings.append(note)
        elif isinstance(note, Resolved):
            resolved[note.alert.id] = note
        else:  # An id comes again if its input does, and then starts afresh.
            fired[note.alert.id] = note
            resolved.pop(note.alert.id, None)
    rows = (_row(each, resolved.pop(id, None), now) for id, each in fired.items())
    database.executemany(_INSERT, rows)
    update = "UPDATE incidents SET ended = max(?, began), stored = ?, resolved = ? WHERE id = ?"
    for id, note in resolved.items():
        values = _seconds(note.alert.time, now), now, _ending(note), id
        if not database.execute(update, values).rowcount:
            database.execute(_INSERT, _row(Fired(note.alert), note, now))
    _add_readings(database, readings)


def _ending(note: Resolved) -> bytes:
    if not note.peaks:
        return _encode(note.alert)
    return _encode(msgspec.to_builtins(note.alert) | {"peaks": note.peaks})


def decode_peaks(resolved: bytes) -> tuple[Peak, ...]:
    return msgspec.msgpack.decode(resolved, type=_WithPeaks).peaks


def _add_readings(database: sqlite3.Connection, readings: list[Readings]) -> None:
    """In blocks, since a row of its own would leave half of each page empty."""
    rows = []
    for start in range(0, len(readings), PER_BLOCK):
        own = readings[start : start + PER_BLOCK]
        body, at = b"".join([each.points for each in own]), 1
        block = database.execute("INSERT INTO blocks (body) VALUES (?)", (body,)).lastrowid
        for each in own:
            rows.append((each.id, at, len(each.points), block))
            at += len(each.points)
    database.executemany(ADD_EVIDENCE, rows)


def evidence(database: sqlite3.Connection, id: str) -> list[bytes]:
    query = "SELECT substr(body, part, size) FROM evidence JOIN blocks USING (place) WHERE id = ?"
    return [points for (points,) in database.execute(f"{query} ORDER BY place, part", (id,))]


def _row(fired: Fired, resolved: Resolved | None, now: float) -> tuple[object, ...]:
    alert = fired.alert
    began = _seconds(alert.since, now)
    shared = SEPARATOR.join([fired.device or alert.series, *map("=".join, fired.labels.items())])
    words = " ".join([alert.series, *map("=".join, alert.labels.items()), alert.kind, alert.id])
    last = resolved.alert if resolved else alert if fired.is_lone else None
    ended = max(_seconds(last.time, now), began) if last else None
    alerts = _encode(fired), _ending(resolved) if resolved else None
    return alert.id, began, ended, now, alert.series, shared, _folded(words), *alerts


def _seconds(stamp: str | None, otherwise: float) -> float:
    return _parsed(stamp) if stamp else otherwise


@lru_cache(256)
def _parsed(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def _folded(text: str) -> str:
    """
    >>> _folded("Café-7")
    'cafe-7'
    """
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in letters if not unicodedata.combining(each))


def selection(database: sqlite3.Connection, query: Query) -> tuple[str, list[object]]:
    """The end of a `SELECT` that gives the query's incidents, with its parameters."""
    terms: list[tuple[str, object]] = [
        ("instr(words, ?)", word.encode(errors="replace").decode())
        for word in _folded(query.search).split()[:20]
    ]
    if query.since > -math.inf:
        terms.append(("(ended IS NULL OR ended >= ?)", query.since))
    if query.until < math.inf:
        terms.append(("began <= ?", query.until))
    if query.open_only:
        terms.append(("ended IS ?", None))
    if query.match != "*":
        database.create_function("matches", 2, partial(_matches, glob(query.match)))
        terms.append(("matches(series, fired) = ?", True))
    where = f" WHERE {' AND '.join(term for term, _ in terms)}" if terms else ""
    return f"FROM incidents{where}", [value for _, value in terms]


def _matches(pattern: re.Pattern[str], series: str, fired: bytes) -> bool:
    """A window's statistics also go by the name of their series."""
    if pattern.match(series):
        return True
    windowed = _decode_windowed(fired).windowed if "." in series else None
    return windowed is not None and bool(pattern.match(windowed))


def expired(database: sqlite3.Connection, now: float) -> Iterator[str]:
    """The ids of what is past the limits, the oldest first. An open incident never is."""
    run = database.execute
    sizes = dict(run("SELECT id, sum(size) FROM evidence GROUP BY id"))
    incidents = run("SELECT stored, rowid, id, ended FROM incidents").fetchall()
    yield from sizes.keys() - {id for _, _, id, _ in incidents}
    count, size = len(incidents), sum(sizes.values())
    for stored, _, id, ended in sorted(incidents):
        if stored >= now - KEEP_FOR and count <= MOST_INCIDENTS and size <= MOST_EVIDENCE_BYTES:
            return
        if ended is not None:
            count, size = count - 1, size - sizes.get(id, 0)
            yield id


def remove(database: sqlite3.Connection, ids: Iterable[str]) -> None:
    rows = [(id,) for id in ids]
    for table in ("incidents", "evidence"):
        database.executemany(f"DELETE FROM {table} WHERE id = ?", rows)


def remove_unused_blocks(database: sqlite3.Connection) -> None:
    database.execute("DELETE FROM blocks WHERE place NOT IN (SELECT place FROM evidence)")
