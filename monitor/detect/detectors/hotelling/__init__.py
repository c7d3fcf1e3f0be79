"""The `hotelling` detector: the numeric columns of a record, scored together.

| Stage     | Modules                      | Gives                                               |
|-----------|------------------------------|-----------------------------------------------------|
| Expect    | `residuals`, `kinds`         | Each channel's residual, from a `reference`         |
|           | `steps`, `modes`             | The machine's operating mode, and what that drives  |
| Measure   | `views`, `sweep`             | Four T²s, split by channel                          |
|           | `tails`, `jobs`              | How much of each is routine                         |
| Judge     | `judgement`                  | The score, and one incident for the machine         |
|           | `departures`, `timetable`    | A `departure` for each channel, and a missed start  |
| Learn     | `learning`, `covariance`     | Each mode's covariances, by Welford's method        |
"""

from monitor.detect.detectors.hotelling.scorer import Hotelling

__all__ = ["Hotelling"]
