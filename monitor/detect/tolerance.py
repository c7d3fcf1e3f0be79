"""Which incidents are like one that was judged a false alarm."""

import math

import msgspec

from monitor.core.alert import Alert, Peak, side_of
from monitor.core.commands import Verdict

LARGER = 2.0
"""In deviations, of which a score is the square."""
SMALLER = 10.0
LONGER = 2.0
LEAST_READINGS = 16
"""A false alarm counts as having lasted so long."""
LARGER_EXCESS = 1.5
"""For scores that were given, and so have no scale but their distance from the threshold."""
TOLERATED_KINDS = ("anomaly", "stuck", "silent")
"""A limit is its owner's rule, and always holds."""


class Tolerance(msgspec.Struct, kw_only=True, frozen=True):
    id: str
    """Of the incident that it was taken from, which stays quiet for as long as it is no larger."""
    series: str
    kind: str
    highest: float
    lowest: float = -math.inf
    longest: float = math.inf
    side: int = 0
    channels: list[str] | None = None
    is_lasting: bool = True
    """Otherwise it is for that incident alone."""
    is_beside: bool = False
    """It excuses a window's statistic only while that shares the alert of another."""

    def covers(self, alert: Alert) -> bool:
        """Whether an incident that begins with this alert is alike so far."""
        score = alert.score if alert.kind == "anomaly" else None
        return (
            self.is_lasting
            and alert.kind == self.kind
            and (score is None or self.lowest <= score <= self.highest)
            and (score is None or self.side * side_of(alert) >= 0)
            and set(alert.channels or ()) <= set(self.channels or ())
        )

    def still_covers(self, alert: Alert, lasted: float, score: float, side: int) -> bool:
        """The same, later in the incident. `lasted` and `score` may be NaN."""
        if alert.id == self.id:
            return not score > self.highest
        is_beyond = score > self.highest or lasted > self.longest or self.side * side < 0
        return self.covers(alert) and not is_beyond


def highest_like(peak: float, threshold: float, detector: str) -> float:
    if detector == "score":
        return threshold + LARGER_EXCESS * max(peak - threshold, 0.0)
    return LARGER**2 * max(peak, threshold)


def longest_like(lasted: float, gap: float) -> float:
    return math.inf if math.isnan(lasted) else LONGER * max(lasted, LEAST_READINGS * gap)


def longest_beside(peak: Peak, gap: float) -> float:
    """With no minimum, since 32 windows may be most of a day."""
    return LONGER * (max(0.0, peak.lasted) + gap)


def tolerance_beside(id: str, peak: Peak, threshold: float, detector: str, gap: float) -> Tolerance:
    """For a statistic that took part in a false alarm which named another."""
    return Tolerance(
        id=id,
        series=peak.series,
        kind=peak.kind,
        highest=highest_like(peak.peak_score, threshold, detector),
        longest=longest_beside(peak, gap),
        side=peak.side,
        is_beside=True,
    )


def tolerance_of(verdict: Verdict, threshold: float, detector: str, gap: float) -> Tolerance:
    return Tolerance(
        id=verdict.id,
        series=verdict.series,
        kind=verdict.kind,
        highest=highest_like(verdict.peak_score, threshold, detector),
        lowest=-math.inf if detector == "score" else verdict.first_score / SMALLER**2,
        longest=longest_like(verdict.until - verdict.since, gap),
        side=verdict.side,
        channels=verdict.channels,
    )
