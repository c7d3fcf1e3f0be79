"""A calibration's figures, as `--json` prints them."""

from typing import Any, Literal

import msgspec
import numpy as np

from monitor.core.batch import ANOMALOUS, NORMAL, UNKNOWN
from monitor.core.model import Offsets
from monitor.offline.calibrate.choose import By
from monitor.offline.calibrate.curve import Curve, auc
from monitor.offline.calibrate.evidence import incident_evidence, row_evidence
from monitor.offline.calibrate.figures import Figures
from monitor.offline.calibrate.study import Study
from monitor.offline.label_join import JoinCounts


class Comparison(msgspec.Struct):
    old: Figures | None
    """None where there was no threshold before."""
    new: Figures


class HeldOut(Comparison):
    """`new` was chosen without these rows."""

    part: Literal["later", "stratified"]
    threshold: float


class SeriesSummary(msgspec.Struct):
    detector: str
    threshold: float
    old_threshold: float | None
    own: bool
    """False where the series takes the pooled threshold."""
    offsets: Offsets
    all_data: Comparison
    held_out: Comparison


class Summary(Figures, kw_only=True):
    """The top level is the pooled threshold on all the data."""

    threshold: float
    auc: float | None
    by: By
    detector: str
    old_threshold: float | None
    best: dict[str, dict[str, float]]
    """The highest row F1 and incident F1 that any pooled threshold reaches, and where."""
    rows: dict[str, int]
    unused_labels: list[str]
    """The lines of the ranges, or the ids of the feedback, that cover no reading."""
    joined: JoinCounts | None
    per_request: bool
    all_data: Comparison
    """`new` is the model as saved, with the series' own thresholds and offsets."""
    held_out: HeldOut
    series: dict[str, SeriesSummary]
    written: bool = False
    published: str | None = None
    """The digest."""
    refused: bool = False
    verdict: str = ""

    @property
    def has_incidents(self) -> bool:
        return self.by == "incident" or not self.per_request

    @property
    def adjusted(self) -> int:
        """How many series have a threshold or offsets of their own."""
        return sum(each.own or bool(each.offsets) for each in self.series.values())

    def as_json(self) -> bytes:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        ordered = {"threshold": self.threshold} | fields
        return msgspec.json.format(msgspec.json.encode(ordered))


def pooled_curves(study: Study) -> dict[str, Curve]:
    rows = study.truth.rows_of(study.pool)
    incidents = incident_evidence(study.recording, study.pooled).within(rows).curve()
    return {
        "row": row_evidence(study.recording, study.pooled).within(rows).curve(),
        "incident": incidents,
    }


def summarise(study: Study, curves: dict[str, Curve]) -> Summary:
    truth, plan, old = study.truth, study.plan, study.old
    old_all = study.card(old) if old else None
    old_later = study.card(old, study.held_out) if old else None
    new_all, new_later = study.card(study.final), study.card(study.early, study.held_out)
    series = {
        study.recording.names[number]: SeriesSummary(
            detector=detector,
            threshold=float(study.final.thresholds[number]),
            old_threshold=old and float(old.thresholds[number]),
            own=number in plan.own,
            offsets=plan.offsets.get(number, {}),
            all_data=Comparison(old_all.of(number) if old_all else None, new_all.of(number)),
            held_out=Comparison(old_later.of(number) if old_later else None, new_later.of(number)),
        )
        for number, detector in study.detectors.items()
    }
    return Summary(
        **msgspec.structs.asdict(study.card(study.pooled, truth.rows_of(study.pool)).total()),
        threshold=study.threshold,
        auc=auc(curves["row"]),
        by=study.by,
        detector=study.detector,
        old_threshold=old and float(np.median(old.thresholds[study.pool])),
        best={by: curve.best()._asdict() for by, curve in curves.items()},
        rows=_row_counts(study),
        unused_labels=study.ranges.unused() if study.ranges else [],
        joined=study.join.counts if study.join else None,
        per_request=study.per_request,
        all_data=Comparison(old_all.total() if old_all else None, new_all.total()),
        held_out=HeldOut(
            old_later.total() if old_later else None,
            new_later.total(),
            "stratified" if study.stratified else "later",
            study.early_threshold,
        ),
        series=series,
    )


def _row_counts(study: Study) -> dict[str, int]:
    anomalous, normal, unknown = (
        int(np.count_nonzero(study.truth.label == kind)) for kind in (ANOMALOUS, NORMAL, UNKNOWN)
    )
    return {
        "anomalous": anomalous,
        "normal": normal,
        "unlabelled": unknown - study.recording.unscored,
        "unscored": study.recording.unscored,
        "rejected": study.tally.rejected.total(),
    }
