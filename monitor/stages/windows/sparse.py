"""A rise in the rate of a counter whose events are too few for any one window to show it.

Each reading is a trial, and a hit if the counter rose: so neither its units nor a burst between two
readings matter. A CUSUM (Page, 1954) adds up the log-likelihood ratio of a tripled rate. What is
expected comes from `hourly`. The evidence is divided by how much more than binomially the hits have
varied, as in a quasi-likelihood.
"""

import math

from monitor.core.clocks import DAY
from monitor.core.jit import Record, inline, rarely
from monitor.stages.windows import hourly
from monitor.stages.windows.drift import ACCEPT_MARGIN
from monitor.stages.windows.records import HOURS

FACTOR = 3.0
WEEKS_TO_A_FALSE_PAGE, CHANCES_PER_HIT = 50, 0.2
"""The threshold is the logarithm of how many hits there are in so long, times the second."""
FEWEST_TO_BEGIN, FEWEST_TO_END = 3, 7
"""Windows. One burst is for `mean` to judge."""
BLOCK_HITS, MOST_BLOCKS, LARGEST_SQUARE = 8.0, 200, 24.0
FIRST_DISPERSION, FIRST_BLOCKS, DISPERSION_MARGIN = 2.0, 4, 1.8
UPPER_WEIGHT, SQUARE_VARIANCE = 1.7, 3.5
JUST_RISEN = 1e-3
SHOWN_WITHIN = 5.0
"""Of the threshold. Below that it no longer shows, but soon would again."""
LEAST_RATIO, RATIO_HITS, RATIO_STEP = 1.5, 48.0, 1.6
SIZE_WINDOWS, LARGEST_SIZE_STEP, SIZE_RANGE, MOST_IN_HITS = 32, 3.0, 100.0, 1e12
EXPLAINS_FOR, EXPLAINED_STDS, MOST_MISSED = 3 * DAY, 5.0, 12.0
"""The mean's model takes a rise for a slow drift, and needs days to accept it or to see it end."""


@rarely
def measure(window: Record, own: Record, end: float, spec: Record) -> float:
    """Take in a closed window. If the rate has risen, return it over the usual one, or else 0."""
    trials, hits = float(window.count - window.missing), float(window.positive)
    if not trials:
        return 0.0
    hour = math.floor((end - spec.width / 2) / (DAY / HOURS)) % HOURS
    if hour != own.hour or not own.hourly.age or spec.width >= DAY:
        _enter_hour(own, hour, spec)
    hourly.note(own.hourly, hits / trials, spec)
    own.explains_for = max(own.explains_for - spec.width, 0.0)
    own.missed = 0.0 if hits else own.missed + trials * own.risen_share / FACTOR
    if own.share:
        _add_evidence(own, hits, _in_hits(window, own), trials)
    if not own.risen_for:
        own.hourly.hits[hour] += hits
        own.hourly.trials[hour] += trials
        if hits:
            _learn_size(own, window.sum / hits)
        return 0.0
    own.risen_for, own.explains_for = own.risen_for + spec.width, EXPLAINS_FOR
    own.risen_share = FACTOR * own.share
    if own.risen_for > max(ACCEPT_MARGIN * spec.accept_after, 16 * spec.width):
        _relearn(own)
    if own.evidence <= max(own.threshold - SHOWN_WITHIN, 0.0):
        return 0.0
    if not _is_like_rise(window, own):  # It is far worse, which must show at once.
        return float(_in_hits(window, own) / (trials * own.share))
    return _shown_ratio(own)


@inline
def _shown_ratio(own: Record) -> float:
    """It moves in steps, so that a rise which is steady looks so to the detector."""
    ratio = max(own.recent_hits / own.recent_expected, LEAST_RATIO)
    if ratio > RATIO_STEP * own.ratio:  # What is still getting worse is not relearned.
        own.ratio, own.risen_for = ratio, JUST_RISEN
    elif RATIO_STEP * ratio < own.ratio:
        own.ratio = ratio
    return float(own.ratio)


@inline
def explains(window: Record, own: Record) -> bool:
    """Whether the window just measured is like those of a rise that has paged, or those before."""
    return bool(own.explains_for > 0 and own.missed < MOST_MISSED and _is_like_rise(window, own))


