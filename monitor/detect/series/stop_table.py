"""A `STOPS` record for each slot, which takes memory only once its series has stopped.

Most never do. The system lends an array's pages when they are first written, so only the records
of series that have are ever read, copied or stored.
"""

import numpy as np

from monitor.core.batch import Integers
from monitor.core.clocks import NO_STOPS
from monitor.core.jit import Records
from monitor.detect.records import STOPS


class StopTable:
    def __init__(self) -> None:
        self._records: Records = np.zeros(0, STOPS)

    def records(self, series: Records) -> Records:
        """The array moves when `series` has grown."""
        if len(self._records) < len(series):
            self._records = self.copy(series, 2 * len(series))._records
        return self._records

    def copy(self, series: Records, size: int = 0) -> "StopTable":
        other, used = StopTable(), np.flatnonzero(series["stops"][: len(self._records)])
        other._records = np.zeros(size or len(series), STOPS)
        other._records[used] = self._records[used]
        return other

    def dump(self, series: Records, slots: Integers) -> bytes:
        return bytes(self.records(series)[slots[series["stops"][slots] != NO_STOPS]].tobytes())

    def load(self, series: Records, slots: Integers, stored: bytes) -> None:
        self.records(series)[slots[series["stops"][slots] != NO_STOPS]] = np.frombuffer(
            stored, STOPS
        )
