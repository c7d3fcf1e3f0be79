"""What is usual for the local hour: daily and weekly means, and jobs that run every day."""

import math

from monitor.detect.jit import Record, inline, rarely

HOUR = 3600.0
SLOT_MEMORY = 6.0
"""Visits: days for a daily slot, weeks for a weekly one."""

JOB_RATIO = 0.8
"""A reading this close to the default threshold may be part of a job."""
JOB_DAYS = 2.0
JOB_CREDIT = 5
"""Days seen count up to this, and days missed count down, so a weekday job survives a weekend."""
JOB_MINUTES = 20.0
JOB_MARGIN = 1.15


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
        model.hour, model.hour_sum, model.hour_count, model.burst.ratio = hour, 0.0, 0.0, 0.0
    return hours - hour


@inline
def slot_mean(slot: Record) -> float:
    return float(slot.mean) if slot.visits else math.nan


@inline
def daily_curve(model: Record, into_hour: float) -> float:
    """The daily means joined by straight lines, or NaN during the first day."""
    here = slot_mean(model.day[model.hour % 24])
    if 2 * model.gap > HOUR:  # A slot then holds single readings, not the middle of its hour.
        return here
    neighbour = slot_mean(model.day[(model.hour + (1 if into_hour > 0.5 else -1)) % 24])
    return here + (neighbour - here) * abs(into_hour - 0.5)


@inline
def job_allowance(model: Record, ratio: float, into_hour: float) -> float:
    """Note a reading's ratio, and return the factor by which this hour's job widens the bands."""
    if ratio < JOB_RATIO:
        return 1.0
    burst, job = model.burst, model.jobs[model.hour % 24]
    if burst.ratio == 0:
        burst.minute = int(60 * into_hour)
    burst.ratio = max(burst.ratio, ratio)
    return max(JOB_MARGIN * float(job.ratio), 1.0) if job.days >= JOB_DAYS else 1.0


@rarely
def _close_hour(model: Record) -> None:
    if model.hour_count:
        mean = model.hour_sum / model.hour_count
        _visit(model.day[model.hour % 24], mean)
        _visit(model.week[model.hour % 168], mean)
    burst, job = model.burst, model.jobs[model.hour % 24]
    if burst.ratio and job.days and abs(float(burst.minute) - float(job.minute)) <= JOB_MINUTES:
        job.days = min(job.days + 1, JOB_CREDIT)
        job.ratio = (job.ratio + min(burst.ratio, 2 * job.ratio)) / 2
    elif burst.ratio and job.days <= 1:
        job.ratio, job.minute, job.days = burst.ratio, burst.minute, 1
    elif job.days:
        job.days -= 1


@inline
def _visit(slot: Record, mean: float) -> None:
    slot.visits = min(slot.visits + 1, int(SLOT_MEMORY))
    slot.mean += (mean - slot.mean) / slot.visits
