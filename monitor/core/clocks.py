"""Event time that no single device's clock can derail.

A series' readings vouch only for about as much time as usually passes between them. The stream's
clock moves by what they vouch for, so it stands still while the feed is down or we lag behind it.
A series whose times start, or jump, far from the stream's vouches for nothing until the others
have moved the clock: it may be sending a backlog, or a batch from a clock that is wrong.
"""

import math
import zlib

from monitor.core.batch import Batch
from monitor.core.jit import Record, inline, rarely

DAY = 86400
GAPS_TO_JUDGE = 30
SILENT_AFTER_GAPS = 10
SILENT_AFTER_SECONDS = 60.0
LONGEST_GAP_MARGIN = 3
LONGEST_GAP_DECAY = 0.9995
READINGS_TO_CONFIRM = 1000
"""After this many, a series that runs ahead of a clock that stands still is all that is left."""
NO_STOPS, HAS_STOPS, STOPPED, JUST_BACK, OFF_RATE = range(5)
"""A series has never been back from a silence; it has; it is on a routine stop; it has had one
reading since its stop; or two, with an unusual gap between them."""


def file_code(batch: Batch, reading: int = 0) -> int:
    """What `enter_file` knows a batch's file by."""
    file = batch.locate(batch.record.item(reading)).get("file")
    return zlib.crc32(repr(file).encode()) & 0xFFFF


@inline
def enter_file(stream: Record, file: int) -> None:
    if file != stream.file:
        stream.file = stream.source = file


@inline
def share_source(series: Record, stream: Record) -> None:
    """A file in which a known series goes on continues that series' earlier file."""
    if series.count and stream.source == stream.file:
        stream.source = series.source
    series.source = stream.source


@inline
def advance_series(series: Record, stream: Record, time: float) -> float:
    """Take a reading's time into the clocks. Return the seconds that it vouches for."""
    series.repeats += 1
    if math.isnan(time):
        series.seen = stream.clock
        return 1.0
    step, elapsed = time - series.latest, 0.0
    usual = patience(series)
    if series.unconfirmed or not (series.steady and abs(step) <= usual):
        _check_agreement(series, stream, time, usual)
    if step > 0:
        elapsed = min(step, usual if series.steady else DAY)
        is_back = series.silent or series.stops == STOPPED
        if not is_back:
            away = absence(series, stream, stream.now)
            series.longest_gap = max(away, series.longest_gap * LONGEST_GAP_DECAY)
        _vouch(series, stream, elapsed)
        series.latest, series.repeats = time, 0
        if not is_back:
            _learn_gap(series, elapsed)
    elif not step >= -(usual if series.steady else DAY):
        # The first reading, or a long way back, as after a stamp in the far future.
        series.latest = time
    if not series.unconfirmed:
        stream.now = time
    series.seen = stream.clock
    return elapsed


@inline
def patience(series: Record) -> float:
    """The longest wait for a reading that is nothing unusual."""
    usual = max(SILENT_AFTER_GAPS * series.gap, LONGEST_GAP_MARGIN * series.longest_gap)
    return float(max(usual, SILENT_AFTER_SECONDS))


@inline
def absence(series: Record, stream: Record, now: float) -> float:
    """The time since a series' last reading, as far as the clock and `now` agree on it."""
    return float(max(min(stream.clock - series.seen, now - series.latest), 0.0))


@inline
def abstain(stream: Record, absent: int) -> bool:
    """So many series have no say in the time at which a paused feed resumes. Return if that is new.

    Counting half of them for the jump takes them out of the majority that it needs.
    """
    before, stream.unconfirmed = stream.unconfirmed, max(stream.unconfirmed, (absent + 1) // 2)
    return bool(stream.unconfirmed > before)


@rarely
def _check_agreement(series: Record, stream: Record, time: float, usual: float) -> None:
    agrees = abs(time - stream.now) <= usual
    if series.unconfirmed:
        series.unconfirmed = min(series.unconfirmed + 1, READINGS_TO_CONFIRM)
        is_alone = series.unconfirmed == READINGS_TO_CONFIRM and time > stream.now
        agrees = agrees or stream.clock > series.seen or is_alone
    elif not agrees:
        series.unconfirmed = 1
        stream.unconfirmed += 1
    # If most series have jumped, the feed has paused. A tie goes to the one with a history.
    if agrees or 2 * stream.unconfirmed + (series.steady == GAPS_TO_JUDGE) > stream.known:
        series.unconfirmed = 0


@inline
def _vouch(series: Record, stream: Record, elapsed: float) -> None:
    """A series that reports in batches vouches for the time that others have covered already."""
    covered = max(stream.clock - series.seen, series.slack)
    ahead = min(elapsed, 2 * series.gap) - covered
    series.slack = max(-ahead, 0.0)
    if ahead > 0 and not series.unconfirmed:
        stream.clock, stream.unconfirmed = stream.clock + ahead, 0


@inline
def _learn_gap(series: Record, gap: float) -> None:
    # A first gap that dwarfs the second was a clock being set.
    if series.steady == 0 or (series.steady == 1 and 100 * gap < series.gap):
        series.gap, series.steady = gap, 0
    series.steady = min(series.steady + 1, GAPS_TO_JUDGE)
    rate = 1 / series.steady
    series.jitter += rate * (min(abs(gap - series.gap) / series.gap, 1.0) - series.jitter)
    series.gap += rate * (gap - series.gap)
