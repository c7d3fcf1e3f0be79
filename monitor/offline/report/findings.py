"""What a job hands to its report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from monitor.core.batch import Floats
from monitor.core.text_table import Table


@dataclass(frozen=True, kw_only=True)
class CalibrationFindings:
    sources: Sequence[str]
    detector: str
    by: Literal["row", "incident"]
    saved: bool
    verdict: str
    """A sentence or two on what was saved, or why nothing was."""
    threshold: float
    """The pooled choice, which flags `score > threshold`."""
    old_threshold: float | None
    auc: float
    normal: Floats
    """The scores of all rows labelled normal, in any order."""
    anomalous: Floats
    incident_f1: tuple[Floats, Floats] | None = None
    """Thresholds in rising order, and the incident F1 at each."""
    tables: Sequence[Table] = ()
    """Such as old against new on the held-out part, and each series with the worst first."""
