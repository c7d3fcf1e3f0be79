"""The log in which kernels note what happened in a batch, for `alerts` to put into words."""

import math

from monitor.core.jit import Record, Records, inline
from monitor.detect.records import ANOMALY


@inline
def log_event(
    events: Records, index: int, slot: int, kind: int, change: int, began: float
) -> Record:
    """Append to the batch's events, whose first record counts the others in its `row`."""
    events[0].row += 1
    event = events[events[0].row]
    event.row, event.slot, event.kind, event.change = index, slot, kind, change
    event.began, event.peak, event.peak_score = began, math.nan, math.nan
    return event


@inline
def log_incident(
    events: Records, index: int, slot: int, kind: int, change: int, incident: Record
) -> None:
    event = log_event(events, index, slot, kind, change, incident.began)
    event.peak = incident.peak
    if kind == ANOMALY:
        event.peak_score = incident.peak_score
