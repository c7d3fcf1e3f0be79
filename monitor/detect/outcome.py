"""What an engine makes of a batch."""

from typing import NamedTuple

import numpy as np

from monitor.core import pauses
from monitor.core.alert import Alert
from monitor.core.batch import Batch, Integers, Reject
from monitor.core.jit import Records


class Outcome(NamedTuple):
    batch: Batch
    """What the detectors were given: the input, after the stages."""
    rows: Records
    """A `ROW` for each reading that was admitted; with a multivariate detector, for each record.

    The series of a row is `engine.names[row["subject"]]`.
    """
    readings: Integers | None
    """The index in the batch of each row's reading, or None if there is a row for every one."""
    alerts: list[Alert]
    rejects: list[Reject]
    """The batch's own, and the readings past the limit on series."""
    read: Batch | None = None
    """The input, before the stages. None for what they give by themselves."""
    ignored: int = 0
    """How many of its readings the rule key `ignore` dropped."""

    @property
    def accepted(self) -> int:
        """How many of the input's readings no stage or limit rejected."""
        if (read := self.read) is None:
            return 0
        return max(len(read) + len(read.rejects) - len(self.rejects), 0)

    @property
    def label(self) -> Records | None:
        """`Batch.label`, for each row."""
        label = self.batch.label
        return label if label is None or self.readings is None else label[self.readings]


def joined(batch: Batch, parts: list[tuple[int, Outcome]]) -> Outcome:
    """From those of a batch's parts, each with the index of its first reading."""
    if len(parts) == 1:
        return parts[0][1]
    readings = np.concatenate(
        [
            start + (np.arange(len(each.rows)) if each.readings is None else each.readings)
            for start, each in parts
        ]
    )
    return Outcome(
        batch,
        np.concatenate([each.rows for _, each in parts], dtype=parts[0][1].rows.dtype),
        None if len(readings) == len(batch) else readings,
        [alert for _, each in parts for alert in each.alerts],
        [reject for _, each in parts for reject in each.rejects],
    )


def without_notices(
    batch: Batch, rows: Records, readings: Integers | None
) -> tuple[Records, Integers | None]:
    is_notice = pauses.kinds(batch.value if readings is None else batch.value[readings])
    is_notice &= pauses.NOTICE
    if not is_notice.any():
        return rows, readings
    kept = np.flatnonzero(is_notice == 0)
    return rows[kept], kept if readings is None else readings[kept]


def fold(rows: Records) -> tuple[Records, Integers]:
    """Keep, of each record's channels, the last, which holds the joint results."""
    shown = np.flatnonzero(rows["subject"] >= 0)
    folded = rows[shown]
    folded["alert"][np.searchsorted(shown, np.flatnonzero(rows["alert"]))] = True
    joint = folded["subject"] != folded["slot"]
    folded["value"][joint] = folded["x"][joint] = np.nan
    return folded, shown
