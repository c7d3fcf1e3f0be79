"""The `score` detector, for values that are a model's scores already."""

import numpy as np

from monitor.core.jit import Records, kernel
from monitor.detect.incidents.tracking import is_scored, judge_score
from monitor.detect.scorer import Scorer, Work


class GivenScore(Scorer):
    dtype = np.dtype([("unused", "u1")])

    def scan(self, work: Work) -> None:
        scan(work.rows, work.series, work.profiles, work.events, self.code)


@kernel
def scan(rows: Records, table: Records, profiles: Records, events: Records, code: int) -> None:
    for index in range(len(rows)):
        row = rows[index]
        series = table[row.slot]
        if row.detector != code or not is_scored(index, row, row.slot, series, events):
            continue
        profile = profiles[series.profile]
        if profile.direction < 0:
            row.score, row.low = -row.value, -row.threshold
        else:
            row.score, row.high = row.value, row.threshold
        judge_score(index, row, series, profile, events)
