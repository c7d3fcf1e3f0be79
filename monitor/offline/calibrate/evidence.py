"""What each threshold would get right and wrong, in a form that can be cut by series and part."""

import math
from typing import NamedTuple

import numpy as np

from monitor.core.batch import ANOMALOUS, NORMAL, Floats, Integers
from monitor.offline.calibrate.curve import Curve, Steps
from monitor.offline.calibrate.paging import firing_levels
from monitor.offline.calibrate.recording import Recording, Trial
from monitor.offline.calibrate.truth import Flags, Truth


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


def row_evidence(recording: Recording, trial: Trial) -> Evidence:
    label, scored = recording.truth.label, ~np.isnan(trial.score)
    hits, false_alarms = (
        Spans(rows, np.full(len(rows), -math.inf), trial.score[rows])
        for rows in (np.flatnonzero(scored & (label == kind)) for kind in (ANOMALOUS, NORMAL))
    )
    return Evidence(hits, false_alarms, np.flatnonzero(label == ANOMALOUS))


def incident_evidence(recording: Recording, trial: Trial) -> Evidence:
    truth, alerts = recording.truth, _alerts(recording, trial)
    incident = truth.incident_at(alerts.row)
    false_alarms = alerts.take((incident < 0) & (truth.label[alerts.row] == NORMAL))
    hits = _united(alerts.take(incident >= 0), incident[incident >= 0], truth)
    return Evidence(hits, false_alarms, truth.onsets)


def _alerts(recording: Recording, trial: Trial) -> Spans:
    truth, profiles = recording.truth, recording.profiles
    holds = np.array([profile.hold for profile in profiles])
    high = firing_levels(trial.score, trial.shifted, recording.elapsed, truth.bounds, holds)
    low = np.roll(high, 1)
    low[truth.bounds[:-1]] = -math.inf
    if profiles[0].every_exceedance:
        low[:], high = -math.inf, np.minimum(high, trial.score)
    # Hard limits and stuck sensors page at any threshold.
    fixed = trial.alert & ~trial.anomaly & ~trial.shifted
    low[fixed], high[fixed] = -math.inf, math.inf
    rows = np.flatnonzero(low < high)
    return Spans(rows, low[rows], high[rows])


def _united(alerts: Spans, incident: Integers, truth: Truth) -> Spans:
    """Merge the spans of each incident's alerts, since a second alert is not a second hit."""
    edge, owner = np.concatenate([alerts.low, alerts.high]), np.tile(incident, 2)
    change = np.repeat([1, -1], len(incident))
    order = np.lexsort((edge, owner))
    edge, owner, change = edge[order], owner[order], change[order]
    depth = np.cumsum(change)
    opens = (depth == 1) & (change == 1)
    return Spans(truth.onsets[owner[opens]], edge[opens], edge[depth == 0])
