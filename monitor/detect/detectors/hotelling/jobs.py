"""How far a channel parts from the others on a schedule, as for a nightly backup.

The reference knows jobs that take a channel beyond its own range. These need not.
"""

import math

from monitor.core.jit import Record, inline, rarely
from monitor.detect.detectors.hotelling.layout import JOB_HOURS, LEVEL
from monitor.detect.detectors.reference import history
from monitor.detect.detectors.reference.record import DAY, HOUR
from monitor.detect.detectors.reference.schedule import DAYS_IN_A_ROW

MARGIN = 1.5
MOST_EXCUSED = 0.12


@inline
def keep_time(channel: Record, local: float) -> None:
    hour = channel.hour if math.isnan(local) else math.floor(local / HOUR)
    if hour != channel.hour:
        for passed in range(max(channel.hour + 1, hour - JOB_HOURS), hour + 1):
            channel.jobs[passed % JOB_HOURS] = 0.0
        channel.hour = hour


@inline
def note(channel: Record, error: float) -> None:
    at = channel.hour % JOB_HOURS
    channel.jobs[at] = max(
        channel.jobs[at], min(abs(error) / (channel.reference.seasons.unit or 1.0), 1e30)
    )


@rarely
def is_routine(channel: Record, error: float, phase: float) -> bool:
    """Whether this hour, or the nearer one, went about as far on three of the last seven days."""
    largest, nearer = history.NONE, 1 if phase > 0.5 else -1
    for day in range(1, 8):
        hour = channel.hour - 24 * day
        reach = max(channel.jobs[hour % JOB_HOURS], channel.jobs[(hour + nearer) % JOB_HOURS])
        largest = history.keep_largest(largest, reach)
    return bool(
        abs(error) / (channel.reference.seasons.unit or 1.0) <= MARGIN * largest[DAYS_IN_A_ROW - 1]
    )


@inline
def unlearned_variance(channel: Record, part: Record, mode: int) -> float:
    """What fills much of the day, as daylight does, is no job: return its variance, or 0.

    Jobs are not learned, so the channel would otherwise be excused in those hours for good.
    """
    own, rate = channel.modes[mode], min(channel.reference.gap / (2 * DAY), 0.01)
    square = (part.residual - own.slow) ** 2 if part.is_job else 0.0
    channel.excused += rate * (part.is_job - channel.excused)
    channel.excused_square += rate * (square - channel.excused_square)
    if channel.excused < MOST_EXCUSED or channel.excused_square < own.scale[LEVEL] ** 2:
        return 0.0
    variance = channel.excused_square / channel.excused
    channel.excused = channel.excused_square = 0.0
    return float(variance)
