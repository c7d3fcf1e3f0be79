"""What code outside `detect` may know of an engine."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from monitor.config.policy import Policy, Profile
from monitor.config.windows import windowed_name
from monitor.core.alert import Alert
from monitor.core.batch import Identity, Integers
from monitor.core.jit import Records, kernel_input
from monitor.core.model import Model
from monitor.detect.controls import Controls
from monitor.detect.explain import explain
from monitor.detect.incidents.alerts import AlertBuilder
from monitor.detect.incidents.opened import Opened
from monitor.detect.records import KINDS, STREAM
from monitor.detect.scorer import is_multivariate
from monitor.detect.series.catalog import JOINT, Catalog
from monitor.detect.withholding import Withholding


class EngineView:
    """Reads only. A series has a slot, which indexes `names` and `series` while it lives."""

    def __init__(self, policy: Policy) -> None:
        self._catalog = Catalog(policy)
        self._alerts = AlertBuilder(self._catalog)
        self._stream = np.zeros(1, STREAM)
        self._controls = Controls(self._catalog, self._alerts, self._stream)
        self._withholding = Withholding(self._catalog, self._controls, self._alerts)
        self.names = self._catalog.names

    def __len__(self) -> int:
        return len(self._catalog)

    @property
    def policy(self) -> Policy:
        return self._catalog.policy

    @property
    def admitted(self) -> int:
        """Rises with every new series."""
        return self._catalog.added

    @property
    def series(self) -> Records:
        """A `SERIES` record for each slot. The array moves with the next batch: do not keep it."""
        return kernel_input(self._catalog.series)

    @property
    def profiles(self) -> Records:
        """The `PROFILE` records that `series["profile"]` indexes."""
        return kernel_input(self._catalog.profile_records)

    @property
    def groups(self) -> Records:
        """The `GROUP` records that `series["family"]` indexes."""
        table = self._catalog.families.table
        return kernel_input(table.records[: table.size])

    @property
    def stream(self) -> Records:
        return kernel_input(self._stream)

    @property
    def is_shard(self) -> bool:
        """Whether other engines may have other pods of its services."""
        return self._controls.is_shard

    @property
    def withholds(self) -> bool:
        """Whether some silences wait for word from those."""
        return bool(self._withholding)

    def withheld(self) -> Integers:
        return self._withholding.slots()

    @property
    def holds_incidents(self) -> bool:
        """Whether some are open that have not paged, and that no mute excuses."""
        return self._controls.may_release

    def slots(self) -> Integers:
        return self._catalog.slots()

    def find(self, name: str) -> int | None:
        return self._catalog.find(name)

    def known_as(self, name: str) -> list[int]:
        """The slots of the series with this name, and of its windows' statistics."""
        near = (at for at, own in enumerate(self.names[:]) if own and own.startswith(name))
        return [
            slot
            for slot in near
            if name in (own := self.names[slot], windowed_name(own, self.identity(slot).labels))
        ]

    def identity(self, slot: int) -> Identity:
        return self._catalog.identity(slot)

    def is_rate(self, slot: int) -> bool:
        """Whether the series is a counter, by a rule or by its name and readings."""
        return self.profile(slot).counter or self._catalog.is_counter(slot)

    def profile(self, slot: int) -> Profile:
        return self._catalog.profile(slot)

    def is_channel(self, slot: int) -> bool:
        """Whether the series is scored as a part of another, by a multivariate detector."""
        return is_multivariate(self.profile(slot).detector) and self.identity(slot).channel != JOINT

    def with_fixed_threshold(self, slots: Integers) -> Integers:
        """Leave out multivariate series with an α, whose threshold depends on a record's width."""
        varies = [is_multivariate(each.detector) and each.alpha for each in self._catalog.profiles]
        return slots.compress(~np.array(varies, bool)[self.series["profile"][slots]])

    def open_alerts(self) -> list[Alert]:
        """The firing alert of each incident that is open."""
        return list({each.alert.id: each.alert for each in self._announced()}.values())

    def ends_an_incident(self, name: str) -> bool:
        """Whether forgetting this series would. A window's other statistics may keep one open."""
        slots, announced = set(self.known_as(name)), list(self._announced())
        kept = {each.alert.id for each in announced if each.slot not in slots}
        return any(each.alert.id not in kept for each in announced)

    def open_kinds(self) -> dict[int, list[str]]:
        """The kinds of each slot's open incidents. Several slots may share one incident."""
        kinds: dict[int, list[str]] = {}
        for opened in self._announced():
            kinds.setdefault(opened.slot, []).append(opened.alert.kind)
        return kinds

    def problems(self) -> list[str]:
        """Why some series are not being judged."""
        return []

    def explain(self, name: str) -> dict[str, Any]:
        """A series' model and settings, and why its last reading did or did not alert."""
        slot = self._slot(name)
        own = filter(None, (self._alerts.open.get((slot, kind)) for kind in range(len(KINDS))))
        incidents = [each.alert for each in self._controls.announced(own)]
        return explain(self._catalog, slot, self._catalog.export(slot), incidents)

    def export(self) -> Model:
        """What has been learned, with the thresholds of the model file that it started from."""
        policy, slots = self.policy, self.slots().tolist()
        return Model(
            detector=policy.detector,
            alpha=policy.model.alpha if policy.model else None,
            threshold=policy.model.threshold if policy.model else None,
            series={self.names[slot]: self._catalog.export(slot) for slot in slots},
        )

    def _announced(self) -> Iterable[Opened]:
        """The open incidents, but for those that are muted or tolerated."""
        return self._controls.announced(self._alerts.open.values())

    def _slot(self, name: str) -> int:
        if (slot := self.find(name)) is None:
            raise KeyError(name)
        return slot
