"""What is kept of an incident that has fired. It is stored in pages."""

import msgspec

from monitor.core.alert import Alert, Peak


class Opened(msgspec.Struct, array_like=True, gc=False):
    slot: int
    kind: int
    began: float
    alert: Alert
    """The statistics of a window hold the same one; see `sharing`."""
    ending: Alert | None = None
    """How the incident of the statistic that `alert` names has ended, if it has."""
    own: Alert | None = None
    """What this statistic would have sent alone, where that is not `alert`."""
    closed: tuple[Peak, ...] = ()
    """Of the statistics that shared `alert`, and are back to normal."""


Open = dict[tuple[int, int], Opened]
"""By slot and kind."""
