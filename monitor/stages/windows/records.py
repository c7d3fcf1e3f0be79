"""What the window kernels share. All but `SPEC` and `OUTPUT` are stored in pages.

A field may be added at the end of `GROUP` or `REFERENCE`, where a stored record then gets zeros.
"""

from typing import Any

import numpy as np

from monitor.config.windows import MOST_ABOVE, MOST_STATS
from monitor.core.model import CUTS

PAGE_BITS = 6
CENTROIDS, BUFFERED, MOST_WAITING = 52, 40, 16
_TAIL = (0.002, 0.005, 0.01, 0.02, 0.035, 0.06, 0.1, 0.2, 0.35)
CUT_SHARES = np.array([*_TAIL, 0.5, *(1 - share for share in reversed(_TAIL))])
BINS = CUTS + 2
"""The last is for missing values."""


def _digest(centroids: int) -> np.dtype[np.void]:
    return np.dtype([("means", "f8", centroids), ("weights", "f4", centroids), ("size", "i8")])


WINDOW = np.dtype(
    [
        ("count", "i8"),  # with missing values
        ("missing", "i8"),
        ("held", "u4"),  # readings that a condition held back, which are not in `count`
        ("ends_paused", "?"),
        ("positive", "u2"),  # values, up to 65,535. Here, where there would be padding
        ("buffered", "i4"),
        ("anomalous", "u4"),
        ("buffer", "f8", BUFFERED),  # the fields below do not have these yet
        ("sum", "f8"),
        ("min", "f8"),
        ("max", "f8"),
        ("above", "u4", MOST_ABOVE),
        ("bins", "u4", BINS),
        ("labelled", "u4"),  # here, where there would be padding
        ("digest", _digest(CENTROIDS)),
    ],
    align=True,
)

HOURS = 24
_HOURLY = np.dtype(
    [
        ("hits", "f4", HOURS),  # by the hour of the day, in UTC. Both fade
        ("trials", "f4", HOURS),
        ("age", "f8"),  # seconds
        ("mean", "f4"),  # of the windows' shares of hits
        ("variance", "f4"),
        ("step_variance", "f4"),
        ("last", "f4"),
    ],
    align=True,
)

SPARSE = np.dtype(
    [
        ("hit_size", "f8"),  # the usual rate in a reading that has one
        ("hourly", _HOURLY),
        ("hour", "i4"),
        ("share", "f4"),  # of hits, as expected in this hour
        ("threshold", "f4"),
        ("evidence", "f4"),  # the CUSUM
        ("risen_for", "f4"),  # the seconds since that reached the threshold, until it is 0 again
        ("explains_for", "f4"),  # the seconds left in which a rise explains the window's values
        ("risen_share", "f4"),
        ("missed", "f4"),  # the hits that were expected since the last, at the former rate
        ("ratio", "f4"),  # of the rate to the usual one, as it is shown
        ("recent_hits", "f4"),
        ("recent_expected", "f4"),
        ("block_excess", "f4"),
        ("block_variance", "f4"),
        ("squares", "f4"),  # of the blocks' residuals
        ("blocks", "f4"),
    ],
    align=True,
)

REFERENCE = np.dtype(
    [
        ("cuts", "f8", CUTS),
        ("former_cuts", "f8", CUTS),
        ("counts", "f4", BINS),
        ("former_counts", "f4", BINS),
        ("smoothed", "f4", BINS - 1),  # each cut's recent deviations
        ("recent", _digest(40)),  # to place the cuts by
        ("readings", "f8"),
        ("cut_at", "f8"),  # `readings` when the cuts were placed, or 0
        ("usual", "f8"),  # drift
        ("last_mean", "f8"),
        ("slow_mean", "f8"),
        ("rising", "f4"),  # the share of windows whose mean was above either of those
        ("moves", "i4"),  # the windows that went into it
        ("evidence", "f4"),  # of a change, in σ, as of the last window
        ("learned", "i4"),  # windows
        ("away", "i4"),  # windows that were not learned, less those since that were
        ("age", "f4"),  # the seconds that were learned
        ("former_for", "f4"),  # for how many more seconds the former reference is kept
        ("returning", "f4"),  # the evidence that the series is back at it
        ("settling", "f4"),  # the seconds left for the detectors to follow it back
        ("is_fitted", "?"),
        ("sparse", SPARSE),
    ],
    align=True,
)


LATER = np.dtype([("slot", "i4"), ("next", "i4"), ("number", "i8"), ("window", WINDOW)], align=True)
"""An open window past a group's first two. The first record heads the list of unused ones, and
counts them in its `number`. Their `slot` is -1."""

DISORDER = np.dtype(
    [
        ("peak", "f4"),  # how far readings have lately come behind the group's newest
        ("least", "f4"),  # and how little, less what a backlog would have caught up since
        ("lasts", "f4"),  # the seconds until the peak is halved, unless it comes again
        ("run", "f4"),  # readings that were behind, less a share of those since
        ("wait", "f4"),  # on top of `window_wait`
    ],
    align=True,
)


def _unpadded(fields: list[Any], *added: Any) -> np.dtype[np.void]:
    widest_first = sorted(fields, key=lambda field: -np.dtype(field[1]).alignment)
    return np.dtype([*widest_first, *added], align=True)


