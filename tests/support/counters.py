"""Counters of rare events, scraped on a schedule."""

import numpy as np

from tests.support.scores import DAY, HOUR

SHAPES = ("steady", "daily", "office hours", "clusters", "wandering", "nightly job", "sessions")


def counter(seed, days, per_window, shape="steady", at=np.inf, lasting=np.inf, gap=60.0):
    """Times and totals, with `per_window` events in five minutes, and thrice that from `at`."""
    random, times = np.random.default_rng(seed), np.arange(0, days * DAY, gap)
    hour = (times / HOUR + random.integers(24)) % 24
    rate = np.full(len(times), per_window * gap / 300)
    if shape == "daily":
        rate *= 1 + 0.6 * np.sin(2 * np.pi * hour / 24)
    elif shape == "office hours":
        rate *= np.where((hour < 9) & (times // DAY % 7 < 5), 3.0, 0.25)
    elif shape == "wandering":
        knots = np.arange(0, days * DAY + 3 * HOUR, 3 * HOUR)
        rate *= np.exp(np.interp(times, knots, random.normal(0, 0.4, len(knots))))
    elif shape == "nightly job":
        rate *= np.where(hour < 0.5, 10, 1)
    elif shape == "sessions":
        switches = np.cumsum(random.exponential([5 * HOUR, 2 * HOUR], (1000, 2)))
        rate *= 10 * (switches.searchsorted(times) % 2)
    rate *= np.where((times >= at) & (times < at + lasting), 3, 1)
    if shape != "clusters":
        return times, 100.0 + np.cumsum(random.poisson(rate))
    starts = np.repeat(times, random.poisson(rate / 3))
    events = np.repeat(starts, random.geometric(1 / 3, len(starts)))
    events = np.sort(events + random.exponential(120, len(events)))
    return times, 100.0 + events.searchsorted(times)
