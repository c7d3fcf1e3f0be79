"""The likelihood-ratio test (G-test) of whether two shares agree."""

import math

from monitor.core.jit import inline

FULL_WINDOW = 300
"""Smaller windows are divided by this instead, so that chance adds no more at night than by day."""


@inline
def deviation(below: float, total: float, other_below: float, other_total: float) -> float:
    """The signed root of the G statistic for two shares: about standard normal if they agree."""
    share = (below + other_below) / (total + other_total)
    half = _divergence(below, total, share) + _divergence(other_below, other_total, share)
    return math.copysign(math.sqrt(max(2 * half, 0.0)), below / total - share)


@inline
def _divergence(below: float, total: float, share: float) -> float:
    above, result = total - below, 0.0
    if below > 0 and share > 0:
        result += below * math.log(below / (total * share))
    if above > 0 and share < 1:
        result += above * math.log(above / (total * (1 - share)))
    return result
