"""The whole job: study the labels, judge the result, and save it or say why not."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.batch import Floats
from monitor.core.files import short_name
from monitor.core.model import Model
from monitor.core.wording import rfc3339
from monitor.offline.calibrate.curve import Curve
from monitor.offline.calibrate.model_files import ModelFiles
from monitor.offline.calibrate.study import Study
from monitor.offline.calibrate.summary import Summary, pooled_curves, summarise
from monitor.offline.calibrate.tables import comparison_table, series_table
from monitor.offline.calibrate.verdict import objection
from monitor.offline.report.calibration import CalibrationFindings, write_calibration_report

log = logging.getLogger(__name__)

CURVE_POINTS = 1000


def calibrate(
    settings: Settings, inputs: Sequence[str], output: Path | None, report: Path | None = None
) -> Summary:
    """Without an `output`, only judge."""
    files = ModelFiles(settings, output)
    study = Study(_with_labels(settings), inputs, files.start, files.in_force)
    curves = pooled_curves(study)
    summary = summarise(study, curves)
    if study.tally.rejected:
        log.warning("Left out of the calibration: %s", study.tally.rejects_summary())
    _warn_of_overrides(study)

    model, problem = study.model_for(study.plan), files.objection() or objection(study)
    if files.holds(model):
        summary.verdict = f"Unchanged: {output} has these thresholds already"
    elif problem and not settings.calibration.force:
        summary.refused, summary.verdict = True, f"Not written: {problem} (--force overrides)"
    elif not output:
        summary.verdict = "Not written, as no -o was given"
    else:
        previous = files.save(_with_record(model, study, summary, inputs, problem), output)
        summary.written = True
        summary.verdict = (
            f"Wrote {output}"
            + (f", keeping the old one as {previous}" if previous else "")
            + (f". Forced, although: {problem}" if problem else "")
        )
    if report:
        write_calibration_report(_findings(summary, curves, inputs), report)
    return summary


def _with_labels(settings: Settings) -> Settings:
    """Look for a label column, unless one is named or a file of ranges gives the labels."""
    if settings.reading.label or settings.calibration.label_ranges:
        return settings
    return replace(settings, reading=msgspec.structs.replace(settings.reading, label="auto"))


def _warn_of_overrides(study: Study) -> None:
    settings, recording = study.settings, study.recording
    for key in settings.overrides & {"alpha", "threshold"}:
        log.warning(
            "--%s (or MONITOR_%s) is taken as the old threshold. "
            "Run without it, or it overrides the calibrated one",
            key,
            key.upper(),
        )
    rules, matching = settings.detection.rules, Policy(settings).matching
    pinned: dict[int, list[str]] = {}
    for series in study.detectors:
        name = recording.names[series]
        for index in matching(name, recording.identities[series].labels):
            if (rules[index].alpha, rules[index].threshold) != (None, None):
                pinned.setdefault(index, []).append(name)
    for index, names in sorted(pinned.items()):
        log.warning(
            "rules[%s] overrides the calibrated threshold of %s series, such as %r. "
            "The new figures hold once its alpha or threshold is removed",
            index,
            f"{len(names):,}",
            names[0],
        )


def _with_record(
    model: Model, study: Study, summary: Summary, inputs: Sequence[str], forced: str | None
) -> Model:
    settings, held_out = study.settings, summary.held_out
    ranges, until = settings.calibration.label_ranges, study.truth.latest_time(study.truth.known)
    record = {
        "time": rfc3339(int(time.time())),
        "by": summary.by,
        "data": _file_names(inputs),
        "labels": short_name(ranges) if ranges else settings.reading.label,
        "label_key": settings.reading.label_key,
        "anomaly_label": settings.reading.anomaly_label,
        "frozen": bool(settings.detection.frozen),
        "rows": summary.rows,
        "until": None if math.isnan(until) else until,
        "threshold": summary.threshold,
        "row_f1": summary.all_data.new.f1,
        "incident_f1": summary.all_data.new.incident.f1,
        "held_out": {
            "part": held_out.part,
            "old_f1": held_out.old and held_out.old.f1_by(summary.by),
            "new_f1": held_out.new.f1_by(summary.by),
        },
        "forced": forced is not None,
    }
    return msgspec.structs.replace(model, calibration=record | (model.calibration or {}))


def _findings(
    summary: Summary, curves: dict[str, Curve], inputs: Sequence[str]
) -> CalibrationFindings:
    rows, incidents = curves["row"], curves["incident"]
    return CalibrationFindings(
        sources=_file_names(inputs),
        detector=summary.detector,
        by=summary.by,
        saved=summary.written,
        verdict=f"{summary.verdict}.",
        threshold=summary.threshold,
        old_threshold=summary.old_threshold,
        auc=math.nan if summary.auc is None else summary.auc,
        normal=rows.false_alarms.highs,
        anomalous=rows.hits.highs,
        incident_f1=_outline(incidents, summary.threshold) if incidents.targets else None,
        tables=[comparison_table(summary), series_table(summary)],
    )


def _outline(curve: Curve, chosen: float) -> tuple[Floats, Floats]:
    """Few of the thresholds at which F1 changes, with most of them where hits come and go."""
    steps = (*curve.hits, *curve.false_alarms)
    thinned = [edges[:: max(4 * len(edges) // CURVE_POINTS, 1)] for edges in steps]
    thresholds = np.unique(np.concatenate([*thinned, [chosen, curve.best().threshold]]))
    thresholds = thresholds[np.isfinite(thresholds)]
    return thresholds, curve.f1(thresholds)


def _file_names(inputs: Sequence[str]) -> list[str]:
    return list(map(short_name, inputs))
