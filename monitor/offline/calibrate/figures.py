"""How a run of the real detector did against the labels."""

from typing import Any

import msgspec
import numpy as np

from monitor.core.batch import ANOMALOUS, NORMAL
from monitor.detect.series.calendar import DAY
from monitor.offline.calibrate.recording import Recording, Trial
from monitor.offline.calibrate.truth import Flags


class IncidentFigures(msgspec.Struct):
    f1: float
    precision: float
    recall: float
    hits: int
    misses: int
    false_alerts: int
    false_alerts_per_day: float | None
    delay_seconds: float | None
    """The median time from an incident's first labelled row to its first alert."""

    @property
    def errors(self) -> int:
        return self.misses + self.false_alerts


class Figures(msgspec.Struct):
    """Rows at the top level, as `score > threshold` flags them."""

    f1: float
    precision: float
    recall: float
    tp: int
    fp: int
    fn: int
    tn: int
    incident: IncidentFigures

    def f1_by(self, by: str) -> float:
        return self.f1 if by == "row" else self.incident.f1


class Scorecard:
    """The counts of each series within one part of the data."""

    def __init__(self, recording: Recording, trial: Trial, part: Flags) -> None:
        truth, flagged = recording.truth, trial.anomaly[:]
        anomalous, normal = part & (truth.label == ANOMALOUS), part & (truth.label == NORMAL)
        alerts = np.flatnonzero(trial.alert[:])
        incident = truth.incident_at(alerts)
        hit, first = np.unique(incident[incident >= 0], return_index=True)
        counted = part[truth.onsets[hit]]
        onsets, answers = truth.onsets[hit][counted], alerts[incident >= 0][first][counted]

        self._timed = truth.timed
        self._delays = np.maximum(np.subtract(*truth.time[:][np.stack([answers, onsets])]), 0)
        self._hits_before = np.searchsorted(onsets, truth.bounds)
        self._counts: Any = np.column_stack(
            [
                truth.count(anomalous & flagged),
                truth.count(normal & flagged),
                truth.count(anomalous),
                truth.count(normal),
                truth.count(onsets),
                truth.count(alerts[(incident < 0) & normal[alerts]]),
                truth.count(truth.onsets[part[truth.onsets]]),
            ]
        )
        self._seconds = truth.total(part & truth.known, recording.elapsed)

    def total(self) -> Figures:
        return self._figures(0, len(self._counts))

    def of(self, series: int) -> Figures:
        return self._figures(series, series + 1)

    def f1(self, series: list[int], by: str) -> float:
        tp, fp, anomalous, _, *incidents = self._counts[series].sum(axis=0).tolist()
        return _rates(*((tp, fp, anomalous) if by == "row" else incidents))[0]

    def pages(self, series: list[int]) -> tuple[int, int]:
        """Hits and false alerts."""
        *_, hits, false_alerts, _ = self._counts[series].sum(axis=0).tolist()
        return hits, false_alerts

    def standing(self, series: int, by: str) -> tuple[float, int]:
        """Higher is better. With nothing to catch F1 is zero, and false alarms decide."""
        _, fp, _, _, _, false_alerts, _ = self._counts[series].tolist()
        return self.f1([series], by), -(fp if by == "row" else false_alerts)

    def _figures(self, first: int, end: int) -> Figures:
        counts = self._counts[first:end].sum(axis=0).tolist()
        tp, fp, anomalous, normal, hits, false_alerts, incidents = counts
        delays = self._delays[self._hits_before[first] : self._hits_before[end]]
        seconds = self._seconds[first:end]
        # Series run side by side, so their time is averaged while their false alerts add up.
        days = float(seconds.sum()) / max(int(np.count_nonzero(seconds)), 1) / DAY
        incident = IncidentFigures(
            *_rates(hits, false_alerts, incidents),
            hits=hits,
            misses=incidents - hits,
            false_alerts=false_alerts,
            false_alerts_per_day=false_alerts / days if self._timed and days else None,
            delay_seconds=float(np.median(delays)) if self._timed and hits else None,
        )
        return Figures(*_rates(tp, fp, anomalous), tp, fp, anomalous - tp, normal - fp, incident)


def _rates(right: int, wrong: int, targets: int) -> tuple[float, float, float]:
    """F1, precision and recall."""
    return (
        2 * right / max(right + wrong + targets, 1),
        right / max(right + wrong, 1),
        right / max(targets, 1),
    )
