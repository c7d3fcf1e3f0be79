"""A shard's `silent` alerts, which wait for word of a service's other pods. See `presence`."""

from collections.abc import Iterable

import numpy as np

from monitor.core.alert import Alert
from monitor.core.batch import Integers
from monitor.detect.controls import Controls
from monitor.detect.evidence import Mark
from monitor.detect.incidents.alerts import AlertBuilder, Event
from monitor.detect.records import FIRED, RECOVERED, SILENT
from monitor.detect.series.catalog import Catalog
from monitor.detect.series.families import comes_and_goes


class Withholding:
    def __init__(self, catalog: Catalog, controls: Controls, alerts: AlertBuilder) -> None:
        self._catalog, self._controls, self._alerts = catalog, controls, alerts

    def __bool__(self) -> bool:
        return self._controls.is_shard and self._controls.has_unannounced

    def slots(self) -> Integers:
        waiting = self._controls.unannounced() if self else ()
        return np.sort(np.array([each.slot for each in waiting], np.int64))

    def keeps(self, event: Event, built: Iterable[Alert]) -> bool:
        """Hold back the alerts of this event, if they must wait."""
        if not (event.kind == SILENT and event.change == FIRED and self._controls.is_shard):
            return False
        catalog = self._catalog
        if waits := comes_and_goes(
            catalog.families.table.records, catalog.series["family"][event.slot]
        ):
            self._controls.withhold(built)
        return bool(waits)

    def before(self, event: Event) -> list[Mark]:
        """A series that comes back was not replaced, so its silence was news after all."""
        is_back = event.kind == SILENT and event.change == RECOVERED
        return self.release([event.slot]) if is_back and self else []

    def release(self, slots: Iterable[int]) -> list[Mark]:
        incidents = filter(None, (self._alerts.open.get((slot, SILENT)) for slot in slots))
        return [mark for opened in incidents for mark in self._controls.announce(opened)]
