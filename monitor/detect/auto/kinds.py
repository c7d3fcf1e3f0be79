"""The constants of each view. docs/auto.md says what each view is for, and what it is worth."""

import numpy as np

KINDS = np.array(
    [
        (1.0, 4.3, -0.1, -0.1, 1.0, 0.8, 1800.0, True),  # level
        (1.0, 5.9, 0.0, 0.12, 1.0, 1.0, 1110.0, False),  # step
        (0.57, 18.0, 0.0, -0.47, 0.7, 0.0, 1000.0, False),  # swing
        (0.055, 5.4, 0.0, -0.19, 0.2, 13.0, 6000.0, True),  # surge
        (0.14, 3.2, 0.0, 0.0, 0.36, 27.0, 12000.0, True),  # unrest
        (0.027, 5.5, -0.06, 0.0, 0.15, 0.1, 180.0, False),  # drift
        (1.0, 5.69, -0.2, -0.35, 1.3, 3.8, 10000.0, True),  # week
    ],
    [
        ("rate", "f8"),  # of the moving average; 1 is the reading itself
        ("stds", "f8"),  # the band, on a rough series that is read every five minutes
        ("by_gap", "f8"),  # the exponent by which the band follows the gap between readings
        ("by_smoothness", "f8"),  # and the series' smoothness
        ("noise", "f8"),  # how far white noise moves the view, as a share of that noise
        ("cost", "f8"),  # the weight of past peaks
        ("life", "f8"),  # of a peak, in readings
        ("record", "?"),  # a record view rather than a rate view; see `tails`
    ],
)
