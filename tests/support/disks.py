"""Disks that fill, and disks that only look as if they would. The limit is 95."""

import numpy as np

from tests.support.detection import START

LIMIT, HOUR, DAY = 95.0, 3600.0, 86400.0
NOISES = (0.0, 0.02, 0.1, 0.3)


def _teeth(random, hours, period, jitter=0.0):
    """Rises from 0 to about 1 and drops, every `period` hours."""
    lengths = period * (1 + jitter * random.uniform(-1, 1, int(2 * hours[-1] / period) + 4))
    resets = np.cumsum(lengths) - lengths[0] * (1 + random.random())
    return (hours - resets[np.searchsorted(resets, hours, "right") - 1]) / period / (1 + jitter)


def _wave(random, hours):
    return (1 + np.sin(2 * np.pi * (hours / 24 + random.random()))) / 2


def _office(random, hours):
    """Growth that comes in eight hours of each day."""
    hours = hours + random.uniform(0, 24)
    return 24 * (hours // 24 + np.clip((hours % 24 - 9) / 8, 0, 1))


def _steps(random, hours, count, size):
    times = random.uniform(0.2, 0.9, count) * hours[-1]
    return sum(random.uniform(0.3, 1) * size * (hours > at) for at in times)


def _bursts(random, hours, size):
    level = np.zeros(len(hours))
    for at in random.uniform(0, hours[-1], int(hours[-1] / 40)):
        first = np.searchsorted(hours, at)
        last = np.searchsorted(hours, at + random.choice([0, 0, 0.1, 0.5]))
        level[first : last + 1] = random.uniform(0.3, 1) * size
    return level


def _backup(random, hours):
    """A dump that grows for two hours each night, and is shipped an hour later."""
    clock = (hours + random.uniform(0, 24)) % 24
    return np.where(clock < 3, np.minimum(clock / 2, 1), 0)


def _wander(random, hours):
    knots = np.arange(hours[-1] + 2)
    level = np.zeros(len(knots))
    for at in range(1, len(knots)):
        level[at] = 0.98 * level[at - 1] + random.normal(0, 0.2)
    return np.interp(hours, knots, level)


SHAPES = {
    "plain": lambda r, h: 0 * h,
    "daily cycle": lambda r, h: r.uniform(3, 25) * (_wave(r, h) - 1),
    "nightly clean-up": lambda r, h: r.uniform(10, 45) * (_teeth(r, h, 24) - 1),
    "log rotation": lambda r, h: r.uniform(3, 25) * (_teeth(r, h, r.uniform(0.5, 9)) - 1),
    "uneven rotation": lambda r, h: r.uniform(3, 20) * (_teeth(r, h, r.uniform(2, 12), 0.3) - 1),
    "nightly backup": lambda r, h: r.uniform(5, 25) * (_backup(r, h) - 1),
    "weekly clean-up": lambda r, h: r.uniform(20, 50) * (_teeth(r, h, 168) - 1),
    "steps": lambda r, h: (steps := _steps(r, h, 3, 8)) - steps[-1],
    "spikes": lambda r, h: _bursts(r, h, 3) - 3,
    "wandering": lambda r, h: _wander(r, h) - 3,
}
HEALTHY = (*SHAPES, "levels off", "weekdays")
FILLING = (*(name for name in SHAPES if name != "weekly clean-up"), "office hours")
FILLING += ("runaway", "clean-up fails", "whole percents", "new leak on a cycle")


def _sampled(every, days):
    return np.arange(0, days * DAY, every) / HOUR


def _noisy(random, hours, values, noises=NOISES):
    noise = random.choice(noises)
    return START + hours * HOUR, values + random.normal(0, noise, len(hours))


def healthy(kind, seed, every, days=28):
    """Times and values. The peaks stay 2 to 15 below the limit."""
    random, hours = np.random.default_rng([seed, HEALTHY.index(kind)]), _sampled(every, days)
    top = LIMIT - random.uniform(2, 15)
    if kind == "levels off":
        rate = random.uniform(1, 2) / 24
        return _noisy(random, hours, top + rate * np.minimum(hours - hours[-1] / 2, 0))
    if kind == "weekdays":
        days = hours / 24 + random.uniform(0, 7)
        busy = np.maximum(np.sin(2 * np.pi * days), 0) * (days % 7 < 5)
        return _noisy(random, hours, top + random.uniform(3, 25) * (busy - 1))
    return _noisy(random, hours, top + SHAPES[kind](random, hours))


def filling(kind, seed, every, days=14, noises=NOISES):
    """The peaks reach the limit about two days before the end, unless that comes suddenly."""
    random, hours = np.random.default_rng([seed, 99, FILLING.index(kind)]), _sampled(every, days)
    full, rate = hours[-1] - random.uniform(36, 60), random.uniform(1, 5) / 24
    values = LIMIT + rate * (hours - full)
    if kind in SHAPES:
        values += SHAPES[kind](random, hours)
    elif kind == "office hours":
        values = LIMIT + rate * (_office(random, hours) - full - 12)
    elif kind == "runaway":
        base, takes = random.uniform(40, 80), random.uniform(6, 40)
        values = base + (LIMIT - base) * np.maximum((hours - full) / takes + 1, 0)
    elif kind == "new leak on a cycle":
        base, takes = random.uniform(60, 80), random.uniform(24, 72)
        values = base + (LIMIT - base) * np.maximum((hours - full) / takes + 1, 0)
        values += SHAPES[random.choice(["daily cycle", "nightly clean-up"])](random, hours)
    elif kind == "clean-up fails":
        size, last = random.uniform(15, 40), (full // 24 - 1) * 24
        values = random.uniform(75, 88) + size * (
            np.where(hours < last, hours % 24, hours - last) / 24 - 1
        )
    times, values = _noisy(random, hours, values, noises)
    return times, np.round(values) if kind == "whole percents" else values
