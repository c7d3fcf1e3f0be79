"""Finding one incident in a group's history, without indexing the others.

The history's partition is mostly readings, of which a storm adds millions. So the few records that
say what fired and resolved are also in the directory's partition, and only their keys are compared.
"""

from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import Message

from monitor.clients.kafka.cluster import Cluster, Partition
from monitor.clients.kafka.scan import Scan
from monitor.detect.recorder import Readings
from monitor.state.kafka.topic import records
from monitor.state.kafka.topic.records import Noted

LOOK_BACK = (5_000, 120_000)
"""How many records from the end are searched for an incident's latest readings, try by try."""
_READING = {"queued.max.messages.kbytes": 8192}


def with_prefix(
    cluster: Cluster, at: Partition, prefix: str, start: int = 0, end: int | None = None
) -> Iterator[Message]:
    """The committed records whose keys begin so."""
    end, wanted = cluster.offsets([at], stable=True)[at] if end is None else end, prefix.encode()
    if start < end:
        with closing(Scan(cluster, {at: start}, _READING)) as scan:
            yield from (m for m in scan.until({at: end}) if (m.key() or b"").startswith(wanted))


def readings(
    cluster: Cluster, at: Partition, id: str, start: int = 0, end: int | None = None
) -> list[bytes]:
    own = {m.key(): m.value() for m in with_prefix(cluster, at, f"history {id} ", start, end)}
    notes = (records.decode(value, Noted).note for value in own.values() if value)
    return [note.points for note in notes if isinstance(note, Readings)]


def latest_readings(cluster: Cluster, at: Partition, id: str) -> list[bytes]:
    """Some of them, with the last. None if that is too far back."""
    last = end = cluster.offsets([at], stable=True)[at]
    for reach in LOOK_BACK:
        start = max(last - reach, 0)
        if found := readings(cluster, at, id, start, end):
            return found
        end = start
    return []
