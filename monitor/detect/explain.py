"""Why a series' last reading did or did not alert."""

import math
from typing import Any

import msgspec

from monitor.config.policy import Profile
from monitor.core.alert import Alert
from monitor.core.jit import Record
from monitor.core.model import SeriesFit
from monitor.core.wording import rfc3339, span
from monitor.detect.records import CLOSED, PENDING
from monitor.detect.series.catalog import Catalog


def explain(catalog: Catalog, slot: int, fit: SeriesFit, incidents: list[Alert]) -> dict[str, Any]:
    series, profile = catalog.series[slot], catalog.profile(slot)
    return {
        "series": catalog.names[slot],
        "labels": catalog.identity(slot).labels,
        "detector": profile.detector,
        "readings": int(series["count"]),
        "model": {"n": fit.n, "mean": fit.mean, "std": fit.std},
        "time": rfc3339(float(series["latest"])),
        "value": float(series["raw"]),
        "score": float(series["score"]),
        "threshold": float(series["threshold"]),
        "why": _why(series, profile, any(each.kind == "anomaly" for each in incidents)),
        "incidents": msgspec.to_builtins(incidents),
        "settings": msgspec.to_builtins(profile),
    }


def _why(series: Record, profile: Profile, has_paged: bool) -> str:
    incident = series["anomaly"]
    if series["paused"]:
        return "Not scored: its `when` does not hold, or the channel that it names has not come."
    if math.isnan(series["score"]) and profile.maintenance:
        return "Not scored: the series is in a maintenance window, or its model is warming up."
    if math.isnan(series["score"]):
        return f"Not scored yet: the model is warming up, with {series['count']} readings so far."
    exceeds = series["score"] > series["threshold"]
    verdict = (
        f"The score {series['score']:.4g} is {'above' if exceeds else 'not above'} "
        f"the threshold {series['threshold']:.4g}"
    )
    if incident["phase"] == CLOSED:
        ignored = series["score"] == 0 and profile.direction != "both"
        return verdict + (f": only {profile.direction} values count." if ignored else ".")
    if incident["phase"] == PENDING:
        waited = f"{span(incident['lasted'])} of the {span(profile.hold)}"
        return f"{verdict}, but it has lasted only {waited} that `for` asks."
    if not (has_paged or profile.every_exceedance):
        return f"{verdict}. Its incident is muted, accepted or like a false alarm, so it is quiet."
    if incident["length"] == 1 or (exceeds and profile.every_exceedance):
        return f"{verdict}, so it alerted."
    return f"{verdict}. An incident is open already, until the value is back to normal."
