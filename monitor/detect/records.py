"""Records that kernels share. `SERIES`, `INCIDENT`, `STOPS`, `GROUP` and `STREAM` are stored."""

import numpy as np

from monitor.core.alert import Kind

INCIDENT = np.dtype(
    [
        ("began", "f8"),
        ("lasted", "f8"),  # trusted seconds; see `clocks.advance_series`
        ("peak", "f8"),
        ("peak_score", "f4"),
        ("length", "u1"),  # readings, up to 255
        ("quiet", "u1"),  # readings since the last one that the rules count
        ("phase", "u1"),
    ]
)
CLOSED, PENDING, FIRING = range(3)

STOP_DAYS = 4
STOPS = np.dtype(
    [
        ("hours", "u4", STOP_DAYS),  # a bit for each in which one began, on the last days with any
        ("minutes", "u2", (7, 3)),  # the longest that began on each day of the week, in three weeks
        ("until", "f8"),  # these three are of the last
        ("outage", "f4"),  # its seconds, if it paged
        ("day", "u2"),
        ("days_minutes", "u2"),  # the longest of that day, which is not yet in `minutes`
        ("unscheduled", "u1"),
    ]
)

SERIES = np.dtype(
    [
        ("threshold", "f8"),
        ("profile", "i4"),
        ("model", "i4"),  # its place in the detector's own table
        ("recipe", "u2"),  # see `identities`
        ("count", "i8"),
        ("latest", "f8"),  # event time
        ("seen", "f8"),  # the stream's clock at the last reading
        ("gap", "f4"),  # the usual seconds between readings
        ("jitter", "f4"),  # how far gaps stray from that, as a share of it
        ("longest_gap", "f4"),  # on the stream's clock
        ("slack", "f4"),  # seconds of its own that the stream's clock has covered already
        ("unconfirmed", "u2"),  # readings since its time disagreed with the stream's, or 0
        ("repeats", "u4"),  # readings since event time last moved on
        ("source", "u2"),  # shared by the series of a file, and of the files that continue it
        ("steady", "u1"),  # gaps since the start or a change of rate, up to `GAPS_TO_JUDGE`
        ("silent", "?"),
        ("stops", "u1"),  # see `clocks.NO_STOPS`
        ("family", "u2"),  # see `families`
        ("ending", "u1"),
        ("raw", "f8"),  # the last value as it was read
        ("counting", "u1"),  # see `counters`
        ("rises", "u1"),  # since it last fell
        ("rested", "?"),  # the last reading neither rose nor fell
        ("run", "u4"),  # how often `raw` has repeated
        ("longest_run", "u4"),
        ("rest", "f4"),  # where it was last stuck
        ("changes", "u1"),
        ("stuck", "?"),
        ("paused", "?"),  # its `when` does not hold
        ("timed", "?"),
        ("in_use", "?"),
        ("score", "f4"),
        ("anomaly", INCIDENT),
    ]
)
REPORTING, ENDED, REPLACED = range(3)

FAMILY = np.dtype(
    [
        ("key", "u8"),  # a hash of its name
        ("seen", "f8"),  # the stream's clock at the last reading of any member
        ("born", "f8"),  # at the first reading of the newest
        ("moved", "f8"),  # of the newest in a new group
        ("restarted", "f8"),  # and of the newest that found no other reporting
        ("handed_over", "f8"),  # at the last reading of a replaced member that had a rhythm
        ("longest_life", "f4"),  # among replaced members, fading
        ("births", "f4"),  # both fade
        ("endings", "f4"),
        ("arrived", "i4"),  # the size of the new group
        ("before", "i4"),  # and of the family, as that began
        ("unreplaced", "i4"),  # endings with no successor, since the last birth
        ("members", "i4"),  # that are reporting
        ("established", "?"),  # a member has a rhythm, so a new one is no part of the start-up
    ]
)

