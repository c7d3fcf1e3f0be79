"""A group's history: its records in the state topic, and an index that is made of them.

Only a process that is asked for the history reads it. The index is a temporary file. It holds where
an incident's readings are, and those are fetched when they are wanted. A command that names one
incident makes no index; see `lookup`.
"""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager
from itertools import islice

from confluent_kafka import Message

from monitor.clients.background import in_background
from monitor.clients.kafka.cluster import Partition
from monitor.core.errors import MonitorError
from monitor.detect.recorder import Fired, Note, Readings
from monitor.history import tables
from monitor.history.stores import Archive, Pruning
from monitor.state.kafka import lookup
from monitor.state.kafka.commands import send
from monitor.state.kafka.group.topology import Topology
from monitor.state.kafka.topic import records
from monitor.state.kafka.topic.records import Layout, Noted, Record

AT_ONCE = 2000
STALE_AFTER = 1800.0
"""An index that was left so long is made again, since Kafka may have dropped deletions."""

log = logging.getLogger(__name__)


def history_records(topic: str, layout: Layout, notes: Iterable[Note]) -> Iterator[Record]:
    for part, note in enumerate(notes, time.time_ns()):
        if isinstance(note, Readings):
            key = f"history {note.id} {part}"
        else:
            key = f"history {note.alert.id} {'fired' if isinstance(note, Fired) else 'resolved'}"
        yield from _placed(topic, layout, key, records.encode(Noted(note)))


def _placed(topic: str, layout: Layout, key: str, value: bytes | None) -> Iterator[Record]:
    yield Record(topic, key, value, layout.history_partition)
    if layout.directory_partition and not key[-1].isdigit():
        yield Record(topic, key, value, layout.directory_partition)


class GroupArchive(Archive):
    def __init__(self, topology: Topology, patience: float | None = None) -> None:
        """A reader waits for the newest records for `patience` seconds, or else to the end."""
        self.topology = topology
        """A worker replaces it when it connects again."""
        self._patience = patience
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(tables.SCHEMA)
        self._lock, self._starting = threading.Lock(), threading.Lock()
        self._reading: Future[None] | None = None
        self._topic_id, self._position = topology.state.id, 0
        self._has_read, self._read_at = False, time.monotonic()
        self._last_evidence: tuple[object, list[bytes]] = (None, [])
        self._pruning = Pruning()

    @contextmanager
    def tables(self) -> Iterator[sqlite3.Connection]:
        """While the brokers are out of reach, a worker shows what it has read before."""
        wait([reading := self._read_on()], self._patience)
        if reading.done() and not (self._has_read and self._patience):
            reading.result()
        if not self._has_read:
            raise MonitorError("the history is still being read from Kafka; try again in a moment")
        with self._lock:
            yield self._database

    @contextmanager
    def tables_with(self, prefix: str) -> Iterator[sqlite3.Connection]:
        if self._uses_index() or not (layout := self.topology.plan.layout):
            with self.tables() as database:
                yield database
            return
        at = Partition(self.topology.state.name, layout.directory)
        with closing(sqlite3.connect(":memory:")) as database:
            database.executescript(tables.SCHEMA)
            _index(database, lookup.with_prefix(self.topology.cluster, at, f"history {prefix}"))
            yield database

    def latest_evidence(self, id: str) -> list[bytes]:
        if self._uses_index() or not (at := self._partition()):
            return self.evidence(id)
        return lookup.latest_readings(self.topology.cluster, at, id)

    def evidence(self, id: str) -> list[bytes]:
        if not self._uses_index() and (whole := self._partition()):
            return lookup.readings(self.topology.cluster, whole, id)
        with self._lock:
            query = "SELECT min(place), max(place) + 1 FROM evidence WHERE id = ?"
            start, end = self._database.execute(query, (id,)).fetchone()
        (known, parts), at = self._last_evidence, self._partition()
        if start is None or at is None:
            return []
        if known != (id, end):
            parts = lookup.readings(self.topology.cluster, at, id, start, end)
            self._last_evidence = (id, end), parts
        return parts

    def prune_if_due(self, stored: Sequence[Note]) -> None:
        """One worker calls it for the group. It works on another thread."""
        if self._pruning.is_due(stored):
            self._pruning.note()
            in_background(self._prune)

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _prune(self) -> None:
        try:
            self._read_on().result()
            with self._lock:
                run, keys = self._database.execute, list[str]()
                for id in tables.expired(self._database, time.time()):
                    parts = [n for (n,) in run("SELECT part FROM evidence WHERE id = ?", (id,))]
                    keys += (f"history {id} {part}" for part in (*parts, "fired", "resolved"))
            if keys:
                topic, layout = self.topology.state.name, self.topology.layout
                gone = (each for key in keys for each in _placed(topic, layout, key, None))
                send(self.topology.cluster, gone)
        except (MonitorError, sqlite3.Error) as error:
            log.warning("Could not drop old incidents from the history: %s", error)

    def _uses_index(self) -> bool:
        """A worker does, since its page asks every second."""
        return self._has_read or self._patience is not None

    def _partition(self) -> Partition | None:
        layout = self.topology.plan.layout
        return Partition(self.topology.state.name, layout.history_partition) if layout else None

    def _read_on(self) -> Future[None]:
        with self._starting:
            if self._reading is None or self._reading.done():
                self._reading = in_background(self._read)
            return self._reading

    def _read(self) -> None:
        topic_id, is_stale = self.topology.state.id, time.monotonic() > self._read_at + STALE_AFTER
        at = self._partition()
        end = self.topology.cluster.offsets([at], stable=True)[at] if at else 0
        self._read_at = time.monotonic()
        if is_stale or topic_id != self._topic_id:
            self._has_read = False
            with self._lock, self._database:
                self._database.executescript("DELETE FROM incidents; DELETE FROM evidence")
            self._topic_id, self._position = topic_id, 0
        if at and end > self._position:
            messages = lookup.with_prefix(
                self.topology.cluster, at, "history ", self._position, end
            )
            while some := list(islice(messages, AT_ONCE)):
                with self._lock, self._database:
                    _index(self._database, some)
                self._position = (some[-1].offset() or 0) + 1
            self._position = max(self._position, end)
        self._has_read = True


def _index(database: sqlite3.Connection, messages: Iterable[Message]) -> None:
    notes, pieces = list[Note](), list[tuple[object, ...]]()
    stored = 0.0

    def store() -> None:
        tables.add(database, notes, stored)
        database.executemany(tables.ADD_EVIDENCE, pieces)
        del notes[:], pieces[:]

    for message in messages:
        key, value = message.key() or b"", message.value()
        _, id, part = key.decode().split()
        if value is None:
            store()
            tables.remove(database, [id])
        elif part.isdigit():
            pieces.append((id, int(part), len(value), message.offset()))
        else:
            if abs((written := message.timestamp()[1] / 1000) - stored) > 1:
                store()
                stored = written
            notes.append(records.decode(value, Noted).note)
    store()
