"""Crashing a broker at a chosen moment, and damaging its logs as a crash can."""

import signal
import struct
import time

from kafka.record import MemoryRecords

PREPARE_COMMIT = 2
_STATUS_AT = 16
"""In a transaction log's value: after its version, the producer's id and epoch, and a timeout."""
_BATCH_START = struct.Struct(">qi")


def newest_segment(broker, topic, partition=0):
    return max((broker.folder / "data" / f"{topic}-{partition}").glob("*.log"))


def kill_in_mid_commit(broker, prefix, keep_busy, timeout=90):
    """Kill it between the PrepareCommit and the CompleteCommit of an id with this prefix.

    It is frozen on sight of the first, and let go again if the second has come meanwhile.
    """
    deadline, pending, statuses = time.monotonic() + timeout, b"", {}
    with newest_segment(broker, "__transaction_state").open("rb", buffering=0) as log:
        log.seek(_batches(log.read())[-1])

        def is_in_the_window():
            nonlocal pending
            if more := log.read():
                end = _batches(pending := pending + more)[-1]
                for batch in MemoryRecords(pending[:end]):
                    for record in batch:
                        if prefix.encode() in record.key:
                            statuses[record.key] = record.value[_STATUS_AT]
                pending = pending[end:]
            return PREPARE_COMMIT in statuses.values()

        while time.monotonic() < deadline:
            keep_busy()
            pause = time.monotonic() + 0.3
            while time.monotonic() < pause:
                if is_in_the_window():
                    broker.send_signal(signal.SIGSTOP)
                    time.sleep(0.02)
                    if is_in_the_window():
                        return broker.stop(signal.SIGKILL)
                    broker.send_signal(signal.SIGCONT)
                time.sleep(0.0002)
    raise AssertionError(f"no commit of {prefix} was caught in {timeout} s")


def lose_last_batches(broker, topic, partition=0, count=1):
    """For a broker that was killed. After a transaction, the last batch is its end marker."""
    with newest_segment(broker, topic, partition).open("r+b") as log:
        log.truncate(_batches(log.read())[-1 - count])


def _batches(content):
    """Where each whole batch begins, and where the last one ends."""
    edges = [0]
    while edges[-1] + _BATCH_START.size <= len(content):
        end = edges[-1] + _BATCH_START.size + _BATCH_START.unpack_from(content, edges[-1])[1]
        if end > len(content):
            break
        edges.append(end)
    return edges
