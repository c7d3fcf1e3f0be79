"""The whole job: study the labels, judge the result, and save it or say why not."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.errors import ConfigError
from monitor.core.files import short_name
from monitor.core.model import Model
from monitor.core.wording import rfc3339
from monitor.offline.calibrate.feedback import find_feedback, with_its_model
from monitor.offline.calibrate.findings import findings
from monitor.offline.calibrate.model_files import ModelFiles, judges_alike
from monitor.offline.calibrate.study import Study
from monitor.offline.calibrate.summary import Summary, pooled_curves, summarise
from monitor.offline.calibrate.verdict import objection
from monitor.offline.outputs import check_outputs
from monitor.offline.report.calibration import write_calibration_report
from monitor.state.stored import StoredState

log = logging.getLogger(__name__)


def calibrate(
    settings: Settings,
    inputs: Sequence[str],
    output: Path | None,
    report: Path | None = None,
    target: StoredState | None = None,
) -> Summary:
    """Write the model to `output` and publish it to `target`. With neither, only judge."""
    ranges = published = None
    if feedback := find_feedback(settings, inputs):
        settings, inputs, ranges, published = feedback
        check_outputs([output, report], inputs)
    else:
        settings = _with_labels(settings)
    if target:
        settings, published = with_its_model(settings, target), target.published()
    files = ModelFiles(settings, output, published)
    if target and (learned := target.detector()) not in (None, files.start.detector):
        raise ConfigError(
            f"--publish: that monitor runs the detector {learned}, and cannot take a model for "
            f"{files.start.detector}; give calibrate the config and flags that it has"
        )
    study = Study(settings, inputs, files.start, files.in_force, ranges)
    curves = pooled_curves(study)
    summary = summarise(study, curves)
    if study.tally.rejected:
        log.warning("Left out of the calibration: %s", study.tally.rejects_summary())
    if not study.amends:
        _warn_of_overrides(study)

    problem = files.objection() or objection(study)
    model = _with_record(study.model_for(study.plan), study, summary, inputs, problem)
    writes = output and not judges_alike(files.replaced, model)
    publishes = target and not judges_alike(published, model)
    if (output or target) and not (writes or publishes):
        summary.verdict = f"Unchanged: {output or 'the monitor'} has these thresholds already"
    elif problem and not settings.calibration.force:
        undone = "published" if target and not output else "written"
        summary.refused, summary.verdict = True, f"Not {undone}: {problem} (--force overrides)"
    elif not (output or target):
        summary.verdict = "Not written, as no -o or --publish was given"
    else:
        done = []
        if output and writes:
            previous, summary.written = files.save(model, output), True
            done += [f"Wrote {output}" + f", keeping the old one as {previous}" * bool(previous)]
        if target and publishes:
            # The same file has the same digest, however it is published.
            summary.published = target.publish(files.replaced if output and not writes else model)
            done += [f"Published the model {summary.published}, for every worker"]
        summary.verdict = ". ".join(done + [f"Forced, although: {problem}"] * bool(problem))
    if report:
        write_calibration_report(findings(study, summary, curves, _file_names(inputs)), report)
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
        "labels": short_name(ranges) if ranges else settings.reading.label or "feedback",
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


def _file_names(inputs: Sequence[str]) -> list[str]:
    return list(map(short_name, inputs))
