"""Simulated healthy series. Each draws its own rate of readings, size, noise and periods."""

import numpy as np
from scipy.signal import lfilter

MINUTE, HOUR, DAY = 60, 3600, 86400
WEEK = 7 * DAY
MONDAY = 1_767_571_200
GAPS_AND_DAYS = [
    (10, 4),
    *[(MINUTE, 28)] * 2,
    (2 * MINUTE, 35),
    *[(5 * MINUTE, 42)] * 3,
    (15 * MINUTE, 60),
    *[(HOUR, 90)] * 2,
    (DAY, 400),
    # Young models must work too.
    (1, 0.07),
    (10, 0.5),
    (MINUTE, 1),
    (MINUTE, 3),
    (5 * MINUTE, 7),
]


class Draw:
    """One series' times, in seconds from a Monday, and its random numbers."""

    def __init__(self, seed, gap=None, days=None):
        self.random = np.random.default_rng(seed)
        drawn = GAPS_AND_DAYS[self.random.integers(len(GAPS_AND_DAYS))]
        self.gap, days = gap or drawn[0], days or drawn[1]
        start = self.random.integers(WEEK // self.gap) * self.gap
        self.time = start + np.arange(0, days * DAY, self.gap, dtype=float)
        self.count = len(self.time)

    def size(self, low, high):
        """Uniform on a log scale."""
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def chance(self, probability):
        return self.random.random() < probability

    def white(self):
        return self.random.normal(size=self.count)

    def lagged(self, values, seconds):
        keep = np.exp(-self.gap / seconds)
        return values[0] + lfilter([1 - keep], [1, -keep], values - values[0])

    def wandering(self, seconds):
        keep = np.exp(-self.gap / seconds)
        return lfilter([np.sqrt(1 - keep**2)], [1, -keep], self.white())

    def noise(self, chance_of_tails=0.0):
        """Of variance about 1, and most often partly correlated."""
        rough = self.white()
        if self.chance(chance_of_tails):
            rough = self.random.standard_t(self.size(3.5, 8), self.count)
        share = 0 if self.chance(0.25) else self.size(0.3, 4)
        return (rough + share * self.wandering(self.size(5 * MINUTE, 4 * HOUR))) / np.hypot(
            1, share
        )

    def activity(self):
        """Up to 1: a day of one to three humps, often with quieter weekends."""
        hour, humps = self.time / HOUR, np.zeros(self.count)
        for _ in range(self.random.integers(1, 4)):
            nearness = np.cos((hour - self.random.uniform(6, 23)) * np.pi / 12) - 1
            humps += self.size(0.4, 1) * np.exp(self.size(1, 5) * nearness)
        night = self.size(0.05, 0.8)
        daily = night + (1 - night) * humps / humps.max()
        weekend = self.size(0.35, 1) if self.chance(0.7) else 1
        weekly = np.where(self.time % WEEK >= 5 * DAY, weekend, 1.0)
        if self.chance(0.3):
            weekly *= 1 + self.size(0.01, 0.05) * self.wandering(DAY)
        return daily * (self.lagged(weekly, HOUR) if self.chance(0.5) else weekly)

    def spells(self, shortest, longest):
        """The number of the spell that each reading is in."""
        shortest = max(shortest, 4 * self.gap)
        most = int(self.count * self.gap / shortest) + 1
        lengths = self.random.uniform(shortest, max(longest, 3 * shortest), most)
        return np.searchsorted(np.cumsum(lengths), self.time - self.time[0])


def plain(draw):
    return 100 + draw.white()


def steady(draw):
    return 100 + draw.size(0.5, 8) * draw.noise(0.25)


def rounded(draw):
    return np.round(50 + draw.size(0.4, 3) * draw.noise())


def constant(draw):
    return np.ones(draw.count)


def requests(draw):
    return 1000 * draw.activity() * (1 + draw.size(0.015, 0.08) * draw.noise(0.1))


def growing(draw):
    days = (draw.time - draw.time[0]) / DAY
    return requests(draw) * np.exp(days * draw.size(0.001, 0.02) * min(1, 60 / days[-1]))


def counts(draw):
    shape = draw.activity() if draw.chance(0.7) else np.ones(draw.count)
    return draw.random.poisson(draw.size(0.05, 300) * shape).astype(float)


def delays(draw):
    noise = np.exp(draw.size(0.04, 0.3) * draw.noise())
    return 80 * noise * (1 + draw.size(0.05, 0.6) * draw.activity())


def utilisation(draw):
    busy = 5 + draw.size(15, 70) * draw.activity()
    return np.clip(busy + draw.size(1, 4) * draw.noise(0.7), 0, 100)


def room(draw):
    heat = draw.size(1, 5) * draw.lagged(draw.activity(), HOUR)
    weather = draw.size(0.1, 0.6) * draw.wandering(draw.size(3 * HOUR, DAY))
    return np.round(20 + heat + weather + draw.size(0.03, 0.2) * draw.white(), 1)


def success_rate(draw):
    tries = np.ceil(draw.size(200, 20_000) * draw.activity()).astype(int)
    return 1 - draw.random.binomial(tries, draw.size(0.001, 0.03)) / tries


def sawtooth(draw):
    speed = np.exp(0.2 * draw.chance(0.5) * draw.wandering(3 * HOUR))
    phase = np.cumsum(speed) / draw.size(10, 300) % 1
    turn = 1 - 1e-9 if draw.chance(0.6) else draw.random.uniform(0.5, 0.9)
    teeth = np.minimum(phase / turn, (1 - phase) / (1 - turn))
    return 100 + 100 * teeth + draw.size(0.5, 6) * draw.white()


def wave(draw):
    angle = 2 * np.pi * np.arange(draw.count) / draw.size(8, 500)
    return 100 + draw.size(3, 30) * np.sin(angle) + draw.white()


def jobs(draw):
    values = steady(draw) if draw.chance(0.6) else 100 + 30 * draw.activity() + draw.noise()
    periods = (HOUR / 4, HOUR, HOUR, 4 * HOUR, 6 * HOUR, DAY, DAY, DAY, WEEK, WEEK)
    for _ in range(draw.random.integers(1, 3)):
        every = draw.random.choice([period for period in periods if period >= 6 * draw.gap])
        length = draw.size(every / 100, every / 5) if every < WEEK else draw.size(1800, 6 * HOUR)
        run = ((draw.time + draw.random.uniform(0, every)) // every).astype(int)
        into = draw.time - draw.time[np.searchsorted(run, run)]
        delay = draw.random.uniform(0, min(every / 50, 600) * draw.chance(0.5), run[-1] + 1)
        into -= delay[run] // draw.gap * draw.gap
        running = (into >= 0) & (into < max(length, draw.gap))
        if every == DAY and draw.chance(0.3):
            running &= draw.time % WEEK < 5 * DAY
        heights = 1 + draw.size(0.01, 0.12) * draw.random.normal(size=run[-1] + 1)
        values += running * draw.size(30, 400) * (heights[run] + 0.04 * draw.white())
    return values


def bursts(draw):
    begins = draw.random.random(draw.count) < min(draw.size(3, 30) * draw.gap / DAY, 0.1)
    heights = begins * draw.random.lognormal(0, draw.size(0.2, 0.8), draw.count)
    values = np.round(100 * lfilter([1], [1, -draw.random.uniform(0, 0.7)], heights))
    return values + draw.chance(0.4) * abs(3 * draw.noise(0.25))


def queue(draw):
    arrived = draw.random.poisson(draw.size(3, 8) * draw.activity())
    surplus = np.cumsum(arrived - draw.random.integers(7, 14, draw.count), dtype=float)
    return surplus - np.minimum.accumulate(np.minimum(surplus, 0))


def machine(draw):
    if draw.chance(0.3) and draw.gap < DAY:
        into = draw.time % DAY / HOUR - draw.random.uniform(5, 9)
        is_workday = (draw.time % WEEK < 5 * DAY) | draw.chance(0.4)
        speed = 1.0 * ((into >= 0) & (into < draw.random.uniform(7, 14)) & is_workday)
    else:
        speeds = np.linspace(0, 1, draw.random.choice([2, 3, 4], p=[0.6, 0.25, 0.15]))
        spell = draw.spells(draw.size(HOUR / 2, 5 * HOUR), draw.size(4 * HOUR, 16 * HOUR))
        changes = draw.random.integers(1, len(speeds), spell[-1] + 1)
        speed = speeds[np.cumsum(changes) % len(speeds)][spell]
    values = 100 * speed * (1 + draw.size(0.01, 0.06) * draw.noise())
    if draw.chance(0.35):  # Its temperature.
        air = 40 + draw.size(1, 10) * np.sin(2 * np.pi * draw.time / DAY) + 0.7 * draw.white()
        return air + draw.lagged(values, draw.size(5 * MINUTE, 40 * MINUTE))
    return values + draw.chance(0.5) * abs(draw.white())


def solar(draw):
    from_noon = np.minimum(abs(draw.time % DAY / HOUR - 12) / draw.random.uniform(4.5, 7.5), 1)
    sun = np.cos(from_noon * np.pi / 2).round(6) if draw.gap < DAY else 1
    clouds = draw.size(0.05, 0.2) * (draw.wandering(8 * HOUR) + draw.wandering(20 * MINUTE))
    return 500 * sun * np.clip(0.8 + clouds, 0.1, 1)


def disk(draw):
    written = np.exp(0.3 * draw.noise()) * (draw.activity() if draw.chance(0.5) else 1)
    logs = (draw.time + draw.random.uniform(0, DAY)) % DAY / DAY * draw.size(0.3, 3)
    used = np.cumsum(written) * draw.gap / DAY + draw.chance(0.4) * logs
    return 200 + used + draw.size(0.005, 0.2) * draw.white()


SHAPES = [
    *(plain, rounded, constant, growing, utilisation, room, success_rate, wave, bursts, queue),
    *(solar, disk),
    *(steady, counts, delays, sawtooth) * 2,
    *(requests, jobs, machine) * 3,
]