GROUP = np.dtype(
    [
        ("key", "u8"),  # these five as in `FAMILY`
        ("seen", "f8"),
        ("born", "f8"),
        ("unreplaced", "i4"),
        ("members", "i4"),
        ("ended", "i4"),  # members that are not known to have been replaced
        ("renewed", "i4"),  # endings with a successor
        ("first_began", "f8"),  # the event times of its first and its newest member's start
        ("last_began", "f8"),
        ("dropped", "u8"),  # see `Families.note_dropped`
        ("dropped_seen", "f8"),
        ("kept_until", "f8"),
        ("kind", "u1"),  # both from `group_names`
        ("placed", "?"),
        ("mixed", "?"),  # it stands for all of its family that found no place
        ("is_new", "?"),  # it began after the family's start-up
        ("head", "u2"),  # the group whose `family` counts for all of that family
        ("family", FAMILY),
    ]
)

STREAM = np.dtype(
    [
        ("clock", "f8"),  # seconds that living series have vouched for
        ("now", "f8"),  # the last reading's event time
        ("cursor", "i8"),  # the series last checked for silence
        ("known", "i8"),  # one past the highest slot that has had a reading
        ("laps", "i8"),  # of the cursor
        ("unconfirmed", "i8"),  # series whose times have disagreed since the clock last moved
        ("file", "u2"),  # a hash of the name of the file being read
        ("source", "u2"),  # as in `SERIES`
    ]
)

PROFILE = np.dtype(
    [
        ("alpha", "f8"),  # NaN where a threshold was given instead
        ("memory", "f8"),
        ("accept_after", "f8"),
        ("hold", "f8"),
        ("min_deviation", "f8"),
        ("min", "f8"),
        ("max", "f8"),
        ("first_window", "i4"),  # its maintenance windows, as a range
        ("last_window", "i4"),
        ("detector", "u1"),
        ("direction", "i1"),  # +1 high, -1 low, 0 both
        ("transform", "u1"),
        ("frozen", "?"),
        ("counter", "?"),
        ("named_as_counter", "?"),
        ("may_be_gauge", "?"),
        ("silent", "?"),
        ("stuck", "?"),
        ("every_exceedance", "?"),
    ],
    align=True,
)
PLAIN, LOG, LOG1P, ARRIVALS = range(4)

ROW = np.dtype(
    [
        ("time", "f8"),
        ("local", "f8"),  # `time` as the clocks of the timezone show it
        ("elapsed", "f8"),  # trusted seconds since the series' last reading
        ("value", "f8"),  # as read, or a counter's rate
        ("x", "f8"),  # what the detector sees; NaN if missing, or muted with no incident open
        ("expected", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("score", "f8"),  # NaN if not scored
        ("threshold", "f8"),
        ("former_constant", "f8"),  # with `restart`: the value that `x` has held so far, or NaN
        ("gap", "f4"),  # the series' usual seconds between readings, or 0
        ("slot", "i4"),
        ("subject", "i4"),  # the slot that the results describe, or -1 if folded into another row
        ("repeat", "u4"),  # tells apart readings with one time, or with none
        ("detector", "u1"),
        ("cause", "u1"),  # for the detector's `describe`
        ("anomaly", "?"),
        ("alert", "?"),
        ("unchanged", "?"),
        ("muted", "?"),  # it can end an incident, but not begin one or be learned
        ("restart", "?"),  # `x` has a new meaning, so the model starts again
        ("shifted", "?"),  # away from its old level, if not over the threshold
        ("by_chance", "?"),  # see `Batch`
        ("troubled", "?"),  # inside an anomaly incident
        ("pauses", "?"),  # its `when` has just ceased to hold, which ends its incidents
        ("beyond_limit", "?"),  # inside a limit incident that has fired
    ],
    align=True,
)

EVENT = np.dtype(
    [
        ("row", "i8"),
        ("slot", "i8"),
        ("kind", "u1"),
        ("change", "u1"),
        ("began", "f8"),
        ("peak", "f8"),
        ("peak_score", "f8"),
    ],
    align=True,
)
KINDS: tuple[Kind, ...] = ("anomaly", "limit", "stuck", "silent", "forecast")
ANOMALY, LIMIT, STUCK, SILENT, FORECAST = range(5)
UNCHANGED, FIRED, RECOVERED, ACCEPTED, EXCEEDED, SUPERSEDED, RETURNED, RETIRED, INTERRUPTED = range(
    9
)
WITHDRAWN = 9
"""See `provisional`. No kernel logs it."""
EVENTS_PER_ROW = 9

MAX_SCORE = 1e30
MAX_MAGNITUDE = 1e150
"""Detectors see larger values as this, so that squares stay finite."""
