"""How often a counter's readings show a rise, by the hour of the day. See `sparse`."""

import math

from monitor.core.clocks import DAY
from monitor.core.jit import Record, inline
from monitor.stages.windows.records import HOURS

KEPT_A_DAY = 1 - 1 / 14
MOST_HITS_A_WINDOW, MOST_SHARE, FEWEST_HITS = 4.0, 0.6, 10.0
MOST_CORRELATION = 0.55
"""From one window to the next. Past it, a counter starts and stops, and is not sparse."""
ALMOST_ALL = 0.99
NEIGHBOURS, STANDS_OUT = 2, 2.0
"""In hours on each side, and in σ."""


@inline
def note(own: Record, share: float, spec: Record) -> None:
    """For every window, even one whose hits are not learned."""
    own.age += spec.width
    rate = spec.width / min(own.age, max(DAY / (1 - KEPT_A_DAY), 16 * spec.width))
    deviation = share - own.mean
    own.mean += rate * deviation
    own.variance += rate * (deviation * (share - own.mean) - own.variance)
    own.step_variance += rate * ((share - own.last) ** 2 - own.step_variance)
    own.last = share


@inline
def fade(own: Record, hour: int) -> None:
    own.hits[hour] *= KEPT_A_DAY
    own.trials[hour] *= KEPT_A_DAY


@inline
def forget(own: Record) -> None:
    own.hits[:], own.trials[:], own.age, own.last = 0.0, 0.0, 0.0, 0.0


@inline
def is_sparse(own: Record, spec: Record) -> bool:
    hits = own.hits.sum()
    return bool(
        own.age >= DAY
        and FEWEST_HITS <= hits <= MOST_SHARE * own.trials.sum()
        and hits_a_day(own) * spec.width / DAY <= MOST_HITS_A_WINDOW
        and own.step_variance >= 2 * own.variance * (1 - MOST_CORRELATION)
    )


@inline
def hits_a_day(own: Record) -> float:
    days = (1 - KEPT_A_DAY ** (own.age / DAY)) / (1 - KEPT_A_DAY)
    return float(own.hits.sum() / days)


@inline
def share_at(own: Record, hour: int) -> float:
    """That of the hours around, shrunk to the mean as by James and Stein, unless it stands out."""
    if not own.trials[hour]:
        return 0.0
    mean, squares, noise = own.hits.sum() / own.trials.sum(), 0.0, 0.0
    for at in range(HOURS):
        around, variance = _around(own, at, mean)
        squares, noise = squares + (around - mean) ** 2, noise + variance
    weight = max(1 - noise / squares, 0.0) if squares else 0.0
    around, variance = _around(own, hour, mean)
    share = max(mean + weight * (around - mean), mean / HOURS)
    alone = own.hits[hour] / own.trials[hour]
    excess = alone - share - STANDS_OUT * math.sqrt(share / own.trials[hour])
    if excess > 0:  # A job may take only a part of its hour.
        return float(min(alone + excess, ALMOST_ALL))
    # Too low an estimate would page, so some of its error is added.
    return float(min(share + math.sqrt(weight * variance * share / mean) / 2, ALMOST_ALL))


@inline
def _around(own: Record, hour: int, mean: float) -> tuple[float, float]:
    """The share of hits under a triangular kernel, and its variance if all hours are alike."""
    hits = trials = squares = 0.0
    for offset in range(-NEIGHBOURS, NEIGHBOURS + 1):
        at, weight = (hour + offset) % HOURS, NEIGHBOURS + 1 - abs(offset)
        hits, trials = hits + weight * own.hits[at], trials + weight * own.trials[at]
        squares += weight**2 * own.trials[at]
    return (hits / trials, mean * (1 - mean) * squares / trials**2) if trials else (mean, 0.0)
