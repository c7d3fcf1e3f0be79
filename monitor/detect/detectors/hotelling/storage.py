"""Where joint models are kept: each has a run of channels, and a run of cells for its matrices."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from monitor.core.jit import Records
from monitor.core.table import Table, as_bytes
from monitor.detect.detectors.hotelling.layout import CHANNEL, GROUP, MODE_COUNT, VIEW_COUNT

Stored = tuple[list[str], bytes, bytes, bytes]


class Joint(NamedTuple):
    """One model. Its arrays may be views of a `Store`, which last until that next grows."""

    names: list[str]
    group: Records
    """Of one record."""
    channels: Records
    matrices: Records

    @classmethod
    def blank(cls, names: list[str]) -> "Joint":
        size = len(names)
        return cls(names, np.zeros(1, GROUP), np.zeros(size, CHANNEL), np.zeros(_shape(size)))

    @classmethod
    def decode(cls, stored: Stored) -> "Joint":
        """Raises `ValueError` if the parts do not fit together."""
        joint = cls.blank(list(stored[0]))
        for records, content in ((joint.group, stored[1]), (joint.channels, stored[2])):
            as_bytes(records)[:] = np.frombuffer(content, np.uint8).reshape(as_bytes(records).shape)
        used = joint.matrices[joint.modes_in_use()]
        joint.matrices[joint.modes_in_use()] = np.frombuffer(stored[3]).reshape(used.shape)
        return joint

    def encode(self) -> Stored:
        group = as_bytes(self.group).copy()
        group.view(GROUP)[["first_channel", "first_cell"]] = 0
        matrices = self.matrices[self.modes_in_use()]
        return self.names, group.tobytes(), as_bytes(self.channels).tobytes(), matrices.tobytes()

    def modes_in_use(self) -> Records:
        return self.group["modes"]["n"][0] > 0

    def widened(self, names: list[str]) -> "Joint":
        """With more channels, which have seen nothing."""
        wider, size = Joint.blank(self.names + names), len(self.names)
        as_bytes(wider.group)[:] = as_bytes(self.group)
        as_bytes(wider.channels)[:size] = as_bytes(self.channels)
        wider.matrices[..., :size, :size] = self.matrices
        wider.group["modes"]["stale"] = True
        return wider


class Store:
    def __init__(self, groups: Table) -> None:
        self.groups, self.channels, self.cells = (
            groups,
            Table(CHANNEL),
            Table(np.dtype([("value", "f8")])),
        )
        self.names: dict[int, list[str]] = {}
        self._free: dict[int, list[tuple[int, int]]] = defaultdict(list)
        """By the number of channels: the first channel and the first cell of each free run."""

    def add(self, joint: Joint) -> int:
        place = int(self.groups.allocate(1)[0])
        self.put(place, joint)
        return place

    def get(self, place: int) -> Joint:
        group, shape = self.groups.records[place : place + 1], _shape(len(self.names[place]))
        channels = self.channels.records[group["first_channel"][0] :][: shape[-1]]
        cells = self.cells.records["value"][group["first_cell"][0] :][: np.prod(shape)]
        return Joint(self.names[place], group, channels, cells.reshape(shape))

    def put(self, place: int, joint: Joint) -> None:
        """`joint` must not be a view of this store."""
        self._vacate(place)
        size = len(joint.names)
        if self._free[size]:
            channel, cell = self._free[size].pop()
        else:
            channel, cell = self.channels.size, self.cells.size
            self.channels.extend_to(channel + size)
            self.cells.extend_to(cell + joint.matrices.size)
        as_bytes(self.groups.records)[place] = as_bytes(joint.group)
        self.groups.records[["first_channel", "first_cell", "size"]][place] = channel, cell, size
        as_bytes(self.channels.records)[channel : channel + size] = as_bytes(joint.channels)
        self.cells.records["value"][cell : cell + joint.matrices.size] = joint.matrices.ravel()
        self.names[place] = joint.names

    def remove(self, place: int) -> None:
        self._vacate(place)
        self.groups.release(np.array([place]))

    def _vacate(self, place: int) -> None:
        if names := self.names.pop(place, None):
            group = self.groups.records[place]
            self._free[len(names)].append((int(group["first_channel"]), int(group["first_cell"])))


def _shape(size: int) -> tuple[int, ...]:
    return MODE_COUNT, VIEW_COUNT, 2, size, size
