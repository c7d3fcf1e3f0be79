"""What is usual for the local hour: daily and weekly means, and jobs that run every day."""

import math

from monitor.core.jit import Record, inline, rarely
from monitor.detect.incidents.tracking import QUIET_TO_CLOSE

HOUR = 3600.0
SLOT_MEMORY = 6.0
"""Visits: days for a daily slot, weeks for a weekly one."""
LARGEST_MEAN = 1e37

DAYS_TO_EXCUSE = 2
JOB_CREDIT = 5
"""Days seen count up to this and days missed count down, so a weekday job survives a weekend."""
JOB_LARGEST = 1e4
JOB_MARGIN = 1.15
MOST_BURSTS = 6.0
"""With more bursts a day than this, some would share an hour by chance."""


@inline
def enter_hour(model: Record, local: float, learning: bool) -> float:
    """Move on to the hour of `local`, and return how far into it that is, from 0 to 1."""
    if math.isnan(local):
        return 0.5
    hours = local / HOUR
    hour = math.floor(hours)
    if hour != model.hour:
        if learning:
            _close_hour(model)
        model.hour, model.hour_sum, model.hour_count, model.hour_ratio = hour, 0.0, 0.0, 0.0
    return hours - hour


@inline
def learn_hour(model: Record, clipped: float) -> None:
    model.hour_sum += clipped
    model.hour_count += 1


@inline
def slot_mean(model: Record, slot: Record) -> float:
    return float(model.slot_unit * slot.mean) if slot.visits else math.nan


@inline
def daily_curve(model: Record, into_hour: float) -> float:
    """The daily means joined by straight lines, or NaN during the first day."""
    here = slot_mean(model, model.day[model.hour % 24])
    if 2 * model.gap > HOUR:  # A slot then holds single readings, not the middle of its hour.
        return here
    neighbour = slot_mean(model, model.day[(model.hour + (1 if into_hour > 0.5 else -1)) % 24])
    return here + (neighbour - here) * abs(into_hour - 0.5)


@inline
def job_allowance(model: Record, ratio: float, learning: bool) -> float:
    """Note a reading's ratio, and return the factor by which this hour's job widens the bands."""
    if ratio > 1 and learning:
        model.bursts += model.age >= model.burst_ends
        model.burst_ends = model.age + QUIET_TO_CLOSE
    if ratio < JOB_LARGEST:
        model.hour_ratio = max(model.hour_ratio, ratio)
    slot = model.day[model.hour % 24]
    if slot.job_days < DAYS_TO_EXCUSE or model.bursts > MOST_BURSTS:
        return 1.0
    return max(JOB_MARGIN * float(slot.job_ratio), 1.0)


@rarely
def _close_hour(model: Record) -> None:
    model.bursts *= 1 - 1 / 24
    _learn_job(model.day[model.hour % 24], model.hour_ratio)
    if model.hour_count:
        _learn_mean(model, model.day[model.hour % 24], model.hour_sum / model.hour_count)
        _learn_mean(model, model.week[model.hour % 168], model.hour_sum / model.hour_count)


@inline
def _learn_mean(model: Record, slot: Record, mean: float) -> None:
    if model.slot_unit == 0:
        model.slot_unit = abs(mean)
    units = min(max(mean / model.slot_unit, -LARGEST_MEAN), LARGEST_MEAN) if mean else 0.0
    slot.visits = min(slot.visits + 1, int(SLOT_MEMORY))
    slot.mean += (units - slot.mean) / slot.visits


@inline
def _learn_job(slot: Record, ratio: float) -> None:
    if not slot.job_days:
        slot.job_ratio, slot.job_days = ratio, ratio > 1
    elif ratio > 1:
        slot.job_days = min(slot.job_days + 1, JOB_CREDIT)
        slot.job_ratio = (slot.job_ratio + min(ratio, 2 * slot.job_ratio)) / 2
    else:
        slot.job_days -= 1
