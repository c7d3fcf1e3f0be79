"""Making sure that no series lives in two shards, whichever workers hold them.

Before a shard commits a new series, it publishes a hash of the name and reads the plan up to its
own entry. Of two shards with the same series, the later one therefore sees the other's claim, and
commits nothing. The same goes for a series that one shard has and another awaits, for a `when`.
"""

from collections.abc import Collection, Iterable, Mapping
from hashlib import blake2b
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from monitor.clients.kafka.cluster import Partition
from monitor.detect.engine import Engine
from monitor.state.kafka.group.plan import Plan

NAMES_PER_ENTRY = 4096
AWAITS = "awaits"


class Claims:
    """One shard's."""

    def __init__(self, shard: str, engine: Engine) -> None:
        self._shard, self._engine = shard, engine
        self._names: list[str] = []
        self._awaited: list[str] = []
        self._counts: tuple[int, ...] = (0, 0)

    def changes(self) -> dict[str, bytes]:
        """The entries that differ from those of the last call."""
        staged, awaited = self._engine.stages.claims(), self._engine.stages.awaited()
        counts = (self._engine.admitted, len(self._engine), *map(len, staged + awaited))
        if counts == self._counts:
            return {}
        names = list(self._engine.names)
        if any(staged):  # A window holds readings long before it gives a series.
            known = set(names)
            names += [name for name in dict.fromkeys(chain(*staged)) if name not in known]
        wanted = list(chain(*awaited))
        entries = _entries(self._shard, self._names, names)
        entries |= _entries(f"{self._shard} {AWAITS}", self._awaited, wanted)
        self._names, self._awaited, self._counts = names, wanted, counts
        return entries

    def first_of(self, names: Collection[str]) -> str | None:
        return next((name for name in self._names if name in names), None)

    def name_among(self, hashes: Collection[bytes]) -> str | None:
        return next((name for name in self._names if name and _hash(name) in hashes), None)

    def needed_apart(self, entries: Mapping[str, bytes]) -> str | None:
        """A series that this shard awaits and another has, or the reverse."""
        for theirs_await in (False, True):
            ours, theirs = list[bytes](), list[bytes]()
            for key, hashes in entries.items():
                shard, kind, *_ = key.split()
                if ((kind == AWAITS) == theirs_await) != (shard == self._shard):
                    (ours if shard == self._shard else theirs).append(hashes)
            both = {each.tobytes() for each in np.intersect1d(_joined(ours), _joined(theirs))}
            names = (self._names if theirs_await else self._awaited) if both else ()
            if name := next((name for name in names if _hash(name) in both), None):
                return name
        return None


def publish(plan: Plan, own: Collection[Claims], partitions: Collection[Partition]) -> str | None:
    """Claim what is new in `own`. Say which series two of the `partitions` share, if any."""
    changes = {key: hashes for claims in own for key, hashes in claims.changes().items()}
    if not changes:
        return None
    known, shards = plan.entries("claims"), set(map(str, partitions))
    plan.write({f"claims {key}": new for key, new in changes.items() if new != known.get(key)})
    entries = {key: own for key, own in plan.entries("claims").items() if key.split()[0] in shards}
    awaits = {key for key, hashes in entries.items() if hashes and key.split()[1] == AWAITS}
    ordered = np.sort(_joined(hashes for key, hashes in entries.items() if key not in awaits))
    doubled = {twice.tobytes() for twice in ordered[1:][ordered[1:] == ordered[:-1]]}
    for claims in own:
        if doubled and (name := claims.name_among(doubled)):
            return f"the series {name!r}"
        if awaits and (name := claims.needed_apart(entries)):
            return f"a `when` needs {name!r}, which"
    return None


def claimants(plan: Plan) -> set[str]:
    """The shards that have claimed anything."""
    return {key.split()[0] for key in plan.entries("claims")}


def _entries(prefix: str, before: list[str], names: list[str]) -> dict[str, bytes]:
    entries = {}
    for number, start in enumerate(range(0, max(len(names), len(before)), NAMES_PER_ENTRY)):
        part = slice(start, start + NAMES_PER_ENTRY)
        if names[part] != before[part]:
            entries[f"{prefix} {number}"] = b"".join(_hash(name) for name in names[part] if name)
    return entries


def _joined(hashes: Iterable[bytes]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(hashes), np.uint64)


def _hash(name: str) -> bytes:
    return blake2b(name.encode(), digest_size=8).digest()
