"""Counters: their rates, and telling them from gauges that have a counter's name."""

import math

from monitor.core.jit import Record, inline, rarely

UNDECIDED, PRESUMED_GAUGE, GAUGE, DOUBTED, YOUNG_RATE, RATE, JUST_RESET, RESTARTING = range(8)
"""`series.counting`. The first four are judged by their value, and the others by their rate.

A sure counter that has been reset may be in a crash loop, where it falls by any share. Each such
fall adds one to RESTARTING. After too many it is DOUBTED, until it rises steadily again.
"""
MOST_RESTARTS = 12

READINGS_TO_DECIDE = 12
"""Well within the warm-up, so that the change of meaning costs little."""
RISES_UNLIKE_A_GAUGE = 10
RISES_TO_BE_SURE = 64


@inline
def is_rate(series: Record, profile: Record) -> bool:
    return bool(profile.counter or (profile.named_as_counter and series.counting >= YOUNG_RATE))


@inline
def rate(series: Record, count: float, time: float) -> float:
    """A counter's rise a second. A reset, or a reading out of order, has none."""
    seconds = 1.0 if math.isnan(time) else time - series.latest
    return float(
        (count - series.raw) / seconds if count >= series.raw and seconds > 0 else math.nan
    )


@rarely
def classify(series: Record, profile: Record, row: Record, raw: float) -> None:
    """Take in a reading of a series that is named as a counter. A change restarts its model."""
    was_rate, rises = series.counting >= YOUNG_RATE, series.rises
    needed = RISES_UNLIKE_A_GAUGE if profile.may_be_gauge else 1
    if raw < series.raw:
        counting = _after_fall(series, raw)
        if not (profile.may_be_gauge and not was_rate and counting == YOUNG_RATE):
            series.counting = counting
        series.rises = 0
    else:
        series.rises = min(rises + (raw > series.raw), RISES_TO_BE_SURE)
        if series.rises == RISES_TO_BE_SURE or (series.counting == JUST_RESET and series.rises > 1):
            series.counting = RATE
        elif series.counting == UNDECIDED and series.count >= READINGS_TO_DECIDE:
            series.counting = YOUNG_RATE if series.rises >= needed else UNDECIDED
    series.rested = raw == series.raw
    if was_rate != (series.counting >= YOUNG_RATE):
        row.restart = True
        if series.count > READINGS_TO_DECIDE and rises <= was_rate:
            row.former_constant = series.raw if was_rate else 0.0


@inline
def _after_fall(series: Record, raw: float) -> int:
    is_halved = 0 <= raw < series.raw / 2
    if series.counting == RATE:
        return RESTARTING if is_halved else JUST_RESET
    # A count for each interval also falls to zero, but straight after its one rise.
    is_reset = is_halved and (series.rises != 1 or series.rested)
    if series.counting >= RESTARTING:
        counting = int(series.counting) + (0 if is_reset else 1)
        return counting if counting <= RESTARTING + MOST_RESTARTS else DOUBTED
    if series.counting == DOUBTED:
        return DOUBTED
    if not is_reset or series.counting == PRESUMED_GAUGE:
        return GAUGE
    return YOUNG_RATE if series.count >= READINGS_TO_DECIDE else int(series.counting)
