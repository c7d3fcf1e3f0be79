"""The kernel's step for pods, whose requests are also counted over their whole workload."""

from monitor.core.jit import Record, inline

GAPS_TO_DECIDE, UNEVEN_FOR_REQUESTS = 32, 15
"""Of the gaps between random arrivals, two in three are half or twice the one before."""


@inline
def is_request(time: float, pod: Record, total: Record) -> bool:
    """Call it before the pod takes the reading. Samples on a schedule only count the pods."""
    if total.has_begun or pod.is_score:
        return True
    if pod.gaps < GAPS_TO_DECIDE and pod.has_begun:
        # Readings that were set aside are not yet in `newest`.
        gap = abs(time - (pod.times[pod.waiting - 1] if pod.waiting else pod.newest))
        pod.uneven += not pod.last_gap / 2 < gap < 2 * pod.last_gap
        pod.gaps, pod.last_gap = pod.gaps + 1, gap
    return bool(pod.uneven >= UNEVEN_FOR_REQUESTS)
