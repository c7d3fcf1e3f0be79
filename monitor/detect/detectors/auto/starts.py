"""Starting a model, and starting it again."""

import math

from monitor.core.jit import Record, Records, inline, kernel, rarely
from monitor.detect.departure.record import NORMAL
from monitor.detect.detectors.auto import peaks, views
from monitor.detect.detectors.auto.model import INNOVATION, RESIDUAL, STEP, SWING, VALUE
from monitor.detect.detectors.reference import model as references
from monitor.detect.detectors.reference.record import HIGH, LOW
from monitor.detect.detectors.window import WINDOW

WARM_UP = 32
YOUNG = 256
"""Readings. Until then, a model that the last readings contradict starts again."""
FIRST_TOLERANCE = 7.0


@rarely
def from_window(model: Record, gap: float, memory: float) -> None:
    """`reference.gap` comes first, since it decides the width of the seasons' slots."""
    model.reference.gap = gap or model.reference.gap
    references.start_from_window(model.reference)
    _start_views(model, memory)


@kernel
def seed(models: Records, place: int, n: int, mean: float, std: float, step: float) -> None:
    from_moments(models[place], n, mean, std, step)


@rarely
def from_moments(model: Record, n: float, mean: float, std: float, step: float) -> None:
    """Start from a level and a σ alone, taking the noise for white until it shows otherwise."""
    reference = model.reference
    for index in range(WINDOW):
        reference.window[index] = mean
    references.start(reference, mean, n, std, max(std, step))
    reference.age, reference.time = YOUNG, math.nan
    # Readings that vary by less than their step must repeat.
    reference.repeats = min((step / (2 * std)) ** 2, 1.0) if std else 1.0
    _start_views(model, references.DEFAULT_MEMORY)
    for view in (VALUE, STEP, SWING, RESIDUAL, INNOVATION):
        model.views.n[view] = min(max(n, WARM_UP), YOUNG)
    model.views.variance[RESIDUAL] = model.views.variance[INNOVATION] = 1.0
    views.review(model.views, reference)


@inline
def restart(model: Record, constant: float) -> None:
    model.departure.phase, model.departure.former_for, model.reference.age = NORMAL, 0.0, 0
    if not math.isnan(constant):
        from_moments(model, YOUNG, constant, 0.0, 0.0)


@rarely
def relearn_residuals(model: Record) -> None:
    """For a reference of a new kind, whose residuals have little in common with the old ones."""
    views.start(model.views, RESIDUAL, 0.0, 0.0)
    peaks.clear(model.peaks, RESIDUAL)
    views.review(model.views, model.reference)


@inline
def _start_views(model: Record, memory: float) -> None:
    reference = model.reference
    references.review(reference, 0.0, memory)
    views.start(model.views, 0, reference.n, reference.scale**2)
    views.review(model.views, reference)
    peaks.clear(model.peaks, 0)
    for side in (LOW, HIGH):
        model.tolerance[0, side] = model.tolerance[1, side] = FIRST_TOLERANCE
    model.departure.phase = NORMAL
