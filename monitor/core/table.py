"""A growing array of records whose places are handed out and given back."""

import numpy as np

from monitor.core.batch import Integers
from monitor.core.jit import Records


class Table:
    """`records` moves when it grows: never keep a view or an element of it across `allocate`."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self.records: Records = np.zeros(0, dtype)
        self.size = 0
        self.free: list[int] = []

    def allocate(self, count: int) -> Integers:
        """Return the places of `count` zeroed records."""
        reused = [self.free.pop() for _ in range(min(count, len(self.free)))]
        start = self.size
        self.extend_to(start + count - len(reused))
        return np.concatenate([np.array(reused, np.int64), np.arange(start, self.size)])

    def extend_to(self, size: int) -> None:
        self.size = max(size, self.size)
        if self.size > len(self.records):
            # In place, since a copy would need twice the memory for a moment.
            self.records.resize(self.size + self.size // 256, refcheck=False)

    def release(self, places: Integers) -> None:
        as_bytes(self.records)[places] = 0
        self.free.extend(places.tolist())

    def dump(self, places: Integers) -> bytes:
        return bytes(as_bytes(self.records).take(places, axis=0).data)

    def load(self, places: Integers, stored: bytes) -> None:
        width = self.records.dtype.itemsize
        as_bytes(self.records)[places] = np.frombuffer(stored, np.uint8).reshape(len(places), width)


def as_bytes(records: Records) -> Records:
    """A row of bytes for each record, which numpy copies far faster than it does fields."""
    return records.view(np.uint8).reshape(len(records), records.dtype.itemsize)
