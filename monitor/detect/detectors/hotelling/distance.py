"""Hotelling's T² of one record, in two views.

Channels are first whitened: u = W (x - mean), where W is the inverse Cholesky factor of their
covariance. With r a component's lag-1 autocorrelation and λ the smoothing rate,

    sudden    Σ (u - r u_before)² / (1 - r²)
    smoothed  Σ EWMA(u)² / [ λ/(2 - λ) (1 + φ)/(1 - φ) + wander(r) ],  φ = r (1 - λ)

Each follows χ² on as many degrees of freedom as there are channels. The second is the MEWMA of
Lowry et al. (Technometrics 34, 1992), widened for components that wander by themselves.
"""

import math

from monitor.core.batch import Floats
from monitor.core.jit import Record, Records, inline, rarely
from monitor.detect.detectors.normal import ROUNDING

SMOOTHING = 1 / 8
WANDER = 3.0
MOST_WANDER = 10.0
MOST_PERSISTENCE = 0.9999
SUDDEN_SHARE = 0.8
"""Keeps the larger of the two views from exceeding the threshold twice as often as either."""
RIDGE = 1e-9
"""The share of a channel's variance that stays its own, even if it is a copy of another."""
CLIP = 0.5 / SMOOTHING**2
"""In thresholds. One record, however wild, takes the smoothed view only half way to an alert."""


@rarely
def measure(
    present: Records, channels: Records, whitener: Floats, weight: float, threshold: float
) -> tuple[float, float]:
    """Return the smoothed and the sudden T², and move the channels' smoothed deviations on."""
    _whiten(present, channels, whitener)
    unclipped = sudden = smoothed = 0.0
    for index in range(len(present)):
        part, lagged = present[index], 0.0
        part.level = 0.0
        for other in range(index + 1):
            part.level += whitener[index, other] * present[other].deviation
            lagged += whitener[index, other] * channels[present[other].place].lagged
        persistence = _persistence(present, channels, whitener, index)
        share = channels[part.place].share
        part.sudden = part.level - persistence * lagged
        part.sudden_weight = SUDDEN_SHARE * share / (1 - persistence**2)
        part.smoothed_weight = share / (_smoothed_variance(persistence) + weight)
        sudden += part.sudden**2 * part.sudden_weight
        unclipped += part.level**2 * part.smoothed_weight

    clip = min(1.0, math.sqrt(CLIP * threshold / unclipped)) if unclipped > 0 else 1.0
    for index in range(len(present)):
        part, channel = present[index], channels[present[index].place]
        channel.lagged = clip * part.deviation
        channel.smoothed += SMOOTHING * (channel.lagged - channel.smoothed)
        part.smoothed = 0.0
        for other in range(index + 1):
            part.smoothed += whitener[index, other] * channels[present[other].place].smoothed
        smoothed += part.smoothed**2 * part.smoothed_weight
    return smoothed, sudden


@rarely
def contribution(present: Records, whitener: Floats, channel: int, sudden: bool) -> float:
    """How much of T² would go if this channel alone were corrected."""
    pull = stiffness = 0.0
    for index in range(channel, len(present)):
        part = present[index]
        weight = part.sudden_weight if sudden else part.smoothed_weight
        pull += whitener[index, channel] * weight * (part.sudden if sudden else part.smoothed)
        stiffness += whitener[index, channel] ** 2 * weight
    return (pull / math.sqrt(stiffness)) ** 2


@inline
def noise_floor(channel: Record, variance: float) -> float:
    rounding = (ROUNDING * channel.mean) ** 2
    return float(max(RIDGE * variance + channel.step**2 / 4 + rounding, 1e-200))


@inline
def _whiten(present: Records, channels: Records, whitener: Floats) -> None:
    """Fill the lower triangle by Gram-Schmidt: row i is what the earlier channels leave of i."""
    for index in range(len(present)):
        channel = channels[present[index].place]
        variance = channel.covariance[present[index].number]
        floor = noise_floor(channel, variance)
        residual = variance + floor
        for other in range(index):
            whitener[index, other] = 0.0
        whitener[index, index] = 1.0
        for earlier in range(index):
            shared = 0.0
            for other in range(earlier + 1):
                shared += whitener[earlier, other] * channel.covariance[present[other].number]
            residual -= shared**2
            for other in range(earlier + 1):
                whitener[index, other] -= shared * whitener[earlier, other]
        scale = 1 / math.sqrt(max(residual, floor))
        for other in range(index + 1):
            whitener[index, other] *= scale


@inline
def _persistence(present: Records, channels: Records, whitener: Floats, index: int) -> float:
    """1 - var(change) / 2, which is the lag-1 autocorrelation of a component of variance 1."""
    changes = 0.0
    for one in range(index + 1):
        channel, number = channels[present[one].place], present[one].number
        own = channel.change_covariance[number] / 2
        shared = (own + noise_floor(channel, channel.covariance[number])) * whitener[index, one]
        for other in range(one):
            shared += channel.change_covariance[present[other].number] * whitener[index, other]
        changes += shared * whitener[index, one]
    return min(max(1 - changes, 0.0), MOST_PERSISTENCE)


@inline
def _smoothed_variance(persistence: float) -> float:
    carried = persistence * (1 - SMOOTHING)
    wander = min(WANDER * persistence**3 / (1 - persistence) ** 2, MOST_WANDER)
    return SMOOTHING / (2 - SMOOTHING) * (1 + carried) / (1 - carried) + wander