@inline
def _is_like_rise(window: Record, own: Record) -> bool:
    expected = own.risen_share * (window.count - window.missing)
    most = expected + EXPLAINED_STDS * math.sqrt(expected * _dispersion(own)) + 1
    return bool(_in_hits(window, own) <= most)


@inline
def _in_hits(window: Record, own: Record) -> float:
    """How many hits of the usual size a window's rise is worth."""
    return float(min(window.sum / own.hit_size, MOST_IN_HITS))


@inline
def _learn_size(own: Record, size: float) -> None:
    """No wild reading moves it far, nor holds it up if it was the first."""
    if own.hit_size:
        step = min(size / own.hit_size - 1, LARGEST_SIZE_STEP)
        own.hit_size = min(own.hit_size * (1 + step / SIZE_WINDOWS), SIZE_RANGE * size)
    else:
        own.hit_size = size


@inline
def forget(own: Record) -> None:
    own.explains_for = own.hit_size = 0.0
    _relearn(own)


@inline
def _relearn(own: Record) -> None:
    hourly.forget(own.hourly)
    own.share = own.evidence = own.risen_for = own.squares = own.blocks = 0.0
    own.block_excess = own.block_variance = own.recent_hits = own.recent_expected = own.ratio = 0.0


@inline
def _add_evidence(own: Record, hits: float, worth: float, trials: float) -> None:
    usual, tripled = own.share, 1 - (1 - own.share) ** FACTOR
    for_hits = hits * math.log(tripled / usual)
    ratio = for_hits + (trials - hits) * (FACTOR - 1) * math.log(1 - usual)
    step = min(ratio / _dispersion(own), own.threshold / FEWEST_TO_BEGIN)
    if own.risen_for:  # In the hour of a job, more is expected than most of its windows have.
        step = max(step, -own.threshold / FEWEST_TO_END * min(own.hourly.mean / usual, 1.0))
    kept = 1 / (1 + trials * usual / RATIO_HITS) if own.evidence else 0.0
    own.recent_hits = kept * own.recent_hits + min(worth, FACTOR * trials)
    own.recent_expected = kept * own.recent_expected + trials * usual
    own.evidence = max(own.evidence + step, 0.0)
    if own.evidence >= own.threshold:
        own.evidence, own.risen_for = own.threshold, max(own.risen_for, JUST_RISEN)
    elif not own.evidence:
        own.risen_for = own.ratio = 0.0
    if not own.risen_for:
        _learn_dispersion(own, hits - trials * usual, trials * usual * (1 - usual))


@inline
def _dispersion(own: Record) -> float:
    """What chance explains is left out. The rest counts for more, as it may outlast a block."""
    blocks = own.blocks + FIRST_BLOCKS
    mean = (own.squares + FIRST_BLOCKS * FIRST_DISPERSION) / blocks
    excess = mean - 1 - math.sqrt(SQUARE_VARIANCE / blocks)
    return float(1 + DISPERSION_MARGIN * max(excess, 0.0))


@inline
def _learn_dispersion(own: Record, excess: float, variance: float) -> None:
    """Over blocks about as long as it takes to see a tripling. The upper tail matters most."""
    own.block_excess += excess
    own.block_variance += variance
    if own.block_variance >= BLOCK_HITS:
        weight = UPPER_WEIGHT if own.block_excess > 0 else 2 - UPPER_WEIGHT
        square = min(weight * own.block_excess**2 / own.block_variance, LARGEST_SQUARE)
        kept = 1 - 1 / MOST_BLOCKS
        own.squares, own.blocks = kept * own.squares + square, kept * own.blocks + 1
        own.block_excess = own.block_variance = 0.0


@inline
def _enter_hour(own: Record, hour: int, spec: Record) -> None:
    """Fix the share of hits to expect, or 0 if the series is not one to judge."""
    own.hour, own.share = hour, 0.0
    if own.risen_for or hourly.is_sparse(own.hourly, spec):
        own.share = hourly.share_at(own.hourly, hour)
    if own.share:
        a_week = 7 * hourly.hits_a_day(own.hourly)
        own.threshold = math.log(CHANCES_PER_HIT * WEEKS_TO_A_FALSE_PAGE * a_week)
    else:
        own.evidence = own.risen_for = own.ratio = 0.0
    if not own.risen_for:
        hourly.fade(own.hourly, hour)
