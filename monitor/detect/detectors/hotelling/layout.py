"""The records of a joint model. A change to those that are stored needs a new `VERSION`."""

import numpy as np

from monitor.detect.departure.record import DEPARTURE
from monitor.detect.detectors.reference.record import REFERENCE, SLOTS

VERSION = 2
MAX_CHANNELS = 64

VIEW_COUNT = 4
LEVEL, SLOW, SUDDEN, SHIFT = range(VIEW_COUNT)

MODE_COUNT = 6
SAMPLES = 256
PIECES = 2 * MODE_COUNT
JOB_HOURS = 8 * 24
LAG_COUNT = 6
FEATURES = MODE_COUNT * LAG_COUNT

COVARIANCE, PRECISION = 0, 1
"""A model's matrices are indexed by mode, view, one of these, and two channels."""

RANKS = 24
"""What has happened this often is routine."""

SEASONAL, STEPPED, DRIVEN = range(3)
"""What a channel is set against: its reference, its own levels, or the machine's modes."""

MISSED_START = 1
"""A row's `cause`."""


def _numbers(*names: str) -> list[tuple[str, str]]:
    return [(name, "f8") for name in names]


def _flags(*names: str) -> list[tuple[str, str]]:
    return [(name, "?") for name in names]


def _by_view(*names: str) -> list[tuple[str, str, tuple[int]]]:
    return [(name, "f8", (VIEW_COUNT,)) for name in names]


TAIL = np.dtype(
    [
        *((name, "f4") for name in ("excess", "rising", "length", "calm")),
        ("peaks", "f4", (RANKS,)),
    ]
)

MODE = np.dtype(
    [
        *_numbers("n", "weight"),  # as in `normal.MODEL`
        *_numbers("slow_n", "visits", "seconds"),
        *_numbers("level", "std"),  # of the lead channel
        ("known", "?"),
        ("stale", "?"),  # its precision matrices are due to be worked out again
    ],
    align=True,
)

TIMETABLE = np.dtype(
    [
        ("hour", "i8"),
        ("due", "i8"),  # one more than the mode that is overdue, or 0
        ("present", "i8"),  # as in `seen`, for this hour so far
        *_numbers("count"),  # of this hour's records
        *_numbers("kept", "broken"),  # recent hours that had their usual mode, and had not
        ("departure", DEPARTURE),
        ("seen", "u1", (SLOTS,)),  # for each hour of two weeks, a bit for each mode
    ],
    align=True,
)

GROUP = np.dtype(
    [
        *((name, "i8") for name in ("first_channel", "first_cell", "size")),  # see `storage`
        ("records", "i8"),  # that it has learned
        ("mode", "i8"),  # whose matrices are in use: `setting`, once the lead has proved itself
        ("setting", "i8"),  # the lead's level at which the machine is
        ("has_modes", "?"),
        ("lead", "i8"),  # one more than the number of the channel that shows the modes, or 0
        ("switches", "i8"),
        *_numbers("stay", "passage", "longest_passage", "lag_ratio", "compared", "led"),
        ("has_accepted", "?"),  # some channel has found a new normal during the open incident
        *_numbers("since_news"),  # records since that incident began
        ("timetable", TIMETABLE),
        ("modes", MODE, (MODE_COUNT,)),
        ("features", "f8", (FEATURES,)),
        ("uncertainty", "f8", (FEATURES, FEATURES)),  # of the channels' `response`
        ("tails", TAIL, (VIEW_COUNT,)),  # of what no one channel accounts for
        ("overall", TAIL),  # of the largest view
        ("breadth", TAIL),
    ],
    align=True,
)

# What a channel keeps for each mode. Deviations are residuals less the `SLOW` average.
IN_MODE = np.dtype(
    [
        *_numbers("n", "slow", "smoothed", "lagged", "lag_product", "lag_square"),
        *_numbers("offset", "former_offset", "displacement"),
        *_numbers("new_variance"),  # if not 0, its covariances are to start again from this
        *_by_view("scale"),  # the σ by which the precision matrix is standardised
        ("is_faulty", "?"),  # the open departure shows in this mode
    ],
    align=True,
)

