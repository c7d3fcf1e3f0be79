"""From a batch's names to slots, taking in new series up to the limit."""

import numpy as np

from monitor.core.batch import Batch, Integers, Reject
from monitor.core.names import Slots
from monitor.detect.series.catalog import Catalog


def find_slots(catalog: Catalog, batch: Batch) -> tuple[Slots, Integers | None, list[Reject]]:
    """Return the admitted readings' slots, their indices unless all were, and the rest."""
    slots = catalog.index.find_readings(batch)
    if (slots < 0).any():
        _admit(catalog, batch, catalog.index.first_unknown(batch, slots))
        slots = catalog.index.find_readings(batch)
    if (slots >= 0).all():
        return slots, None, []
    admitted, refused = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
    detail = f"a new series past the limit of {catalog.policy.detection.max_series:,} (max_series)"
    names = batch.series.gather(refused).to_list()
    rejects = [
        Reject("series_limit", detail, batch.locate(record), name)
        for record, name in zip(batch.record[refused].tolist(), names, strict=True)
    ]
    return slots[admitted], admitted, rejects


def _admit(catalog: Catalog, batch: Batch, firsts: Integers) -> None:
    firsts = firsts[: max(catalog.policy.detection.max_series - len(catalog), 0)]
    identities = [batch.identify(index) for index in firsts.tolist()]
    timed = (~np.isnan(batch.time[firsts])).tolist()
    catalog.admit(batch.series.gather(firsts).to_list(), identities, timed)
