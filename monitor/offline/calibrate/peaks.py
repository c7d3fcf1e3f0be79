"""How near each incident, and each healthy stretch, came to an alert.

One alert anywhere in a labelled incident is a hit, so only its highest scores matter. The same goes
for a false alert however long it lasts, and for a burst of healthy rows that might raise one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.core.batch import NORMAL, Floats, Integers
from monitor.core.jit import Records
from monitor.detect.detectors.auto.model import VIEW_COUNT
from monitor.offline.calibrate.evidence import levels_by_range
from monitor.offline.calibrate.recording import Recording, Trial
from monitor.offline.calibrate.truth import Flags

BURST = 32
NO_VIEW = 2 * VIEW_COUNT
"""For a score over the threshold that none of `auto`'s views gave, as a first zero's."""
FARTHEST = 16.0


class Peaks(NamedTuple):
    """The highest margin of each view and side within each group of rows, in order of group."""

    group: Integers
    """A row that stands for it."""
    is_fault: Flags
    view: NDArray[np.uint8]
    """Those of the low side, then those of the high side, then `NO_VIEW`."""
    margin: Floats
    """Doublings of z past the threshold."""

    def take(self, which: Flags | slice) -> "Peaks":
        return Peaks._make(column[which] for column in self)


def find_peaks(recording: Recording, trial: Trial) -> Peaks:
    views, ranges = trial.views[:], levels_by_range(recording, trial)
    parts = [_peaks_in(recording, trial, views, *each) for each in ranges]
    return Peaks(*map(np.concatenate, zip(*parts, strict=True)))


def _peaks_in(
    recording: Recording, trial: Trial, views: Records, series: range, own: slice, level: Floats
) -> Peaks:
    truth = recording.truth
    bounds = truth.bounds[series.start : series.stop + 1] - own.start
    threshold = np.repeat(trial.thresholds[series], np.diff(bounds))
    group, is_fault = _groups(recording, own, level > threshold, bounds[:-1])
    # What a rule's `for` or `direction` passes over is no nearer to an alert than its level.
    score = np.minimum(np.nan_to_num(trial.score[own]), level)

    views = views[slice(*views["row"].searchsorted([own.start, own.stop]))]
    row, view, by_view = views["row"] - own.start, views["view"].astype(int), views["score"]
    unexplained = score.copy()
    unexplained[row[by_view >= 0.999 * score[row]]] = 0
    rest = np.flatnonzero(unexplained > threshold)
    score = np.concatenate([np.minimum(by_view, score[row]), score[rest]])
    row, view = np.append(row, rest), np.append(view, np.full(len(rest), NO_VIEW))

    counts = (group[row] >= 0) & (score > 0) & (threshold[row] > 0)
    row, view, score = row[counts], view[counts], score[counts]
    key = group[row] * (NO_VIEW + 1) + view
    order = np.argsort(key, kind="stable")
    firsts = np.flatnonzero(np.diff(key[order], prepend=-1))
    highest = np.maximum.reduceat(score[order], firsts) if len(firsts) else score
    row, view = row[order[firsts]], view[order[firsts]]
    margin = np.clip(np.log2(highest / threshold[row]) / 2, -FARTHEST, FARTHEST)
    return Peaks(group[row], is_fault[row], view.astype(np.uint8), margin)


def _groups(
    recording: Recording, own: slice, firing: Flags, starts: Integers
) -> tuple[Integers, Flags]:
    """For each row, one that stands for its group or -1, and whether that is an incident."""
    truth, rows = recording.truth, np.arange(own.start, own.stop)
    incident = truth.incident_at(rows)
    is_fault = incident >= 0
    begins = np.diff(firing, prepend=False) | (~firing & (rows % BURST == 0))
    begins |= ~firing & np.diff(is_fault, prepend=False)
    begins[starts] = True
    first = np.maximum.accumulate(np.where(begins, rows, 0))
    # An alert that outlasts its labels is not false.
    is_healthy = (truth.label[own] == NORMAL) & (truth.label[first] == NORMAL)
    group = np.where(is_healthy & ~is_fault[first - own.start], first, -1)
    group[is_fault] = truth.onsets[incident[is_fault]]
    return group, is_fault