STEPS = np.dtype(
    [
        *((name, "i8") for name in ("count", "size", "halvings")),
        *_numbers("floor", "recent", "jump", "last", "change", "flicker", "range"),
        *((name, "f8", (MODE_COUNT,)) for name in ("means", "stds")),
        ("values", "f8", (SAMPLES,)),
        ("episodes", "u1", (SAMPLES,)),
    ],
    align=True,
)

CHANNEL = np.dtype(
    [
        ("kind", "u1"),
        ("is_clear", "?"),  # its departure has had a score that noise all but never reaches
        ("is_behind", "?"),  # `lagged` is not of the last record
        *_numbers(
            "centre",
            "span",
            "seasonality",
            "wander",
            "job_lasted",
            "blip",
            "last_blip",
            "relapse_until",
        ),
        *_numbers("own_error", "driven_error", "flat_error", "lowest", "highest", "average"),
        ("wild", "u1"),  # runs of wild values in a warm-up
        ("led_in_vain", "u1"),  # with this many levels
        ("departed", "i8"),  # the slot in which its departure began
        ("accepted", "i8"),  # and the one in which its present normal did
        ("start", _numbers("n", "mean", "std", "step")),  # of a reference that is yet to start
        ("modes", IN_MODE, (MODE_COUNT,)),
        ("response", "f8", (FEATURES,)),
        ("tails", TAIL, (VIEW_COUNT,)),
        ("readings", "i8"),
        ("hour", "i8"),
        *_numbers("excused", "excused_square"),  # running means: see `jobs.unlearned_variance`
        ("jobs", "f4", (JOB_HOURS,)),
        ("steps", STEPS),
        ("departure", DEPARTURE),
        ("reference", REFERENCE),
    ],
    align=True,
)

LINK = np.dtype([("group", "i4"), ("channel", "i4")])
"""For the slot of a channel: its group's slot, and its number in the group."""

ABSENT, EXCUSED, HELD, JUDGED = range(4)
"""A channel's part in a record. A `HELD` one is in a departure, and so explains no other."""

PART = np.dtype(
    [
        ("row", "i8"),
        ("state", "u1"),
        ("is_job", "?"),
        ("is_suspect", "?"),
        *_numbers("base", "y", "expected", "std", "seasonal", "spread", "phase"),
        *_numbers("change", "residual", "driven", "repaired", "wander", "term"),
    ],
    align=True,
)

# One view's T², as channels are taken out of it: see `sweep`.
SWEEP = np.dtype(
    [
        ("size", "i8"),
        *(
            (name, "f8", (MAX_CHANNELS,))
            for name in ("z", "pull", "scale", "overflow", "column", "raw")
        ),
        ("is_out", "u1", (MAX_CHANNELS,)),
        ("matrix", "f8", (MAX_CHANNELS, MAX_CHANNELS)),
    ],
    align=True,
)

WORK = np.dtype(
    [
        ("count", "i8"),  # of channels with a value
        ("first", "i8"),  # the row of one of them
        ("last", "i8"),  # the row that gets the record's results
        ("farthest", "i8"),  # the view in which the sound channels are farthest out
        *_numbers("span"),  # records in the slow average
        *_numbers("leverage", "trust"),  # of the responses' prediction
        *_numbers("tolerance"),  # by which the machine's tail divides a T²
        *_numbers("limit"),  # the z² that makes one channel unusual by itself
        *_numbers("unexplained"),  # the `LEVEL` terms that stand out, before any tail
        *_flags("is_fitting", "is_learning", "is_warm", "is_slow_known"),
        *_flags("fits", "is_passage"),  # the lead is at a mode's level, or is changing mode
        *_flags("is_fresh", "is_abrupt", "is_broad", "is_clear"),  # see `judgement.set_score`
        *_flags("has_moved"),  # a channel has gone to a new normal, so its residual is stale
        *_by_view("fresh", "held", "rest"),  # T²: outside departures, inside, and of no one channel
        ("gain", "f8", (FEATURES,)),
        ("parts", PART, (MAX_CHANNELS,)),
        ("views", SWEEP, (VIEW_COUNT,)),
        ("ordered", "f8", (SAMPLES,)),
        ("edges", "i8", (PIECES + 1,)),
        ("found", "f8", (2, MODE_COUNT)),
    ],
    align=True,
)
"""Scratch, for the record at hand."""
