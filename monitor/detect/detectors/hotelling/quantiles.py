"""Points of χ², indexed by degrees of freedom, since kernels cannot call scipy."""

from functools import cache

import numpy as np
from scipy.special import chdtrc, chdtri

from monitor.core.batch import Floats
from monitor.detect.detectors.hotelling.layout import MAX_CHANNELS

SHIFTED_PACE = 0.3
"""How fast covariances learn while the `SHIFT` view is beyond its `shifted` point."""

_FREEDOM = np.maximum(np.arange(MAX_CHANNELS + 1), 1)
_LEVELS = {"shifted": 0.07, "calm": 1e-2, "usual": 1e-3, "rare": 6.8e-6}


@cache
def upper_points(alpha: float) -> Floats:
    return np.asarray(chdtri(_FREEDOM, alpha), float)


QUANTILES = np.zeros(MAX_CHANNELS + 1, [(name, "f8") for name in (*_LEVELS, "kept")])
"""`kept` is the share of a Gaussian variance that is left by learning at `SHIFTED_PACE`."""
for _name, _alpha in _LEVELS.items():
    QUANTILES[_name] = upper_points(_alpha)
QUANTILES["kept"] = 1 - (1 - SHIFTED_PACE) * chdtrc(_FREEDOM + 2, QUANTILES["shifted"])
QUANTILES["kept"] /= 1 - (1 - SHIFTED_PACE) * _LEVELS["shifted"]
