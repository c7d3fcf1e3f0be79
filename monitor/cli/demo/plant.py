"""The simulated plant. Times are seconds since the start; the faults return every `CYCLE`."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

STEP = 0.5
HISTORY = 600.0
"""The plant has run this long before the start, so that models are warm at once."""
CYCLE = 180.0
WANDER = 0.5
"""The share of a sensor's noise that carries over to its next reading."""


class Sensor(NamedTuple):
    name: str
    level: float
    noise: float


class Fault(NamedTuple):
    kind: Literal["spike", "shift", "stuck", "silent", "blip"]
    series: str
    start: float
    end: float
    size: float = 0.0
    """In deviations of the sensor's noise."""

    def is_active(self, moment: float) -> bool:
        return moment >= self.start and (moment - self.start) % CYCLE < self.end - self.start

    def size_at(self, moment: float) -> float:
        """It varies, since the same shift in every cycle is a routine, and would be learned."""
        cycle = 0 if self.kind == "blip" else (moment - self.start) // CYCLE
        return self.size * (1 + cycle % 7)


SENSORS = (
    Sensor("boiler.pressure", 8.4, 0.06),
    Sensor("boiler.temperature", 182.0, 0.9),
    Sensor("chiller.flow", 46.0, 0.7),
    Sensor("compressor.current", 31.0, 0.4),
    Sensor("conveyor.speed", 1.8, 0.02),
    Sensor("pump-7.temperature", 64.0, 0.6),
    Sensor("pump-7.vibration", 2.4, 0.11),
    Sensor("tank.level", 71.0, 0.35),
)
FAULTS = (
    Fault("spike", "pump-7.vibration", 1.0, 1.0 + STEP, size=14),
    Fault("shift", "pump-7.temperature", 6.0, 100.0, size=12),
    Fault("stuck", "chiller.flow", 10.0, 80.0),
    # A silence is reported after a minute, so this one has begun before the start.
    Fault("silent", "tank.level", -42.0, 50.0),
    Fault("spike", "boiler.pressure", 38.0, 38.0 + STEP, size=-12),
)
BLIPS = tuple(Fault("blip", "conveyor.speed", at, at + STEP, size=13) for at in (14.0, 44.0))
"""Harmless, and only for a demo that gives a verdict on them."""


def is_blip(series: str, moment: float) -> bool:
    return any(blip.series == series and blip.is_active(moment) for blip in BLIPS)


def simulate(
    sensors: Sequence[Sensor], faults: Sequence[Fault]
) -> Iterator[tuple[float, dict[str, float]]]:
    """Yield each moment from `-HISTORY` on, with the values that sensors report at it."""
    chance, moment = random.Random(7), -HISTORY
    errors = dict.fromkeys(sensors, 0.0)
    values: dict[str, float] = {}
    while True:
        active = {fault.series: fault for fault in faults if fault.is_active(moment)}
        for sensor, error in errors.items():
            errors[sensor] = WANDER * error + chance.gauss(0, math.sqrt(1 - WANDER**2))
            fault = active.get(sensor.name)
            if fault is None or fault.kind != "stuck":
                deviation = errors[sensor] + (fault.size_at(moment) if fault else 0)
                values[sensor.name] = round(sensor.level + sensor.noise * deviation, 4)
        silent = {name for name, fault in active.items() if fault.kind == "silent"}
        yield moment, {name: value for name, value in values.items() if name not in silent}
        moment += STEP
