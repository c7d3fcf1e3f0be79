"""The scale on which `auto` judges a window's count: log(1 + count / 10).

Traffic changes by factors, and a fall to a tenth should show as plainly at night as by day. Near
zero the scale is linear, so that a window that is empty by chance is no outlier. No user asks for
it, so a model file has the mean and σ as counts.
"""

import math

from msgspec.structs import replace

from monitor.core.jit import inline
from monitor.core.model import SeriesFit

LINEAR_UP_TO = 10.0


@inline
def scaled(count: float) -> float:
    return math.log1p(max(count, 0.0) / LINEAR_UP_TO)


@inline
def unscaled(x: float) -> float:
    return LINEAR_UP_TO * math.expm1(max(x, 0.0))


def scaled_fit(fit: SeriesFit) -> SeriesFit:
    if fit.mean is None or fit.std is None:
        return fit
    count = max(fit.mean, 0.0)
    return replace(fit, mean=scaled.py_func(count), std=fit.std / (count + LINEAR_UP_TO), step=None)  # type: ignore[attr-defined]


def unscaled_fit(fit: SeriesFit) -> SeriesFit:
    if fit.mean is None or fit.std is None:
        return fit
    count = unscaled.py_func(fit.mean)  # type: ignore[attr-defined]
    return replace(fit, mean=count, std=fit.std * (count + LINEAR_UP_TO), step=None)
