"""Readings that a condition holds back.

Each is a NaN whose lowest bits say why. So it survives every copy of a batch's values, and code
that knows nothing of conditions takes it for missing.
"""

import numpy as np
from numpy.typing import NDArray

from monitor.core.batch import Floats
from monitor.core.jit import inline

PAUSED, SETTLING = 1, 2
"""The condition does not hold; or it does, but not yet for as long as `settle`."""
NOTICE = 4
"""With either: no reading, only word of the change, for a series that sent nothing just then."""
RESTART = NOTICE
"""Alone: no reading, only word that the series' values now mean something else."""

_MARKED_NAN = 0x7FF8_0000_5E77_1E00
_KIND_BITS = 7


def values(kinds: NDArray[np.uint8]) -> Floats:
    return (_MARKED_NAN + kinds.astype(np.int64)).view(np.float64)


def value(kind: int) -> float:
    return float(values(np.array([kind], np.uint8))[0])


def kinds(values: Floats) -> NDArray[np.uint8]:
    """0 for each reading that was not held back.

    >>> kinds(np.array([1.0, np.nan, value(PAUSED)])).tolist()
    [0, 0, 1]
    """
    bits = values.view(np.int64)
    return np.where(bits & ~_KIND_BITS == _MARKED_NAN, bits & _KIND_BITS, 0).astype(np.uint8)


@inline
def kind_of(value: float) -> int:
    bits = np.float64(value).view(np.int64)
    return int(bits & _KIND_BITS) if bits & ~_KIND_BITS == _MARKED_NAN else 0
