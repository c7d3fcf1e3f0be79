"""Making sure that no series lives in two shards, whichever workers hold them.

Before a shard commits a new series, it publishes a hash of the name and reads the plan up to its
own entry. Of two shards with the same series, the later one therefore sees the other's claim, and
commits nothing.
"""

from collections.abc import Collection
from hashlib import blake2b
from itertools import chain

import numpy as np

from monitor.clients.kafka.cluster import Partition
from monitor.detect.engine import Engine
from monitor.state.kafka.group.plan import Plan

NAMES_PER_ENTRY = 4096


class Claims:
    """One shard's."""

    def __init__(self, shard: str, engine: Engine) -> None:
        self._shard, self._engine = shard, engine
        self._names: list[str] = []
        self._counts: tuple[int, ...] = (0, 0)

    def changes(self) -> dict[str, bytes]:
        """The entries that differ from those of the last call."""
        staged = self._engine.stages.claims()
        counts = (self._engine.admitted, len(self._engine), *map(len, staged))
        if counts == self._counts:
            return {}
        names = list(self._engine.names)
        if any(staged):  # A window holds readings long before it gives a series.
            known = set(names)
            names += [name for name in dict.fromkeys(chain(*staged)) if name not in known]
        before, self._names, self._counts = self._names, names, counts
        entries = {}
        for number, start in enumerate(range(0, len(self._names), NAMES_PER_ENTRY)):
            part = slice(start, start + NAMES_PER_ENTRY)
            if self._names[part] != before[part]:
                hashes = [_hash(name) for name in self._names[part] if name]
                entries[f"{self._shard} {number}"] = b"".join(hashes)
        return entries

    def name_among(self, hashes: Collection[bytes]) -> str | None:
        return next((name for name in self._names if name and _hash(name) in hashes), None)


def publish(plan: Plan, own: Collection[Claims], partitions: Collection[Partition]) -> str | None:
    """Claim what is new in `own`. Return a series that two of the `partitions` have, if any."""
    changes = {key: hashes for claims in own for key, hashes in claims.changes().items()}
    if not changes:
        return None
    known, shards = plan.entries("claims"), set(map(str, partitions))
    plan.write({f"claims {key}": new for key, new in changes.items() if new != known.get(key)})
    everyone = [
        hashes for key, hashes in plan.entries("claims").items() if key.split()[0] in shards
    ]
    ordered = np.sort(np.frombuffer(b"".join(everyone), np.uint64))
    doubled = {twice.tobytes() for twice in ordered[1:][ordered[1:] == ordered[:-1]]}
    names = (claims.name_among(doubled) for claims in own if doubled)
    return next(filter(None, names), None)


def _hash(name: str) -> bytes:
    return blake2b(name.encode(), digest_size=8).digest()
