"""Ending a worker's hanging transactions, with no alert lost or doubled.

A later transaction with the same id ends a hanging one in the partitions that it writes to. To
commit it would add a record to the alerts, so it is aborted. If the hanging transaction was
committed in some other partition, its hanging records are first written again.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import Message

from monitor.clients.kafka.clients import UnavailableError
from monitor.clients.kafka.cluster import Partition
from monitor.state.kafka.topic.records import Record
from monitor.state.kafka.transactions import Transactions
from monitor.state.kafka.written import Head, Tag, Written

CLOCK_SLACK = 5.0
ABORT_TRIES = 5

log = logging.getLogger(__name__)


class _Parts(NamedTuple):
    """What became of one transaction's records."""

    hanging: list[Message]
    hidden: list[Message]
    """Behind another writer's open transaction, so that their fate is not yet known."""
    ended: list[Message]


def repair(written: Written, worker: str, is_overdue: bool) -> None:
    """`worker` must not be committing. Until `is_overdue`, a case in doubt is left for later."""
    cluster, topic = written.cluster, written.state_topic
    if not _own(written.heads(written.open_below(written.ends())), worker):
        return
    # Once this has waited for the coordinator, whatever is still open hangs.
    Transactions(cluster, topic, worker)
    copier = Transactions(cluster, topic, f"{worker}-repair")
    heads = written.heads(written.open_below(ends := written.ends()))
    if not (own := _own(heads, worker)):
        return
    since = min(tag.began for tag in own.values()) / 1e6 - CLOCK_SLACK
    starts = cluster.offsets_at(ends, since)
    starts |= {at: min(starts[at], heads[at].offset) for at in own}
    stable = ends | {at: head.offset for at, head in heads.items()}
    committed = set(map(written.tag_of, written.read(starts, stable, "read_committed")))
    transactions = defaultdict[Tag, _Parts](lambda: _Parts([], [], []))
    for message in written.read(starts, ends):
        if (tag := written.tag_of(message)) and tag.worker == worker:
            at, parts = Partition.of(message), transactions[tag]
            is_open = (message.offset() or 0) >= stable[at]
            kind = (parts.hanging if at in own else parts.hidden) if is_open else parts.ended
            kind.append(message)
    hanging = {tag: parts for tag, parts in sorted(transactions.items()) if parts.hanging}
    if not is_overdue and any(p.hidden for tag, p in hanging.items() if tag not in committed):
        return
    copies = [
        message
        for tag, parts in hanging.items()
        for message in (parts.hanging if tag in committed else _at_risk(parts, topic))
    ]
    if copies:
        copier.begin()
        copier.send(map(_record, copies))
        copier.commit()
    # Readers of uncommitted records see what is written here, so it is a repeat where it can be.
    marks = {Partition.of(m): _record(m) for parts in hanging.values() for m in parts.hanging}
    if not copies:
        unknown = (at for at in heads if at.topic in written.unreadable)
        marks |= {at: Record(at.topic, "", b"{}", at.number) for at in unknown}
    _abort(written, worker, list(marks.values()))
    log.warning(
        "Kafka left a transaction open in %s; ended it, and %s",
        ", ".join(map(str, sorted(own))),
        "wrote its records again" if copies else "its input will be read again",
    )


def _own(heads: Mapping[Partition, Head], worker: str) -> dict[Partition, Tag]:
    return {at: tag for at, (_, tag) in heads.items() if tag and tag.worker == worker}


def _at_risk(parts: _Parts, state_topic: str) -> list[Message]:
    """Output whose state may have been committed unseen. A repeat is better than a lost alert."""
    hanging, hidden, ended = ([m for m in own if m.topic() == state_topic] for own in parts)
    if (hanging or ended) and not hidden:
        return []
    return [message for message in parts.hanging if message.topic() != state_topic]


def _abort(written: Written, worker: str, records: list[Record]) -> None:
    """Another worker may fence this id meanwhile, and to start over would copy a second time."""
    for _ in range(ABORT_TRIES - 1):
        with suppress(UnavailableError):
            return Transactions(written.cluster, written.state_topic, worker).abort_in(records)
    return Transactions(written.cluster, written.state_topic, worker).abort_in(records)


def _record(message: Message) -> Record:
    topic, number = Partition.of(message)
    key = message.key()
    return Record(topic, None if key is None else key.decode(), message.value(), number)
