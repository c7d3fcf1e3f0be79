"""What is kept of an incident that has fired. It is stored in pages."""

import msgspec

from monitor.core.alert import Alert


class Opened(msgspec.Struct, array_like=True, gc=False):
    slot: int
    kind: int
    began: float
    alert: Alert
    """The statistics of a window hold the same one; see `sharing`."""
    ending: Alert | None = None
    """How the incident of the statistic that `alert` names has ended, if it has."""


Open = dict[tuple[int, int], Opened]
"""By slot and kind."""
