"""The plant's readings as JSON, at the pace of the clock."""

from collections.abc import Iterator
from threading import Event
from time import monotonic, time

import msgspec

from monitor.cli.demo import plant
from monitor.core.wording import rfc3339
from monitor.delivery.outbox import Message


class Feed:
    def __init__(self, duration: float) -> None:
        self.origin = float(round(time()))
        """The start, in seconds since the epoch."""
        self.stopping = Event()
        self._duration = duration

    def __iter__(self) -> Iterator[list[Message]]:
        """Yield the plant's history at once, and then each moment as it comes."""
        started, messages = monotonic(), []
        for moment, values in plant.simulate(plant.SENSORS, plant.FAULTS):
            if moment > self._duration:
                return
            stamp = rfc3339(self.origin + moment)
            for name, value in values.items():
                record = {"time": stamp, "series": name, "value": value}
                messages.append(Message(name, msgspec.json.encode(record)))
            if moment >= 0:
                if self.stopping.wait(started + moment - monotonic()):
                    return
                yield messages
                messages = []
