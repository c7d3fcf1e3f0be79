"""Whether a calibration is safe to put in force."""

import numpy as np

from monitor.core.batch import ANOMALOUS, NORMAL
from monitor.offline.calibrate.recording import Trial
from monitor.offline.calibrate.study import Study
from monitor.offline.calibrate.truth import Flags

LEAST_ROWS = 10
LEAST_INCIDENTS = 4

_SUSPECTS = "check --anomaly-label, --direction and the timezone"


def objection(study: Study) -> str | None:
    if study.amends:
        return _worse_than_before(study)
    return _too_few_labels(study) or _worse_than_before(study) or _no_better_than_chance(study)


def _too_few_labels(study: Study) -> str | None:
    truth = study.truth
    anomalous, normal = (np.count_nonzero(truth.label == kind) for kind in (ANOMALOUS, NORMAL))
    if not (anomalous and normal):
        return (
            f"the labels hold one class only, as all {anomalous + normal:,} scored rows are "
            f"{'anomalous' if anomalous else 'normal'}; check --label and --anomaly-label"
        )
    if normal < LEAST_ROWS or (study.by == "row" and anomalous < LEAST_ROWS):
        return (
            f"too few labels: {anomalous:,} anomalous and {normal:,} normal rows, "
            f"where {LEAST_ROWS} of each are needed"
        )
    if study.by == "row":
        return None
    incidents, later = len(truth.onsets), np.count_nonzero(study.held_out[truth.onsets])
    hint = "; label more" + (", or try --by row" if anomalous >= LEAST_ROWS else "")
    if incidents < LEAST_INCIDENTS:
        return f"too few labels: {incidents} of the {LEAST_INCIDENTS} incidents needed{hint}"
    if later in (0, incidents):
        return f"too few labels: no incident in the {'earlier' if later else 'held-out'} part{hint}"
    return None


def _worse_than_before(study: Study) -> str | None:
    if study.old is None:
        return None
    old, early, final = (
        study.card(trial, study.held_out).total().f1_by(study.by)
        for trial in (study.old, study.early, study.final)
    )
    # Thresholds that were chosen with the held-out part in view are only fairly met by the same.
    new = final if _has_seen_held_out(study) else min(early, final)
    if new >= old:
        return None
    return f"worse on the held-out part: {study.by} F1 would fall from {old:.4f} to {new:.4f}"


def _has_seen_held_out(study: Study) -> bool:
    if not (record := study.in_force.calibration):
        return False
    until, part = record.get("until"), study.held_out & study.truth.known
    return not isinstance(until, float) or bool((part & (study.truth.time[:] <= until)).any())


def _no_better_than_chance(study: Study) -> str | None:
    """Labels that have nothing to do with the scores get their best F1 by flagging everything."""
    for trial, part, where in (
        (study.final, study.truth.known, "on all the data"),
        (study.early, study.held_out & study.truth.known, "on the held-out part"),
    ):
        precision, chance = _precision_and_chance(study, trial, part)
        if (trial.anomaly[:] & part).any() and precision < min(2 * chance, 0.1 + 0.9 * chance):
            return (
                f"no better than chance: {study.by} precision {where} is {precision:.3f}, and "
                f"guessing gives {chance:.3f}; {_SUSPECTS}"
            )
    if not (study.final.anomaly[:] & study.truth.known).any():
        return f"no better than chance: no threshold singles out the labelled rows; {_SUSPECTS}"
    return None


def _precision_and_chance(study: Study, trial: Trial, part: Flags) -> tuple[float, float]:
    figures, truth = study.card(trial, part).total(), study.truth
    if study.by == "row":
        return figures.precision, float(np.mean(truth.label[part] == ANOMALOUS))
    return figures.incident.precision, float(np.mean(truth.in_incident()[part]))
