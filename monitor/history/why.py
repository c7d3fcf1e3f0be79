"""Why an incident fired, in words."""

from monitor.core import wording
from monitor.detect.recorder import Fired


def why(fired: Fired) -> str:
    alert = fired.alert
    if alert.kind == "anomaly" and alert.score is not None and alert.threshold is not None:
        return _why_anomalous(fired, alert.score, alert.threshold)
    return {
        "limit": "The value was outside the limits that `min` and `max` set for this series.",
        "stuck": "One value repeated for far longer than this series had ever rested before.",
        "silent": "No reading came for far longer than this series' usual gap.",
        "forecast": "The trend would reach a limit within the time that `warn_before` sets.",
    }.get(alert.kind, "")


def _why_anomalous(fired: Fired, score: float, threshold: float) -> str:
    alert, by = fired.alert, f" by {fired.detector}" if fired.detector else ""
    scored = f"It was scored {wording.number(score, 4)}{by}"
    limit = f"the threshold of {wording.number(threshold, 4)}"
    if score > threshold:
        verdict = f"{scored}, above {limit}."
    else:
        verdict = f"{scored}, within {limit}, but it had been away from its level for too long."
    if alert.channels:
        return f"The channels {', '.join(alert.channels)} contributed most. {verdict}"
    if alert.value is None or alert.low is None or alert.high is None:
        return verdict
    reading = wording.against_band(alert.value, alert.low, alert.high)
    return f"The reading was {reading}. {verdict}"
