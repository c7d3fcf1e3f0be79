"""Alerts and readings to page on."""

import msgspec

from monitor.core.alert import Alert
from monitor.core.wording import rfc3339

LONG_AGO = 1_600_000_000


def firing(time, series="pump", kind="anomaly", labels=None):
    stamp = None if time is None else rfc3339(time)
    return Alert(
        id=f"{series} {time}",
        status="firing",
        kind=kind,
        series=series,
        labels=labels or {},
        time=stamp,
        since=stamp,
        summary=f"{series} is high",
        position={},
        **dict.fromkeys(("value", "expected", "low", "high", "score", "threshold"), 1.5),
    )


def resolved(alert, time):
    stamp = None if time is None else rfc3339(time)
    return msgspec.structs.replace(
        alert, status="resolved", time=stamp, reason="recovered", summary="back to normal"
    )


class Sensor:
    """Readings a second apart, of about 20."""

    def __init__(self, name="pump-7", start=LONG_AGO):
        self.name, self.time = name, start

    def read(self, count, shift=0):
        first, self.time = self.time, self.time + count
        return [
            {"time": time, "series": self.name, "value": 20 + shift + time * 7 % 11 / 10}
            for time in range(first, self.time)
        ]

    def spike(self):
        return self.read(3, shift=50) + self.read(40)
