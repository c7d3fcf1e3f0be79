"""Quantiles in bounded memory: a t-digest (Dunning and Ertl, 2019).

Unlike a sketch with logarithmic buckets, it is as accurate at any offset and in any unit.
"""

import math

from monitor.core.jit import Record, inline, rarely

_ANGLE = math.pi / 2 / 38
"""A centroid spans no more than this of arcsin √share, so those in the tails are the smallest."""


@inline
def sort_buffer(window: Record, merged: Record) -> None:
    """Put a window's buffer in `merged`. Counting ranks has no branch to mispredict."""
    buffer, size = window.buffer, window.buffered
    merged.ties[:size] = 0
    for at in range(size):
        value, rank = buffer[at], 0
        for other in range(size):
            rank += buffer[other] < value
        merged.means[rank + merged.ties[rank]], merged.weights[at] = value, 1.0
        merged.ties[rank] += 1
    merged.size = merged.total = size


@rarely
def merge(merged: Record, digest: Record, factor: float) -> None:
    """Add a digest's centroids, with their weights times `factor`."""
    own, other, means, weights = merged.size - 1, digest.size - 1, merged.means, merged.weights
    merged.size += digest.size
    for at in range(digest.size):
        merged.total += factor * digest.weights[at]
    while own >= 0 and other >= 0:
        is_own = means[own] > digest.means[other]
        own_weight, other_weight = weights[own], factor * digest.weights[other]
        means[own + other + 1] = max(means[own], digest.means[other])
        weights[own + other + 1] = own_weight if is_own else other_weight
        own, other = own - is_own, other - (not is_own)
    for at in range(other + 1):
        means[at], weights[at] = digest.means[at], factor * digest.weights[at]


@rarely
def compress(merged: Record, digest: Record) -> None:
    angle = 0.0 if merged.size <= len(digest.means) else _ANGLE
    while not _fits(merged, digest, math.sin(angle), math.cos(angle)):
        angle *= 1.1


@inline
def _fits(merged: Record, digest: Record, sine: float, cosine: float) -> bool:
    at, size, passed = 0, 0, 0.0
    while at < merged.size:
        if size == len(digest.means):
            return False
        root, rest = math.sqrt(passed), math.sqrt(max(merged.total - passed, 0.0))
        is_last = rest * cosine <= root * sine
        room = (merged.total if is_last else (root * cosine + rest * sine) ** 2) - passed
        # Summed from the first, so that the mean of equal values is exactly that value.
        first, excess, weight = merged.means[at], 0.0, merged.weights[at]
        at += 1
        while at < merged.size and weight + merged.weights[at] <= room:
            excess += (merged.means[at] - first) * merged.weights[at]
            weight += merged.weights[at]
            at += 1
        digest.means[size], digest.weights[size] = first + excess / weight, weight
        size, passed = size + 1, passed + weight
    digest.size = size
    return True


@rarely
def rank(merged: Record, value: float) -> tuple[float, float]:
    """How many readings are below a value, and by how many that may be wrong."""
    at, below = 0, 0.0
    while at < merged.size and merged.means[at] < value:
        at, below = at + 1, below + merged.weights[at]
    if not 0 < at < merged.size:
        return below, 0.0
    return below, (max(merged.weights[at - 1], merged.weights[at], 1.0) - 1) / 2


@rarely
def quantile(merged: Record, share: float, lowest: float, highest: float) -> float:
    """Linear between ranks. While each centroid is one reading, that is numpy's default."""
    wanted, passed, rank, value = share * (merged.total - 1), 0.0, 0.0, lowest
    for at in range(merged.size + 1):
        next_rank, next_value = merged.total - 1, highest
        if at < merged.size:
            next_rank, next_value = passed + (merged.weights[at] - 1) / 2, merged.means[at]
            passed += merged.weights[at]
        if wanted < next_rank:
            return float(value + (next_value - value) * (wanted - rank) / (next_rank - rank))
        rank, value = next_rank, next_value
    return highest
