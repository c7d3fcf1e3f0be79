"""What an engine adds to the history with each commit."""

from collections.abc import Iterable, Sequence

import msgspec

from monitor.config.windows import STATISTIC, windowed_name
from monitor.core.alert import Alert, Peak
from monitor.core.jit import Records
from monitor.detect.evidence import NO_ROW, Evidence, Mark
from monitor.detect.incidents.opened import Opened
from monitor.detect.series.catalog import JOINT, Catalog


class Fired(msgspec.Struct, tag=True, gc=False):
    alert: Alert
    detector: str = ""
    device: str = ""
    labels: dict[str, str] = {}
    """The series' own, without those that rules add."""
    is_lone: bool = False
    windowed: str | None = None
    """For a statistic, the name of the series that it describes."""


class Resolved(msgspec.Struct, tag=True, omit_defaults=True, gc=False):
    alert: Alert
    peaks: tuple[Peak, ...] = ()


class Readings(msgspec.Struct, tag=True, gc=False):
    id: str
    points: bytes
    """`evidence.POINT` records."""


Note = Fired | Resolved | Readings


class Recorder:
    def __init__(
        self, catalog: Catalog, opened: Iterable[Opened], ring_bytes: int, are_new: bool
    ) -> None:
        """`are_new` says that the history does not have the incidents that are open already."""
        self.evidence = Evidence(ring_bytes)
        self._catalog = catalog
        self._fired: dict[str, Fired] = {}
        self._peaks: dict[str, tuple[Peak, ...]] = {}
        self.record([Mark(NO_ROW, each.slot, each.alert) for each in opened])
        self._unrecorded = list(self._fired.values()) if are_new else []

    def record(self, marks: Sequence[Mark], *rows: Records) -> None:
        catalog = self._catalog
        for _, slot, alert, is_lone, peaks in marks:
            if peaks:
                self._peaks[alert.id] = peaks
            if alert.status == "firing":
                labels, entity, channel = catalog.identity(slot)
                device = alert.series if channel == JOINT else entity
                windowed = windowed_name(alert.series, labels)
                labels = {label: text for label, text in labels.items() if label != STATISTIC}
                detector = catalog.profile(slot).detector
                self._fired[alert.id] = Fired(alert, detector, device, labels, is_lone, windowed)
        self.evidence.record(catalog.table.size, marks, *rows)

    def take(self, alerts: Sequence[Alert], with_readings: bool) -> list[Note]:
        """`alerts` are those to commit, which leaves out what a replay has raised again."""
        fired, notes = self._fired, list[Note](self._unrecorded)
        peaks, self._fired, self._peaks, self._unrecorded = self._peaks, {}, {}, []
        for alert in alerts:
            if alert.status == "firing":
                notes.append(fired.get(alert.id) or Fired(alert))
            else:
                notes.append(Resolved(alert, peaks.get(alert.id, ())))
        if with_readings and self.evidence.has_points:
            notes += (Readings(*each) for each in self.evidence.take())
        return notes
