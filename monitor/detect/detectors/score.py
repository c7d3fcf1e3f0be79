"""The `score` detector, for values that are a model's scores already."""

import math

import numpy as np

from monitor.core.jit import Records, kernel
from monitor.detect.incidents.tracking import settle
from monitor.detect.scorer import Scorer, Work


class GivenScore(Scorer):
    dtype = np.dtype([("unused", "u1")])

    def scan(self, work: Work) -> None:
        scan(work.rows, work.series, work.profiles, work.events, self.code)


@kernel
def scan(rows: Records, table: Records, profiles: Records, events: Records, code: int) -> None:
    for index in range(len(rows)):
        row = rows[index]
        if row.detector != code or math.isnan(row.x):
            continue
        series = table[row.slot]
        profile = profiles[series.profile]
        if profile.direction < 0:
            row.score, row.low = -row.value, -row.threshold
        else:
            row.score, row.high = row.value, row.threshold
        settle(index, row, series, profile, events, False, False)
