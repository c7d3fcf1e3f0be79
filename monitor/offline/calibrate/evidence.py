"""What each threshold would get right and wrong, in a form that can be cut by series and part."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monitor.core.batch import ANOMALOUS, NORMAL, Floats, Integers, Labels
from monitor.offline.calibrate.curve import Curve, Steps
from monitor.offline.calibrate.paging import firing_levels
from monitor.offline.calibrate.recording import Recording, Trial
from monitor.offline.calibrate.truth import Flags, Truth
from monitor.offline.spool import Column

ROWS_AT_ONCE = 1 << 19


class Spans(NamedTuple):
    """In order of row: things that happen at the thresholds in `low <= threshold < high`."""

    row: Integers
    low: Floats
    high: Floats

    def take(self, which: Flags | Integers | slice) -> "Spans":
        return Spans(self.row[which], self.low[which], self.high[which])


class Evidence(NamedTuple):
    hits: Spans
    false_alarms: Spans
    targets: Integers
    """The anomalous rows, or the first row of each incident."""

    def within(self, part: Flags) -> "Evidence":
        hits, false_alarms = (spans.take(part[spans.row]) for spans in self[:2])
        return Evidence(hits, false_alarms, self.targets[part[self.targets]])

    def between(self, first: int, end: int) -> "Evidence":
        hits, false_alarms, targets = (
            slice(*np.searchsorted(rows, [first, end]))
            for rows in (self.hits.row, self.false_alarms.row, self.targets)
        )
        return Evidence(
            self.hits.take(hits), self.false_alarms.take(false_alarms), self.targets[targets]
        )

    def curve(self) -> Curve:
        hits, false_alarms = (Steps.of(spans.high, spans.low) for spans in self[:2])
        return Curve(hits, false_alarms, len(self.targets))


class RowEvidence(NamedTuple):
    """The same for rows, of which there are too many to copy."""

    score: Column
    label: Labels
    part: Flags
    rows: slice = slice(None)

    def within(self, part: Flags) -> "RowEvidence":
        return self._replace(part=self.part & part)

    def between(self, first: int, end: int) -> "RowEvidence":
        return self._replace(rows=slice(first, end))

    def curve(self) -> Curve:
        scores, label, part = self.score[self.rows], self.label[self.rows], self.part[self.rows]
        anomalous = scores[part & (label == ANOMALOUS)]
        scores[~part | (label != NORMAL)] = math.nan
        scores.sort()
        false_alarms = Steps(np.empty(0), scores[: scores.searchsorted(math.nan)])
        return Curve(Steps.of(anomalous[~np.isnan(anomalous)]), false_alarms, len(anomalous))


def row_evidence(recording: Recording, trial: Trial) -> RowEvidence:
    return RowEvidence(trial.score, recording.truth.label, recording.truth.known)


def incident_evidence(recording: Recording, trial: Trial) -> Evidence:
    truth, alerts = recording.truth, _alerts(recording, trial)
    incident = truth.incident_at(alerts.row)
    false_alarms = alerts.take((incident < 0) & (truth.label[alerts.row] == NORMAL))
    hits = _united(alerts.take(incident >= 0), incident[incident >= 0], truth)
    return Evidence(hits, false_alarms, truth.onsets)


def levels_by_range(recording: Recording, trial: Trial) -> Iterator[tuple[range, slice, Floats]]:
    """Some series at a time: their numbers, their rows, and the `firing_levels` of those."""
    bounds = recording.truth.bounds
    firsts = np.unique(bounds[:-1] // ROWS_AT_ONCE, return_index=True)[1].tolist()
    for first, end in pairwise([*firsts, len(bounds) - 1]):
        own = slice(bounds[first], bounds[end])
        holds = np.array([profile.hold for profile in recording.profiles[first:end]])
        columns = trial.score[own], trial.shifted[own], recording.elapsed[own]
        levels = firing_levels(*columns, bounds[first : end + 1] - own.start, holds)
        yield range(first, end), own, levels


def _alerts(recording: Recording, trial: Trial) -> Spans:
    parts = [_alerts_of(recording, trial, *each) for each in levels_by_range(recording, trial)]
    return Spans(*map(np.concatenate, zip(*parts, strict=True)))


def _alerts_of(
    recording: Recording, trial: Trial, series: range, own: slice, high: Floats
) -> Spans:
    low = np.roll(high, 1)
    low[recording.truth.bounds[series] - own.start] = -math.inf
    if recording.profiles[series[0]].every_exceedance:
        low[:], high = -math.inf, np.minimum(high, trial.score[own])
    # Hard limits and stuck sensors page at any threshold.
    fixed = trial.alert[own] & ~trial.anomaly[own] & ~trial.shifted[own]
    low[fixed], high[fixed] = -math.inf, math.inf
    rows = np.flatnonzero(low < high)
    return Spans(rows + own.start, low[rows], high[rows])


def _united(alerts: Spans, incident: Integers, truth: Truth) -> Spans:
    """Merge the spans of each incident's alerts, since a second alert is not a second hit."""
    edge, owner = np.concatenate([alerts.low, alerts.high]), np.tile(incident, 2)
    change = np.repeat([1, -1], len(incident))
    order = np.lexsort((edge, owner))
    edge, owner, change = edge[order], owner[order], change[order]
    depth = np.cumsum(change)
    opens = (depth == 1) & (change == 1)
    return Spans(truth.onsets[owner[opens]], edge[opens], edge[depth == 0])
