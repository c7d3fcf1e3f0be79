"""From a batch's names to slots, taking in new series up to the limit."""

import numpy as np

from monitor.batch import Batch, Integers, Reject
from monitor.detect.names import Slots
from monitor.detect.roster import Roster


def find_slots(roster: Roster, batch: Batch) -> tuple[Slots, Integers | None, list[Reject]]:
    """Return the admitted readings' slots, their indices unless all were, and the rest."""
    slots = roster.index.find_readings(batch)
    if (slots < 0).any():
        _admit(roster, batch, roster.index.first_strangers(batch, slots))
        slots = roster.index.find_readings(batch)
    if (slots >= 0).all():
        return slots, None, []
    admitted, refused = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
    detail = f"a new series past the limit of {roster.policy.detection.max_series:,} (max_series)"
    names = batch.series.gather(refused).to_list()
    rejects = [
        Reject("series_limit", detail, batch.locate(record), name)
        for record, name in zip(batch.record[refused].tolist(), names, strict=True)
    ]
    return slots[admitted], admitted, rejects


def _admit(roster: Roster, batch: Batch, firsts: Integers) -> None:
    firsts = firsts[: max(roster.policy.detection.max_series - len(roster), 0)]
    identities = [batch.identify(index) for index in firsts.tolist()]
    timed = (~np.isnan(batch.time[firsts])).tolist()
    roster.admit(batch.series.gather(firsts).to_list(), identities, timed)
