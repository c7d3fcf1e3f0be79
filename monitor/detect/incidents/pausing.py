"""What a reading that a condition holds back does to its series."""

import math

from monitor.core import clocks
from monitor.core.jit import Record, Records, rarely
from monitor.core.pauses import NOTICE, PAUSED
from monitor.detect.incidents.events import log_event
from monitor.detect.records import INTERRUPTED, SILENT


@rarely
def hold_back(
    index: int, row: Record, kind: int, series: Record, stream: Record, events: Records
) -> None:
    """The series is alive, and vouches for time as usual. The later passes end its incidents."""
    is_paused = kind & PAUSED > 0
    row.pauses, series.paused = is_paused and not series.paused, is_paused
    series.raw = series.score = math.nan  # A counter has no rate across the pause.
    series.stops = min(series.stops, clocks.HAS_STOPS)
    if series.silent and row.pauses:
        series.silent = False
        log_event(events, index, row.slot, SILENT, INTERRUPTED, math.nan)
    if kind & NOTICE:
        series.latest, series.seen = row.time, stream.clock
        return
    # A machine at rest may report at another rate, which is not the one to expect of it later.
    gap, jitter, longest_gap = series.gap, series.jitter, series.longest_gap
    has_rhythm = series.steady == clocks.GAPS_TO_JUDGE and series.count > 0
    clocks.share_source(series, stream)
    clocks.advance_series(series, stream, row.time)
    if has_rhythm:
        series.gap, series.jitter, series.longest_gap = gap, jitter, longest_gap
