"""Simulated machines, with several channels over weeks, and faults to give them."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from monitor.core.batch import Batch, Identity
from tests.support.detection import START

HOUR, DAY = 3600.0, 86400.0


class Machine(NamedTuple):
    times: np.ndarray
    table: np.ndarray
    noise: np.ndarray
    """Each channel's own σ, which it shares with no other."""
    shared: np.ndarray
    """The part of `table` that comes from the unforeseeable swings of the load."""
    running: np.ndarray

    def batch(self, rows=slice(None)):
        record = np.arange(len(self.times))[rows]
        width = self.table.shape[1]
        names = [f"c{channel}" for channel in range(width)] * len(record)
        readings = Batch.of(names, np.repeat(self.times[rows], width), self.table[rows].ravel())
        readings.record = np.repeat(record, width)
        readings.identify = lambda reading: Identity({}, "all", f"c{reading % width}")
        return readings


def lagged(values, records):
    kept = np.exp(-1 / records)
    return lfilter([1 - kept], [1, -kept], values - values[0]) + values[0]


def wander(random, count, records):
    """An autoregression with a σ of 1."""
    kept = np.exp(-1 / records)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], random.normal(size=count))


def clock(random, days, gaps=(30, 60, 120, 300)):
    gap = float(random.choice(gaps))
    seconds = random.integers(7 * 24) * HOUR + gap * np.arange(int(days * DAY / gap))
    return gap, START + seconds, seconds % DAY / HOUR, (seconds // DAY + 3) % 7 >= 5


def server(random, days):
    """Daily and weekly traffic, a nightly job, a disk that fills and a heavy-tailed latency."""
    gap, times, hour, weekend = clock(random, days)
    count, width = len(times), random.integers(6, 12)
    daily = np.sin((hour - random.uniform(6, 12)) * np.pi / 12)
    week = lagged(np.where(weekend, random.uniform(0.5, 1), 1.0), HOUR / gap)
    load = (1 + random.uniform(0.3, 0.7) * daily) * week
    swings = load * 0.06 * wander(random, count, random.uniform(60, 1800) / gap)
    gains = 10 ** random.uniform(0, 3, width)
    gains[-1] = 0
    noise = np.append(gains[:-1] * random.uniform(0.005, 0.02, width - 1), 0.05)
    own = random.normal(size=(count, width))
    own[:, -2] = random.standard_t(3, count)
    table = np.outer(load + swings + 0.2, gains) + noise * own
    table[:, -1] += 40 + random.uniform(0, 1) * (times - times[0]) / DAY
    table[:, -3] += gains[-3] * (np.abs(hour - random.uniform(1, 4)) < 0.2)
    return Machine(times, table, noise, np.outer(swings, gains), np.ones(count, bool))


def pump(random, gap, times, hour, speed):
    """Current, flow, pressure and vibration follow the speed, and two temperatures lag it."""
    count = len(times)
    speed = lagged(speed, random.choice([1e-3, 20, 45]) / gap)
    speed[speed < 1e-3] = 0
    swings = 0.03 * wander(random, count, random.uniform(60, 1800) / gap)
    drawn = np.column_stack([40 * speed**3, 120 * speed, 6 * speed**2, 2 * speed])
    noise = np.append([40, 120, 6, 2] * random.uniform(0.003, 0.01, 4), [0.15, 0.15])
    shared = np.column_stack([drawn * swings[:, None] * [1, 1, -0.7, 1], np.zeros((count, 2))])
    air = 20 + random.uniform(0, 4) * np.sin((hour - 9) * np.pi / 12)
    air += wander(random, count, DAY / gap) * random.uniform(0, 1)
    heat = [air + 30 * lagged(speed**2, random.uniform(300, 3600) / gap) for _ in range(2)]
    own = noise * random.normal(size=(count, 6))
    own[:, :4] *= np.where(speed > 0, 1, random.choice([0, 0.2]))[:, None]
    table = np.column_stack([drawn, *heat]) + shared + own
    return Machine(times, table.round(3), noise, shared, speed > 0.3)


def _spells(random, count, records, values):
    lengths = (records * random.uniform(0.4, 1.6, count // int(records * 0.4) + 1)).astype(int)
    picks = np.cumsum(random.integers(1, len(values), len(lengths))) % len(values)
    return np.repeat(np.array(values, float)[picks], lengths)[:count]


def steady(random, days):
    gap, times, hour, _ = clock(random, days)
    return pump(random, gap, times, hour, np.ones(len(times)))


def shifts(random, days):
    """It runs by day from Monday to Friday, and is never quite on time."""
    gap, times, hour, weekend = clock(random, days)
    day = ((times - times[0] + hour[0] * HOUR) // DAY).astype(int)
    starts, stops = random.normal([[7], [17]], 0.3, (2, day.max() + 1))
    return pump(
        random, gap, times, hour, 1.0 * ((hour > starts[day]) & (hour < stops[day]) & ~weekend)
    )


def on_demand(random, days):
    gap, times, hour, _ = clock(random, days)
    speed = _spells(random, len(times), random.uniform(1.5, 6) * HOUR / gap, [0, 1])
    return pump(random, gap, times, hour, speed)


def speeds(random, days):
    gap, times, hour, _ = clock(random, days)
    speed = _spells(random, len(times), random.uniform(2, 5) * HOUR / gap, [0, 0.5, 0.75, 1])
    return pump(random, gap, times, hour, speed)


def variable(random, days):
    """Its speed follows demand, with no steps."""
    gap, times, hour, _ = clock(random, days)
    speed = 0.75 + 0.12 * np.sin(hour * np.pi / 12) + 0.03 * wander(random, len(times), HOUR / gap)
    return pump(random, gap, times, hour, speed)


KINDS = [server, steady, shifts, on_demand, speeds, variable]


class Fault(NamedTuple):
    channel: int
    start: int
    stop: int
    """The first record in which it would have shown, and does not."""


def _period(random, machine, hours):
    """`hours` of running, in the last week."""
    running = np.flatnonzero(machine.running & (machine.times > machine.times[-1] - 7 * DAY))
    first = random.integers(len(running) // 8)
    last = first + int(hours * HOUR / (machine.times[1] - machine.times[0]))
    return running[first], running[last]


def detached(random, machine):
    """One channel stops swinging with the load, and is as noisy as that made it."""
    channel, (start, stop) = random.integers(3), _period(random, machine, 4)
    shared = machine.shared[start:stop, channel]
    size = machine.shared[machine.running, channel].std() * machine.running[start:stop]
    machine.table[start:stop, channel] += size * random.normal(size=len(shared)) - shared
    return Fault(channel, start, stop)


def opposed(random, machine):
    """One channel swings against the load, and stays within its usual range."""
    channel, (start, stop) = random.integers(3), _period(random, machine, 4)
    machine.table[start:stop, channel] -= 2 * machine.shared[start:stop, channel]
    return Fault(channel, start, stop)


def shift(random, machine):
    channel, (start, stop) = random.integers(4), _period(random, machine, 6)
    size = random.choice([-10, 10]) * machine.noise[channel]
    machine.table[start:stop, channel] += size * machine.running[start:stop]
    return Fault(channel, start, stop)


def hot(random, machine):
    """The last channel, which lags or grows, jumps by 30σ."""
    start, stop = _period(random, machine, 6)
    machine.table[start:stop, -1] += 30 * machine.noise[-1]
    return Fault(machine.table.shape[1] - 1, start, stop)


def wear(random, machine):
    """It grows by 4σ a day through the last week."""
    channel, start = random.integers(4), _period(random, machine, 0)[0]
    days = np.maximum(machine.times - machine.times[start], 0) / DAY
    machine.table[:, channel] += 4 * machine.noise[channel] * days * machine.running
    return Fault(channel, start, len(days))


def dead(random, machine):
    channel, start = random.integers(4), _period(random, machine, 0)[0]
    machine.table[start:, channel] = 0
    return Fault(channel, start, len(machine.times))


FAULTS = [detached, opposed, shift, hot, wear, dead]


def verdict(machine, fault, alerts):
    """`right`, or what is wrong with the incidents of a machine that has one fault."""
    own = [each for each in alerts if each.kind == "anomaly"]
    own = [each for each in own if fault.start <= each.position["index"] <= fault.stop + 32]
    while own and own[0].status != "firing":
        own.pop(0)
    if not own or own[0].position["index"] >= fault.stop:
        return "missed"
    if own[0].channels[:1] != [f"c{fault.channel}"]:
        return "misnamed"
    # A fault that grows tenfold is announced again.
    ends = [each for each in own if each.reason not in (None, "superseded")]
    if len(own) - 2 * len(ends) > (3 if fault.stop == len(machine.times) else 1) or len(ends) > 1:
        return "repeated"
    if ends and ends[0].position["index"] < fault.stop - 16:
        return "repeated" if len(own) > 2 else "ended early"
    if fault.stop < len(machine.times) and not ends:
        return "ended late"
    return "right"
