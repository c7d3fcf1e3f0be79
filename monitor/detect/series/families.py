"""The table of groups and families, which `core.group_names` defines and `turnover` keeps up."""

import math
from collections.abc import Iterator, Sequence
from hashlib import blake2b

import numpy as np

from monitor.core.batch import Floats, Integers
from monitor.core.clocks import DAY
from monitor.core.group_names import DEPLOYED, NUMBERED, family_key, group_name, is_placed
from monitor.core.jit import Records
from monitor.core.table import Table
from monitor.detect.records import ENDED, GROUP, REPLACED, REPORTING
from monitor.detect.series.turnover import SPARED_FOR

MOST_GROUPS = 65_536
CROWDED = 49_152
"""From here on a family's new groups share one place, so that no one family takes them all."""
KEEP_REPLACED = 3600.0
"""Seconds. A series that was replaced need not wait for `expire_after`."""
WATCH_DROPPED = 8.0 * DAY
"""Long enough for a weekly job to return."""


class Families:
    """A series' `family` is its group's place in `table`. Place 0 is for those that have none."""

    def __init__(self, stored: bytes = b"") -> None:
        self.table = Table(GROUP)
        places = self.table.allocate(len(stored) // GROUP.itemsize or 1)
        if stored:
            self.table.load(places, stored)
        self._index()

    def dump(self) -> bytes:
        return self.table.dump(np.arange(self.table.size))

    def join(self, names: Sequence[str]) -> list[int]:
        known: dict[tuple[str, int], int] = {}
        places = [
            known.get(group) or known.setdefault(group, self._place(*group))
            for group in map(group_name, names)
        ]
        records = self.table.records
        for at in np.flatnonzero(records["dropped"][places]).tolist():
            if (group := records[places[at]])["dropped"] == _key(names[at]):
                group["kept_until"] = max(group["kept_until"], group["dropped_seen"] + SPARED_FOR)
        return places

    def regroup(self, names: Sequence[str], series: Records) -> None:
        """For series that were stored without groups."""
        places = np.array(self.join(names), np.int64)
        series["family"], records = places, self.table.records
        records["first_began"][places] = 0.0
        np.maximum.at(records["seen"], places, series["seen"])
        np.maximum.at(records["family"]["seen"], records["head"][places], series["seen"])

    def with_heads(self, places: Integers) -> Integers:
        """The records that readings in these groups change."""
        return np.union1d(places, self.table.records["head"][places]).astype(np.int64)

    def clocks(self) -> Iterator[Floats]:
        """The columns that hold times on the stream's clock."""
        return _clocks(self.table.records)

    def copy_from(self, other: "Families", theirs: Integers, places: Integers, lead: float) -> None:
        """Take over the groups that are new here, from a clock that is `lead` seconds behind."""
        records, source = self.table.records, other.table.records.copy()
        for column in _clocks(source):
            column += lead
        is_new = (places > 0) & (theirs > 0) & (records["members"][places] == 0)
        places, copied = places[is_new], source[theirs[is_new]]
        heads, families = records["head"][places], source["family"][copied["head"]]
        for field in ("key", "kind", "placed", "mixed", "head", "family"):
            copied[field] = records[field][places]
        records[places] = copied
        families["key"] = records["family"]["key"][heads]
        is_new = ~records["family"]["established"][heads]
        records["family"][heads[is_new]] = families[is_new]

    def recount(self, series: Records) -> None:
        """After series were added or removed by other means than their own readings."""
        size, places = self.table.size, series["family"]
        records = self.table.records[:size]
        reporting = places[(series["count"] > 0) & (series["ending"] == REPORTING)]
        records["members"] = np.bincount(reporting, minlength=size)
        records["ended"] = np.bincount(places[series["ending"] == ENDED], minlength=size)
        records["family"]["members"] = np.bincount(records["head"], records["members"], size)
        is_used = np.bincount(places, minlength=size) > 0
        is_used[records["head"][is_used]] = True
        records[~is_used] = 0
        self._index()

    def kept_for(self, series: Records, clock: float) -> Floats:
        """For how many seconds without a reading each model is worth keeping."""
        kept, replaced = np.full(len(series), math.inf), series["ending"] == REPLACED
        own = series[replaced]
        groups = self.table.records[own["family"]]
        # A pod that lived for minutes has little to lose, and many more follow it within the hour.
        lived = np.where(groups["kind"] >= DEPLOYED, own["count"] * own["gap"], math.inf)
        is_spared = groups["kept_until"] > clock
        kept[replaced] = np.where(is_spared, math.inf, np.fmin(lived / 2, KEEP_REPLACED))
        return kept

    def note_dropped(self, names: Sequence[str], series: Records) -> None:
        """Remember one replaced series of each group. If it returns, the others are kept a while.

        Series that report in bursts would otherwise be dropped before each next one, for ever.
        """
        places, firsts = np.unique(series["family"], return_index=True)
        for place, at in zip(places.tolist(), firsts.tolist(), strict=True):
            group, seen = self.table.records[place], series["seen"][at]
            if place and (not group["dropped"] or seen > group["dropped_seen"] + WATCH_DROPPED):
                group["dropped"], group["dropped_seen"] = _key(names[at]), seen

    def _index(self) -> None:
        records = self.table.records[: self.table.size]
        keys, family_keys = records["key"].tolist(), records["family"]["key"].tolist()
        self._places = {key: place for place, key in enumerate(keys) if key}
        self._heads = {key: place for place, key in enumerate(family_keys) if key}
        self.table.free = [place for place in range(len(keys) - 1, 0, -1) if not keys[place]]

    def _place(self, group: str, kind: int) -> int:
        if not group:
            return 0
        if place := self._places.get(key := _key(f"{kind}{group}")):
            return place
        head = self._heads.get(family := _key(family_key(group)), 0)
        if is_mixed := len(self._places) >= CROWDED and head > 0:
            key = family
        if key in self._places or len(self._places) >= MOST_GROUPS - 1:
            return self._places.get(key, head)
        place = self._places[key] = self.table.free.pop() if self.table.free else self.table.size
        self.table.extend_to(place + 1)
        record = self.table.records[place]
        record["key"], record["head"], record["born"] = key, head or place, -math.inf
        record["first_began"] = math.inf
        record["kind"], record["placed"], record["mixed"] = kind, is_placed(group), is_mixed
        if not head:
            self._heads[family], own = place, record["family"]
            own["key"], own["born"] = family, -math.inf
            own["moved"] = own["restarted"] = own["handed_over"] = -math.inf
        return place


def comes_and_goes(groups: Records, places: Integers | int | slice = slice(None)) -> Records:
    """Whether these groups are of pods or machines, or of a family that has had new members."""
    births = groups["family"]["births"][groups["head"][places]]
    return (groups["kind"][places] != NUMBERED) | (births > 0)


def _key(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), "little")


def _clocks(groups: Records) -> Iterator[Floats]:
    yield from (groups[field] for field in ("seen", "born", "dropped_seen", "kept_until"))
    for field in ("seen", "born", "moved", "restarted", "handed_over"):
        yield groups["family"][field]