GROUP = _unpadded(
    [
        ("start", "f8"),  # of the oldest open window. The one after it is open too
        ("end", "f8"),
        ("newest", "f8"),  # of the times in windows
        ("number", "i8"),  # `start` over the width
        ("device", "i4"),  # a hash, shared by the fields of a record whose counts are judged alike
        ("spec", "i4"),
        ("total", "i4"),  # for a pod, its workload's slot + 1. Set whenever a series is looked up
        ("is_total", "?"),
        ("last_gap", "f4"),  # for `traffic`
        ("gaps", "u1"),
        ("uneven", "u1"),
        ("votes", "i4"),  # of its counters. Above 0, its values are rates
        ("recipe", "u2"),  # see `core.identities`
        ("ignored", "u2"),  # a bit for each statistic
        ("count_place", "i1"),  # among the statistics, or -1
        ("is_score", "?"),
        ("is_merged", "?"),
        ("is_paused", "?"),  # at the end of the last window that closed
        ("is_settled", "?"),  # a reading in the oldest window needs only to be added to it
        ("in_use", "?"),
        ("has_begun", "?"),
        ("has_output", "?"),
        ("is_unclaimed", "?"),  # the rules have changed, and no reading has come since
        ("needs_whole", "?"),  # a count is judged at once, so that of part of a window would page
        ("first", "f8"),  # the first reading's time
        ("close_before", "i8"),  # a window's number
        ("empties", "i4"),  # how many more empty windows may be given
        ("usual_count", "f4"),
        ("lag", "f4"),  # how far its readings have come behind the stream's
        ("burst", "f4"),  # how far it has lately moved on while the other series stood still
        ("is_kept", "?"),  # the window of its newest reading has closed, but is not cleared
        ("empty_from", "f8"),  # the last stretch without readings
        ("empty_until", "f8"),
        ("late", "i8"),  # late readings, less those since that were on time
        ("late_from", "f8"),
        ("was_misled", "?"),  # it has had to go back
        ("run", "i4"),  # readings in a row that are past the wait
        ("waiting", "i4"),  # those of them that are kept below
        ("times", "f8", MOST_WAITING),
        ("values", "f8", MOST_WAITING),
        ("labels", "i1", MOST_WAITING),
        # For `core.clocks`, to which each window that has a reading is one reading.
        ("latest", "f8"),
        ("seen", "f8"),
        ("count", "i8"),
        ("gap", "f4"),
        ("jitter", "f4"),
        ("longest_gap", "f4"),
        ("slack", "f4"),
        ("repeats", "u4"),
        ("unconfirmed", "u2"),
        ("source", "u2"),
        ("steady", "u1"),
        ("silent", "?"),
        ("stops", "u1"),
    ],
    ("disorder", DISORDER),
    ("later", "i4"),  # the first of its `LATER` windows, or 0
    ("is_provisional", "?"),
    ("is_quiet", "?"),  # it is another clock that is closing its windows
    ("given_until", "f8"),  # the end of the last window that was given
    ("provisional_end", "f8"),  # of the first that is provisional. See `holdups`
)

COUNTER = _unpadded(
    [
        ("slot", "i4"),  # its group's
        ("seen", "f8"),  # the group's `newest` at its last reading
        ("vote", "i1"),  # 1 for a counter, -1 for a gauge, 0 until that is known
        ("fitted", "u1"),  # the `counting` that it starts with
        # For `core.counters`, to which it is the series, the profile and the row.
        ("raw", "f8"),
        ("latest", "f8"),
        ("count", "i8"),
        ("counting", "u1"),
        ("rises", "u1"),
        ("rested", "?"),
        ("counter", "?"),
        ("named_as_counter", "?"),
        ("may_be_gauge", "?"),
        ("restart", "?"),
        ("former_constant", "f8"),
    ]
)

STREAM = np.dtype(
    [
        ("closing", "i8"),  # the group whose windows are being closed, or -1
        ("cursor", "i8"),  # the next group to check for quiet, or -1
        ("total", "i8"),  # the slot + 1 of a workload that has yet to count the last reading
        ("due", "f8"),  # the clock at which that is next worth doing
        ("expired", "i8"),
        ("closed", "i8"),  # rises whenever a window closes
        ("device", "i8"),  # that of the last group to begin a window
        ("clock", "f8"),
        ("now", "f8"),
        ("known", "i8"),
        ("unconfirmed", "i8"),
        ("file", "u2"),
        ("source", "u2"),
    ],
    align=True,
)

KINDS = ("count", "sum", "mean", "min", "max", "quantile", "above", "drift")
COUNT, SUM, MEAN, MIN, MAX, QUANTILE, ABOVE, DRIFT = range(len(KINDS))

SPEC = np.dtype(
    [
        ("width", "f8"),
        ("wait", "f8"),
        ("accept_after", "f8"),
        ("expire_after", "f8"),
        ("size", "i8"),
        ("kinds", "u1", MOST_STATS),
        ("parameters", "f8", MOST_STATS),
        ("has_reference", "?"),
    ],
    align=True,
)

OUTPUT = np.dtype(
    [
        ("cause", "i8"),  # the index of the reading that led to it. In the first: how many follow
        ("time", "f8"),
        ("value", "f8"),
        ("slot", "i4"),
        ("statistic", "i2"),  # its place in the spec, or why a reading was left out
        ("label", "i1"),
        ("by_chance", "?"),
        ("revision", "u1"),
    ],
    align=True,
)
LATE, AHEAD, UNTIMED = -1, -2, -3

_BOUNDED = np.dtype([("low", "f8"), ("share", "f8"), ("high", "f8")])
_SPLIT = np.dtype([("share", "f8"), ("error", "f8"), ("present", _BOUNDED), ("former", _BOUNDED)])
"""The share below a cut: the window's, and that of each reference."""

SCRATCH = np.dtype(
    [
        ("means", "f8", 2 * CENTROIDS + BUFFERED),
        ("weights", "f8", 2 * CENTROIDS + BUFFERED),
        ("size", "i8"),
        ("total", "f8"),
        ("ties", "i8", BUFFERED),
        ("splits", _SPLIT, 2 * CUTS + 1),
        ("level", _SPLIT),  # at that of a share, as in `above:0.9`
    ]
)
