"""Learning how long to wait for a series whose producers do not keep in step.

Where pods send in batches, one moves their merged series on while another's readings have yet to
come. The series is waited for by as much as its readings have lately come behind its newest.
"""

from monitor.core.jit import Record, inline
from monitor.stages.windows.records import MOST_WAITING

MOST_SECONDS, FEWEST_WINDOWS, MOST_WINDOWS = 3000.0, 2, 64
"""What is further behind is not waited for. A wrong time zone is an hour out."""
MARGIN = 1.25
FEWEST_BEHIND, SHARE_BEHIND, ON_TIME_WEIGHT = 3, 1 / 8, 1 / 16
"""So that stragglers delay no alert."""
LASTS, FADES_OVER, FASTEST_FADE = 4, 32, 1 / 16
"""The first two are multiples of the peak."""


@inline
def note(time: float, group: Record, spec: Record) -> None:
    own, behind = group.disorder, group.newest - time
    most = min(max(MOST_SECONDS, FEWEST_WINDOWS * spec.width), MOST_WINDOWS * spec.width)
    if not spec.wait < behind <= most:
        own.run = max(own.run - ON_TIME_WEIGHT, 0.0)
        return
    needed = min(max(SHARE_BEHIND * group.usual_count, FEWEST_BEHIND), MOST_WAITING)
    own.run = min(own.run + 1, needed)
    if own.run < needed:
        return
    # A lone producer that sends its backlog again only ever catches up.
    is_repeated = own.peak > 0 and behind > own.least + spec.wait
    own.least = min(own.least, behind) if own.peak else behind
    own.peak = max(own.peak, behind)
    if behind >= own.peak / 2:
        own.lasts = LASTS * own.peak + 2 * spec.width
    if own.wait or is_repeated or group.is_merged:
        own.wait = MARGIN * own.peak


@inline
def fade(own: Record, spec: Record) -> None:
    """For each window that the series moves on to."""
    if not own.peak:
        return
    own.peak *= 1 - min(spec.width / (FADES_OVER * own.peak), FASTEST_FADE)
    own.least, own.lasts = own.least - spec.width / 2, own.lasts - spec.width
    if own.lasts <= 0:
        own.peak, own.lasts = own.peak / 2, own.peak / 2
        if own.peak <= spec.wait or not own.wait:
            forget(own)
    own.wait = MARGIN * own.peak if own.wait else 0.0


@inline
def reach(own: Record) -> float:
    """How far past the two oldest windows a reading may be in time: the wait, and a batch."""
    return float(own.wait * (1 + 1 / MARGIN))


@inline
def forget(own: Record) -> None:
    own.peak = own.run = own.wait = 0.0
