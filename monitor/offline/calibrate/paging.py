"""Incident grouping, replayed for all thresholds in one pass over the scores.

An incident that is firing at one threshold is firing at every lower one. So the state of
`incidents.tracking` at all thresholds is one number, the level below which it is firing:

    firing[i] = max(held[i], min(firing[i - 1], the highest score of the last quiet rows))

where `held` is the lowest score over the rule's `for` period. Row i sends an alert at exactly the
thresholds in firing[i - 1] <= threshold < firing[i]. Where a detector learns, that is an
estimate, since its departures depend on the threshold; `confirm` runs the real engine.
"""

import math

import numpy as np

from monitor.core.batch import Floats, Integers
from monitor.core.jit import allocating_kernel
from monitor.detect.departure.record import MOST_QUIET_READINGS, quiet_readings
from monitor.offline.calibrate.truth import Flags


@allocating_kernel
def firing_levels(
    scores: Floats, shifted: Flags, elapsed: Floats, bounds: Integers, holds: Floats
) -> Floats:
    """For each row, the level below which its series is firing. An unscored row changes nothing."""
    levels = np.empty(len(scores))
    # The rows of the `for` period that no later one undercuts, each with its successor's time.
    lowest, outlasted = np.empty(len(scores)), np.empty(len(scores))
    recent = np.empty(MOST_QUIET_READINGS)
    for series in range(len(holds)):
        firing = loud = -math.inf
        head = tail = seen = 0
        clock = 0.0
        gaps = elapsed[bounds[series] : bounds[series + 1]]
        quiet = quiet_readings(gaps.sum() / max(len(gaps) - 1, 1))
        recent[:] = -math.inf
        for row in range(bounds[series], bounds[series + 1]):
            score = scores[row]
            if not math.isnan(score):
                clock += elapsed[row]
                loud = max(score, loud) if shifted[row] else score
                if tail > head:
                    outlasted[tail - 1] = clock
                while tail > head and lowest[tail - 1] >= loud:
                    tail -= 1
                lowest[tail] = loud
                tail += 1
                while tail - head > 1 and clock - outlasted[head] >= holds[series]:
                    head += 1
                if seen == 0:
                    began = clock
                held = lowest[head] if clock - began >= holds[series] else -math.inf

                recent[seen % quiet] = math.inf if shifted[row] else score
                seen += 1
                firing = max(held, min(firing, recent.max()))
            levels[row] = firing
    return levels
