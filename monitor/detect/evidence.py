"""The readings around each incident. Nothing here is part of the state, or affects an alert.

Each series has a ring of its last readings. An incident's capture starts with a copy of that ring,
takes the readings that follow, ever more thinly, and ends with those around its resolution.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitor.core.alert import Alert, Peak
from monitor.core.batch import Integers
from monitor.core.jit import Record, Records, inline, kernel, kernel_input, rarely
from monitor.core.table import Table, as_bytes
from monitor.detect.records import ROW

BEFORE, AFTER = 64, 16
UNTHINNED, PER_STRIDE = 32, 16
"""Past the first readings of an incident, the stride doubles each time that so many are kept."""
RING_BYTES = 64 << 20
NO_ROW = -1

MEASURES = ("time", "value", "expected", "low", "high", "score")
POINT = np.dtype([(name, "f4" if name == "score" else "f8") for name in MEASURES])
"""Stored in the history."""

_TRACK = np.dtype([("count", "i8"), ("capture", "i4"), ("filled", "i4")])
_CAPTURE = np.dtype(
    [
        ("next", "i4"),  # another of the same series, or 0
        ("left", "i4"),  # readings to take after the incident, or -1 while it is open
        ("kept", "i8"),
        ("waited", "i8"),  # readings in the present stride
        ("last", "i8"),  # the series' count at the last point that was kept
        ("peak_at", "i8"),  # and at the highest score of the stride
        ("peak", POINT),
    ]
)
_CHANGE = np.dtype([("row", "i8"), ("slot", "i8"), ("capture", "i8"), ("begins", "i8")])
_KEPT = np.dtype([("capture", "i4"), ("point", POINT)])
_PROGRESS = np.dtype([("row", "i8"), ("change", "i8"), ("kept", "i8")])
_ROOM = 1024
"""For what one row or change adds."""
_NO_ROWS = np.zeros(0, ROW)


class Mark(NamedTuple):
    """An alert, with the row of the batch that raised it, or `NO_ROW`, and if it fires its slot."""

    row: int
    slot: int
    alert: Alert
    is_lone: bool = False
    """It is an exceedance, which nothing will resolve."""
    peaks: tuple[Peak, ...] = ()
    """For one that resolves what a window's statistics shared."""


