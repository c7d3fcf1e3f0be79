"""What the labels say: the class of each row, the incidents they form, and the held-out part."""

import numpy as np
from numpy.typing import NDArray

from monitor.core.batch import ANOMALOUS, NORMAL, UNKNOWN, Floats, Integers, Labels

Flags = NDArray[np.bool_]

SLACK = 5
"""Labels are seldom exact: an alert this many rows before or after them belongs to the incident."""
HOLD_OUT_ONE_IN = 3


class Truth:
    """Rows are grouped by series, in input order. Series `k` has `bounds[k]:bounds[k + 1]`."""

    def __init__(self, label: Labels, time: Floats, bounds: Integers) -> None:
        self.label, self.time, self.bounds = label, time, bounds
        self.series = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))
        self.known: Flags = label != UNKNOWN
        self.timed = bool(np.isfinite(time[self.known]).all())

        marked = np.flatnonzero(label == ANOMALOUS)
        apart = (np.diff(marked) > 2 * SLACK + 1) | (np.diff(self.series[marked]) != 0)
        self.onsets: Integers = np.concatenate([marked[:1], marked[1:][apart]])
        """The first anomalous row of each incident."""
        lasts, owners = np.concatenate([marked[:-1][apart], marked[-1:]]), self.series[self.onsets]
        self.starts: Integers = np.maximum(self.onsets - SLACK, bounds[owners])
        self.ends: Integers = np.minimum(lasts + SLACK + 1, bounds[owners + 1])

    def incident_at(self, rows: Integers) -> Integers:
        """The number of the incident that each row lies in, or -1."""
        latest = np.searchsorted(self.starts, rows, "right") - 1
        return np.where(rows < np.append(self.ends, 0)[latest], latest, -1)

    def count(self, rows: Integers | Flags, weights: Floats | None = None) -> NDArray[np.number]:
        """How many of some rows each series has, or the sum of their weights."""
        chosen = None if weights is None else weights[rows]
        return np.bincount(self.series[rows], chosen, minlength=len(self.bounds) - 1)

    def rows_of(self, series: list[int]) -> Flags:
        return np.repeat(np.isin(np.arange(len(self.bounds) - 1), series), np.diff(self.bounds))

    def later_part(self) -> Flags:
        """About the last third of each series' labelled rows.

        The cut moves so that it splits no incident, and leaves one on each side where it can.
        """
        before = np.concatenate([[0], np.cumsum(self.known)])
        first, last = before[self.bounds[:-1]], before[self.bounds[1:]]
        cuts = np.searchsorted(before, last - (last - first) // HOLD_OUT_ONE_IN)
        incidents = np.searchsorted(self.onsets, self.bounds)
        several = np.diff(incidents) >= 2
        earliest, latest = (
            self.ends[incidents[:-1][several]],
            self.starts[incidents[1:][several] - 1],
        )
        cuts[several] = np.clip(cuts[several], earliest, latest)
        split = self.incident_at(cuts)
        cuts[split >= 0] = self.starts[split[split >= 0]]
        later: Flags = np.arange(len(self.label)) >= cuts[self.series]
        return later

    def stratified_part(self) -> Flags:
        """Every third row of each class, for data whose order means nothing."""
        held_out = np.zeros(len(self.label), bool)
        for kind in (ANOMALOUS, NORMAL):
            held_out[np.flatnonzero(self.label == kind)[1::HOLD_OUT_ONE_IN]] = True
        return held_out
