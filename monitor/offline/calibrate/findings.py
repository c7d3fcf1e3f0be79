"""What the report draws of a calibration."""

import math
from collections.abc import Sequence

import numpy as np

from monitor.core.batch import Floats
from monitor.offline.calibrate.curve import Curve
from monitor.offline.calibrate.figures import Figures
from monitor.offline.calibrate.study import Study
from monitor.offline.calibrate.summary import Summary
from monitor.offline.calibrate.tables import comparison_table, series_table
from monitor.offline.report.calibration import CalibrationFindings, Counts

CURVE_POINTS = 1000


def findings(
    study: Study, summary: Summary, curves: dict[str, Curve], sources: Sequence[str]
) -> CalibrationFindings:
    rows, incidents, new = curves["row"], curves["incident"], summary.all_data.new
    has_incidents = summary.has_incidents and incidents.targets
    return CalibrationFindings(
        sources=sources,
        detector=summary.detector,
        by=summary.by,
        saved=summary.written or bool(summary.published),
        verdict=f"{summary.verdict}.",
        threshold=summary.threshold,
        old_threshold=summary.old_threshold,
        adjusted=summary.adjusted,
        counts=Counts(new.tp, new.fp, new.fn, new.tn),
        incident=_incident_tiles(new) if summary.by == "incident" else {},
        auc=math.nan if summary.auc is None else summary.auc,
        normal=rows.false_alarms.highs,
        anomalous=rows.hits.highs,
        incident_f1=_outline(incidents, summary.threshold) if has_incidents else None,
        notices=study.label_notices(),
        tables=[comparison_table(summary), series_table(summary)],
    )


def _incident_tiles(figures: Figures) -> dict[str, str]:
    own = figures.incident
    return {
        "Incident F1": f"{own.f1:.4f}",
        "Incidents caught": f"{own.hits:,} of {own.hits + own.misses:,}",
        "False alerts": f"{own.false_alerts:,}",
    }


def _outline(curve: Curve, chosen: float) -> tuple[Floats, Floats]:
    """Few of the thresholds at which F1 changes, with most of them where hits come and go."""
    steps = (*curve.hits, *curve.false_alarms)
    thinned = [edges[:: max(4 * len(edges) // CURVE_POINTS, 1)] for edges in steps]
    thresholds = np.unique(np.concatenate([*thinned, [chosen, curve.best().threshold]]))
    thresholds = thresholds[np.isfinite(thresholds)]
    return thresholds, curve.f1(thresholds)