class Evidence:
    def __init__(self, ring_bytes: int = RING_BYTES) -> None:
        self._ring_bytes = ring_bytes
        self._tracks = Table(_TRACK)
        # Series tend to report in turn, and with slots innermost they then write side by side.
        self._ring = np.zeros((BEFORE, 0), POINT)
        self._captures = Table(_CAPTURE)
        self._captures.allocate(1)
        self._ids: dict[int, str] = {}
        self._open: dict[str, tuple[int, int]] = {}
        """The slot and the capture of each open incident."""
        self._kept = np.empty(4 * _ROOM, _KEPT)
        self._progress = np.zeros(1, _PROGRESS)

    @property
    def has_points(self) -> bool:
        return bool(self._progress["kept"][0])

    def record(self, slots: int, marks: Sequence[Mark], rows: Records = _NO_ROWS) -> None:
        """Take in a batch's rows, for an engine that has so many slots."""
        if slots > self._tracks.size:
            self._grow(slots)
        changes, progress = self._changes(marks), self._progress[0]
        progress["row"] = progress["change"] = 0
        arrays = self._tracks.records, self._ring, self._captures.records
        while not _record(kernel_input(rows), changes, *arrays, self._kept, self._progress):
            self._kept.resize(2 * len(self._kept), refcheck=False)

    def forget(self, slots: Integers) -> None:
        """For series that are gone."""
        tracks, captures = self._tracks.records, self._captures.records
        slots = slots[slots < self._tracks.size]
        linked = tracks["capture"][slots]
        while len(linked := linked[linked > 0]):
            captures["left"][linked], linked = 0, captures["next"][linked]
        tracks[slots] = 0
        self._open = {id: at for id, at in self._open.items() if captures["left"][at[1]]}

    def recent(self, slot: int) -> Records:
        """A copy of a series' ring, oldest first."""
        if slot >= self._tracks.size:
            return np.zeros(0, POINT)
        track = self._tracks.records[slot]
        counts = track["count"] - np.arange(track["filled"])[::-1]
        return self._ring[counts % len(self._ring), slot]

    def take(self) -> Iterator[tuple[str, bytes]]:
        """The points that are new since the last call, with their incident's id."""
        kept, self._kept = self._kept[: self._progress["kept"][0]], np.empty(4 * _ROOM, _KEPT)
        self._progress["kept"] = 0
        order = np.argsort(kept["capture"], kind="stable")
        places, starts = np.unique(kept["capture"][order], return_index=True)
        points = as_bytes(kept)[:, -POINT.itemsize :][order].tobytes()
        edges = (np.append(starts, len(kept)) * POINT.itemsize).tolist()
        ids = [self._ids[place] for place in places.tolist()]
        in_use = np.fromiter(self._ids, np.int64)
        self._captures.release(done := in_use[self._captures.records["left"][in_use] == 0])
        for place in done.tolist():
            del self._ids[place]
        return ((id, points[edges[at] : edges[at + 1]]) for at, id in enumerate(ids))

    def _changes(self, marks: Sequence[Mark]) -> Records:
        count = sum(mark.alert.status == "firing" and not mark.is_lone for mark in marks)
        places, changes = self._captures.allocate(count).tolist() if count else [], []
        for row, slot, alert, is_lone, _ in marks:
            if alert.status == "firing" and not is_lone and alert.id not in self._open:
                place = places.pop()
                self._ids[place], self._open[alert.id] = alert.id, (slot, place)
                changes.append((row, slot, place, True))
            elif alert.status == "resolved" and alert.id in self._open:
                changes.append((row, *self._open.pop(alert.id), False))
        self._captures.free += places
        return np.array(changes, _CHANGE)

    def _grow(self, slots: int) -> None:
        """With more series, each gets a shorter ring."""
        known, old = self._tracks.size, self._ring
        self._tracks.extend_to(slots)
        if slots <= old.shape[1]:
            return
        fitting = max(self._ring_bytes // (slots * POINT.itemsize), 1)
        depth = min(1 << fitting.bit_length() - 1, len(old))
        self._ring = np.zeros((depth, slots + slots // 4), POINT)
        tracks, columns = self._tracks.records[:known], np.arange(known)
        tracks["filled"] = np.minimum(tracks["filled"], depth)
        whole = f"V{POINT.itemsize}"
        for back in range(tracks["filled"].max(initial=0)):
            at = tracks["count"] - back
            self._ring.view(whole)[at % depth, columns] = old.view(whole)[at % len(old), columns]


def joined(parts: Sequence[bytes]) -> Records:
    """An incident's points in order. A replay captures some of them a second time."""
    points = np.frombuffer(b"".join(parts), POINT)
    if not np.isnan(points["time"]).any():
        points = points[np.unique(points.view(f"V{POINT.itemsize}"), return_index=True)[1]]
        points = points[np.argsort(points["time"], kind="stable")]
    return points.astype([(name, "f8") for name in MEASURES])


@kernel
def _record(
    rows: Records,
    changes: Records,
    tracks: Records,
    ring: Records,
    captures: Records,
    kept: Records,
    progresses: Records,
) -> bool:
    """Return False if `kept` needs more room first."""
    progress, mask = progresses[0], len(ring) - 1
    while len(kept) - progress.kept >= _ROOM:
        stop = len(rows)
        if progress.change < len(changes):
            change = changes[progress.change]
            stop = change.row + 1
            if progress.row >= stop:
                _change(change, tracks[change.slot], ring, captures, kept, progress)
                progress.change += 1
                continue
        elif progress.row == stop:
            return True
        index = progress.row
        while index < stop:
            row, index = rows[index], index + 1
            if math.isnan(row.value) and math.isnan(row.score):
                continue
            track = tracks[row.subject]
            track.count, track.filled = track.count + 1, min(track.filled + 1, mask + 1)
            point = ring[track.count & mask, row.subject]
            _copy(row, point)
            if track.capture:
                _feed(point, track, captures, kept, progress)
                break
        progress.row = index
    return False


@rarely
def _change(
    change: Record, track: Record, ring: Records, captures: Records, kept: Records, progress: Record
) -> None:
    capture, first = captures[change.capture], track.count - track.filled + 1
    if change.begins:
        capture.next, capture.left, track.capture = track.capture, -1, change.capture
    else:
        capture.left, first = AFTER, max(first, capture.last + 1, track.count - UNTHINNED + 1)
        if capture.waited and capture.peak_at < first:
            _keep(capture.peak, change.capture, kept, progress)
    for count in range(first, track.count + 1):
        _keep(ring[count & (len(ring) - 1), change.slot], change.capture, kept, progress)
    capture.last = track.count


@rarely
def _feed(point: Record, track: Record, captures: Records, kept: Records, progress: Record) -> None:
    place, previous = track.capture, 0
    while place:
        capture = captures[place]
        if capture.left > 0:
            _keep(point, place, kept, progress)
            capture.left -= 1
        else:
            _thin(point, track.count, place, capture, kept, progress)
        if capture.left:
            previous = place
        elif previous:
            captures[previous].next = capture.next
        else:
            track.capture = capture.next
        place = capture.next


@inline
def _thin(
    point: Record, count: int, place: int, capture: Record, kept: Records, progress: Record
) -> None:
    """Keep the highest score of each stride."""
    if not capture.waited or point.score > capture.peak.score:
        _copy(point, capture.peak)
        capture.peak_at = count
    capture.waited += 1
    if capture.waited >= 1 << max((capture.kept - UNTHINNED) // PER_STRIDE + 1, 0):
        _keep(capture.peak, place, kept, progress)
        capture.kept, capture.waited, capture.last = capture.kept + 1, 0, capture.peak_at


@inline
def _keep(point: Record, place: int, kept: Records, progress: Record) -> None:
    if progress.kept < len(kept):
        kept[progress.kept].capture = place
        _copy(point, kept[progress.kept].point)
        progress.kept += 1


@inline
def _copy(row: Record, point: Record) -> None:
    point.time, point.value, point.expected = row.time, row.value, row.expected
    point.low, point.high, point.score = row.low, row.high, row.score
