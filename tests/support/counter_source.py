"""A source that is neither a file nor a topic: `counter://MINUTES` gives the contract's feed."""

import time

import msgspec

from monitor.formats import StreamDecoder
from monitor.sources import SOURCES
from monitor.sources.base import Source
from tests.contract.driver import feed

PATH = f"{__name__}:Counter"
PER_READ = 90


class Counter(Source):
    lag_unit = ("records", "counter")

    def __init__(self, address, settings, progress, follow):
        super().__init__(address, settings, progress, follow)
        self._records = feed(int(address.rpartition("/")[2]))
        self._done = msgspec.msgpack.decode(progress.stored.get("counter", b"\0"))

    def read(self, timeout):
        records = self._records[self._done : self._done + PER_READ]
        self.caught_up, self.finished = not records, not (records or self.follow)
        if not records:
            return time.sleep(timeout * self.follow)
        self._done += len(records)
        self.progress.positions["counter"] = self._done
        self.progress.record(records, sum(map(len, records)))
        return _batch(self.settings.reading, records)

    @classmethod
    def replay(cls, reading, journal, progress):
        return (_batch(reading, msgspec.msgpack.decode(entry)) for entry in journal)

    def lag(self):
        return {"only": len(self._records) - self._done}


def _batch(reading, records):
    return StreamDecoder(reading, "counter.jsonl").feed(b"\n".join(records), final=True)


def register():
    SOURCES["counter://"] = PATH
