"""What the labels say: the class of each row, the incidents they form, and the held-out part."""

from typing import cast

import numpy as np
from numpy.typing import NDArray

from monitor.core.batch import ANOMALOUS, NORMAL, UNKNOWN, Floats, Integers, Labels
from monitor.offline.spool import Column

Flags = NDArray[np.bool_]

SLACK = 5
"""Labels are seldom exact: an alert this many rows before or after them belongs to the incident."""
HOLD_OUT_ONE_IN = 3


class Truth:
    """Rows are grouped by series, in input order. Series `k` has `bounds[k]:bounds[k + 1]`."""

    def __init__(self, label: Labels, time: Floats, bounds: Integers) -> None:
        self.label, self.time, self.bounds = label, Column(time), bounds
        self.known: Flags = label != UNKNOWN
        self.timed = not (np.isnan(time) & self.known).any()

        marked = np.flatnonzero(label == ANOMALOUS)
        apart = (np.diff(marked) > 2 * SLACK + 1) | (np.diff(self.series_of(marked)) != 0)
        self.onsets: Integers = np.concatenate([marked[:1], marked[1:][apart]])
        """The first anomalous row of each incident."""
        lasts = np.concatenate([marked[:-1][apart], marked[-1:]])
        owners = self.series_of(self.onsets)
        self.starts: Integers = np.maximum(self.onsets - SLACK, bounds[owners])
        self.ends: Integers = np.minimum(lasts + SLACK + 1, bounds[owners + 1])

    def series_of(self, rows: Integers) -> Integers:
        return np.searchsorted(self.bounds, rows, "right") - 1

    def in_incident(self) -> Flags:
        edges = np.column_stack([self.starts, self.ends]).ravel()
        lengths = np.diff(edges, prepend=0, append=len(self.label))
        return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)

    def latest_time(self, part: Flags) -> float:
        return float(self.time[:].max(where=part, initial=-np.inf))

    def incident_at(self, rows: Integers) -> Integers:
        """The number of the incident that each row lies in, or -1."""
        latest = np.searchsorted(self.starts, rows, "right") - 1
        return np.where(rows < np.append(self.ends, 0)[latest], latest, -1)

    def count(self, rows: Integers | Flags) -> Integers:
        """How many of some rows each series has."""
        if rows.dtype != np.bool_:
            return np.bincount(self.series_of(cast(Integers, rows)), minlength=len(self.bounds) - 1)
        # `np.add.reduceat` would widen all the flags first.
        return np.array([np.count_nonzero(own) for own in np.split(rows, self.bounds[1:-1])])

    def total(self, rows: Flags, amounts: Column) -> Floats:
        """For each series, the sum over some rows."""
        chosen = amounts[:]
        chosen[~rows] = 0
        totals: Floats = np.add.reduceat(chosen, self.bounds[:-1])
        return totals

    def rows_of(self, series: list[int]) -> Flags:
        return np.repeat(np.isin(np.arange(len(self.bounds) - 1), series), np.diff(self.bounds))

    def later_part(self) -> Flags:
        """About the last third of each series' labelled rows.

        The cut moves so that it splits no incident, and leaves one on each side where it can.
        """
        counts = self.count(self.known)
        # Among the labelled rows, the last of each series that is not held out.
        kept = np.cumsum(counts) - counts // HOLD_OUT_ONE_IN - 1
        cuts = np.zeros(len(counts), np.int64)
        cuts[kept >= 0] = np.flatnonzero(self.known)[kept[kept >= 0]] + 1
        incidents = np.searchsorted(self.onsets, self.bounds)
        several = np.diff(incidents) >= 2
        earliest, latest = (
            self.ends[incidents[:-1][several]],
            self.starts[incidents[1:][several] - 1],
        )
        cuts[several] = np.clip(cuts[several], earliest, latest)
        split = self.incident_at(cuts)
        cuts[split >= 0] = self.starts[split[split >= 0]]
        cuts = np.clip(cuts, self.bounds[:-1], self.bounds[1:])
        lengths = np.column_stack([cuts - self.bounds[:-1], self.bounds[1:] - cuts])
        return np.repeat(np.tile([False, True], len(cuts)), lengths.ravel())

    def stratified_part(self) -> Flags:
        """Every third row of each class, for data whose order means nothing."""
        held_out = np.zeros(len(self.label), bool)
        for kind in (ANOMALOUS, NORMAL):
            held_out[np.flatnonzero(self.label == kind)[1::HOLD_OUT_ONE_IN]] = True
        return held_out
