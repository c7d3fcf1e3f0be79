"""Values that keep growing, as a counter's do, have no distribution to drift from."""

from monitor.core.jit import Record, inline

STEADY = 0.9
"""Of the windows of a series that does not grow, about 0.6 rise."""
FEWEST_MOVES, MOST_MOVES, SLOW_WINDOWS = 12, 2000, 32


@inline
def is_steady(reference: Record) -> bool:
    """Against a fitted reference, growth is drift."""
    has_grown = reference.moves >= FEWEST_MOVES and reference.rising > STEADY
    return bool(has_grown and not reference.is_fitted)


@inline
def has_reset(window: Record, reference: Record) -> bool:
    """Whether a window holds a counter's values from both before and after a reset."""
    is_split = 0 <= window.min < reference.last_mean / 2 and window.max >= reference.last_mean
    return bool(is_split and is_steady(reference))


@inline
def note(window: Record, reference: Record) -> None:
    if window.count == window.missing:
        return
    mean = window.sum / (window.count - window.missing)
    if not reference.moves:
        reference.moves, reference.rising, reference.slow_mean = 1, 1.0, mean
    elif mean != reference.last_mean:
        reference.moves = min(reference.moves + 1, MOST_MOVES)
        is_rise = mean > min(reference.last_mean, reference.slow_mean)
        reference.rising += (is_rise - reference.rising) / reference.moves
    reference.slow_mean += (mean - reference.slow_mean) / SLOW_WINDOWS
    reference.last_mean = mean
