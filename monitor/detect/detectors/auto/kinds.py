"""The constants of each view. docs/auto.md says what each view is for, and what it is worth."""

import numpy as np

KINDS = np.array(
    [
        (1.0, 5.45, -0.25, 0.0, 1.0, 0.61, 2400.0, True),  # level
        (1.0, 7.09, 0.11, 0.21, 1.0, 1.0, 600.0, False),  # step
        (0.52, 17.0, 0.33, -0.3, 0.85, 0.0, 1000.0, False),  # swing
        (0.034, 3.1, 0.24, 0.0, 0.27, 8.7, 11000.0, True),  # surge
        (0.097, 3.3, 0.0, 0.0, 0.36, 27.0, 2100.0, True),  # unrest
        (0.035, 5.4, 0.0, 0.1, 0.12, 0.28, 250.0, False),  # drift
        (1.0, 6.65, -0.24, -0.18, 1.3, 2.7, 7800.0, True),  # week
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
