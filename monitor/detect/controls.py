"""What commands do to an engine's alerts: mutes, false alarms and levels that were accepted.

Detection goes on as ever, so that a model does not learn a muted fault. An incident that must not
page is held: it is open, but nobody is told. If it outlasts its excuse, it fires with a new id.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from hashlib import blake2b
from operator import attrgetter

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from monitor.config.policy import glob
from monitor.config.windows import STATISTIC, windowed_name
from monitor.core import wording
from monitor.core.alert import Alert, Peak, Reason
from monitor.core.batch import Position
from monitor.core.commands import Accept, Command, Mute, Undo, Verdict
from monitor.core.jit import Record, Records
from monitor.core.text import quoted_if_escaped
from monitor.detect.evidence import NO_ROW, Mark
from monitor.detect.incidents import sharing
from monitor.detect.incidents.alerts import AlertBuilder, Event
from monitor.detect.incidents.opened import Opened
from monitor.detect.records import ANOMALY, FIRED, LIMIT, SILENT
from monitor.detect.series.catalog import Catalog
from monitor.detect.tolerance import (
    TOLERATED_KINDS,
    Tolerance,
    highest_like,
    longest_beside,
    longest_like,
    tolerance_beside,
    tolerance_of,
)

RECHECK = -1
"""The change of an event that asks whether a held incident is still excused."""
_NO_MEASURES = dict.fromkeys(("value", "expected", "low", "high", "score"))


class Standing(msgspec.Struct):
    """What is stored of them."""

    sequence: int = 0
    """That of the last command."""
    mutes: list[Mute] = []
    tolerances: list[Tolerance] = []
    held: list[str] = []
    renamed: dict[str, str] = {}
    unannounced: list[str] = []
    is_shard: bool = False


class Controls:
    """Every alert of an engine passes through `screen`."""

    def __init__(self, catalog: Catalog, alerts: AlertBuilder, stream: Records) -> None:
        self._catalog, self._alerts, self._stream = catalog, alerts, stream
        self.is_quiet = False
        """While history is learned, an incident that opens waits for `announce`."""
        self.is_shard = False
        """If so, a pod's silence waits for `announce` too. See `withholding`."""
        self._unannounced: set[str] = set()
        self._sequence = 0
        self._mutes: dict[str, Mute] = {}
        self._patterns: list[re.Pattern[str]] = []
        self._tolerances: dict[str, dict[str, Tolerance]] = {}
        """By series and id."""
        self._renamed: dict[str, str] = {}
        """The id that others know an open incident by, where that is not the builder's."""
        self._held: set[str] = set()
        self._unmuted: set[str] = set()
        """Those of the held that no mute excuses."""
        self._watched = np.zeros(0, np.int64)
        """The slots that may have one of those, now or within the next batch."""
        self._last_ended: dict[str | None, str | None] = {}
        """What to call an incident that was held or renamed, if its successor comes next."""

    @property
    def may_release(self) -> bool:
        return bool(self._unmuted)

    @property
    def has_unannounced(self) -> bool:
        return bool(self._unannounced)

    def withhold(self, alerts: Iterable[Alert]) -> None:
        self._unannounced.update(alert.id for alert in alerts)

    def announced(self, incidents: Iterable[Opened]) -> Iterable[Opened]:
        """Those that are not held, as others know them."""
        if self._unannounced:
            incidents = (each for each in incidents if each.alert.id not in self._unannounced)
        if not (self._held or self._renamed):
            return incidents
        known = (replace(each, alert=self._known(each.alert)) for each in incidents)
        return (each for each in known if each.alert.id not in self._held)

    def unannounced(self) -> list[Opened]:
        return [each for each in self._alerts.open.values() if each.alert.id in self._unannounced]

    def announce(self, opened: Opened) -> Iterable[Mark]:
        if opened.alert.id not in self._unannounced:
            return ()
        self._unannounced.remove(opened.alert.id)
        opened.alert.supersedes = None
        return self.screen([opened.alert], opened.slot)

    def discard(self, opened: Opened) -> None:
        """Drop an incident that was never announced. Its id goes at the next restore or command."""
        del self._alerts.open[opened.slot, opened.kind]

    def dump(self) -> Standing:
        tolerances = [each for own in self._tolerances.values() for each in own.values()]
        mutes, renamed = list(self._mutes.values()), dict(self._renamed)
        held, unannounced = sorted(self._held), sorted(self._unannounced)
        return Standing(
            self._sequence, mutes, tolerances, held, renamed, unannounced, self.is_shard
        )

    def load(self, standing: Standing, is_first: bool = True) -> None:
        """Of two shards that are merged, the one behind says which commands are still to come."""
        self._sequence = standing.sequence if is_first else min(self._sequence, standing.sequence)
        self._mutes |= {mute.id: mute for mute in standing.mutes}
        for tolerance in standing.tolerances:
            self._tolerate(tolerance)
        self._held.update(standing.held)
        self._renamed |= standing.renamed
        self._unannounced.update(standing.unannounced)
        self.is_shard |= standing.is_shard
        self._refresh()

    def pending(self, commands: Sequence[Command], now: float) -> list[Command]:
        """Those of a whole log that are new here, and an `Undo` for each mute that is over."""
        new = commands[bisect_right(commands, self._sequence, key=attrgetter("sequence")) :]
        return [
            *(each for each in new if not (isinstance(each, Mute) and each.until <= now)),
            *(Undo(id=mute.id, at=now) for mute in self._mutes.values() if mute.until <= now),
        ]

    def apply(self, command: Command) -> list[Mark]:
        self._sequence, marks = max(self._sequence, command.sequence), []
        if isinstance(command, Undo | Verdict):
            self._mutes.pop(command.id, None)
            for own in self._tolerances.values():
                if command.id in own and own[command.id].is_lasting:
                    del own[command.id]
        match command:
            case Mute():
                self._mutes[command.id], pattern = command, glob(command.glob)
                opened = self._alerts.open.values()
                muted = [each for each in opened if self._matches([pattern], each.alert, each.slot)]
                marks = list(self._end(muted, "muted", "is muted"))
            case Verdict(is_real=False) if command.kind in TOLERATED_KINDS:
                marks = self._dismiss(command)
            case Accept():
                marks = self._accept(command)
        self._refresh()
        return marks

    def incidents(self, id: str) -> list[Opened]:
        """The open incidents that others know by this id. A window's statistics share one."""
        return [each for each in self._alerts.open.values() if self._id(each.alert) == id]

    def screen(
        self, alerts: Iterable[Alert], slot: int = -1, row: int = NO_ROW, is_lone: bool = False
    ) -> Iterator[Mark]:
        """Those of the builder's alerts that are to be sent. A firing one needs its `slot`."""
        for alert in alerts:
            is_firing = alert.status == "firing"
            peaks = () if is_firing else self._alerts.last_peaks.pop(alert.id, ())
            sent = self._fired(alert, slot, is_lone) if is_firing else self._ended(alert, peaks)
            if sent:
                yield Mark(row, slot, sent, is_lone, peaks)

    def with_rechecks(self, events: list[Event], rows: Records) -> list[Event]:
        """Add an event for each row that could make a held incident fire."""
        if not len(self._watched):
            return events
        loud = np.flatnonzero(rows["anomaly"] | rows["shifted"])
        loud = loud[np.isin(rows["subject"][loud], self._watched)]
        rechecks = [
            Event(row, slot, ANOMALY, RECHECK, math.nan, math.nan, math.nan)
            for row, slot in zip(loud.tolist(), rows["subject"][loud].tolist(), strict=True)
        ]
        return sorted(events + rechecks, key=attrgetter("row"))

    def recheck(self, event: Event, row: Record, position: Position) -> list[Mark]:
        opened = self._alerts.open.get((event.slot, ANOMALY))
        if not opened or self._id(opened.alert) not in self._unmuted or row["muted"]:
            return []
        deviation = row["value"] - row["expected"] if row["anomaly"] else 0.0
        now = row["time"] - opened.began, row["score"], (deviation > 0) - (deviation < 0)
        if self._is_tolerated(opened, *now):
            return []
        if event.slot != row["slot"]:
            row["value"] = math.nan
        firing = replace(event, change=FIRED, began=_own_start(opened))
        fresh = self._alerts.firing(firing, row, position)
        return [Mark(event.row, event.slot, self._fire_again(opened, fresh))]

    def release(self, idle: float) -> list[Mark]:
        """Fire the held incidents that have lost their excuse, and whose fault still shows."""
        marks = []
        for opened in _in_order(self._held_unmuted()):
            if self._id(opened.alert) in self._unmuted and self._is_due(opened, idle):
                marks.append(Mark(NO_ROW, opened.slot, self._fire_again(opened, opened.own)))
        return marks

    def forget(self, slots: Iterable[int]) -> None:
        """Call it before these series are removed."""
        for slot in slots if self._tolerances else ():
            self._tolerances.pop(self._catalog.names[slot], None)

    def _fired(self, alert: Alert, slot: int, is_lone: bool) -> Alert | None:
        if alert.supersedes:
            alert.supersedes = self._last_ended.get(alert.supersedes, alert.supersedes)
        if self.is_quiet:
            self._unannounced.update([] if is_lone else [alert.id])
            return None
        is_muted = bool(self._patterns) and self._matches(self._patterns, alert, slot)
        own = self._tolerances.get(alert.series, {}).values()
        if not (is_muted or (own and any(e.covers(alert) and not e.is_beside for e in own))):
            return alert
        if not is_lone:
            self._held.add(alert.id)
            if not is_muted:
                self._unmuted.add(alert.id)
        return None

    def _ended(self, alert: Alert, peaks: tuple[Peak, ...]) -> Alert | None:
        if alert.id in self._unannounced:
            self._unannounced.remove(alert.id)
            self._last_ended = {alert.id: None}
            return None
        known = self._known(alert)
        self._renamed.pop(alert.id, None)
        if known.id not in self._held:
            self._last_ended = {alert.id: known.id}
            return known
        self._last_ended = {alert.id: None}
        self._held.remove(known.id)
        self._unmuted.discard(known.id)
        # If it was judged while it was open, its length is known only now.
        lengths = {peak.series: longest_beside(peak, 0.0) for peak in peaks}
        lengths[alert.series] = longest_like(alert.duration or 0.0, 0.0)
        for name in self._window_names(alert.series) if self._tolerances else ():
            own = self._tolerances.get(name, {})
            if (tolerance := own.pop(known.id, None)) and tolerance.is_lasting:
                longest = max(lengths.get(name, 0.0), tolerance.longest)
                own[known.id] = replace(tolerance, longest=longest)
        return None

    def _fire_again(self, opened: Opened, fresh: Alert | None) -> Alert:
        """In a window, the alert becomes that of the statistic which lost its excuse."""
        id = self._id(opened.alert)
        if fresh:
            opened.began = _own_start(opened)
            sharing.hand_over(opened, replace(fresh, id=opened.alert.id), self._sharers(opened))
        self._held.remove(id)
        self._unmuted.remove(id)
        self._renamed[opened.alert.id] = blake2b(f"{id} again".encode(), digest_size=12).hexdigest()
        return self._known(opened.alert)

    def _is_due(self, opened: Opened, idle: float) -> bool:
        series = self._catalog.series[opened.slot]
        if opened.kind == LIMIT:
            return not self._catalog.limits.records["quiet"][opened.slot]
        if opened.kind == ANOMALY:  # How large and how long it is are judged at its readings.
            is_loud = bool(series["score"] > series["threshold"])
            return is_loud and not self._is_tolerated(opened, math.nan, math.nan, 0)
        now = self._stream["now"][0] + idle if opened.kind == SILENT else series["latest"]
        return not self._is_tolerated(opened, float(now - opened.began), math.nan, 0)

    def _window_names(self, name: str) -> list[str]:
        """This series, and the other statistics of its window."""
        catalog = self._catalog
        slot = catalog.find(name) if catalog.policy.detection.windows else None
        if slot is None:
            return [name]
        return [catalog.names[each] for each in sharing.window_slots(catalog, slot)]

    def _sharers(self, opened: Opened) -> list[Opened]:
        """The incidents that share its alert, itself included. None outside a window."""
        if not sharing.is_shared(self._catalog, opened.slot, opened.kind):
            return []
        return sharing.open_beside(self._catalog, self._alerts.open, opened.slot)

    def _peaks(self, opened: Opened) -> tuple[Peak, ...]:
        sharers = self._sharers(opened)
        return sharing.peaks(self._catalog, sharers) if sharers else ()

    def _dismiss(self, verdict: Verdict) -> list[Mark]:
        if (slot := self._catalog.find(verdict.series)) is None:
            return []
        series, opened = self._catalog.series[slot], self.incidents(verdict.id)
        if any(each.slot == slot and each.kind == ANOMALY for each in opened):
            verdict = replace(verdict, peak_score=float(series["anomaly"]["peak_score"]))
        peaks = self._peaks(opened[0]) if opened else verdict.peaks
        for peak in peaks:
            if peak.series == verdict.series and peak.kind == "anomaly":
                self._tolerate_near_misses(verdict.id, slot, longest=peak.lasted)
        for peak in peaks:
            if peak.series == verdict.series:
                verdict = replace(verdict, peak_score=max(verdict.peak_score, peak.peak_score))
            elif (other := self._catalog.find(peak.series)) is not None:
                self._tolerate(tolerance_beside(verdict.id, peak, *self._scale(other)))
        self._tolerate(tolerance_of(verdict, *self._scale(slot)))
        return list(self._end(opened, "false_alarm", "was a false alarm"))

    def _tolerate_near_misses(self, id: str, slot: int, **terms: float) -> None:
        """A statistic that stayed just under its threshold may yet pass it, by chance."""
        for other in sharing.window_slots(self._catalog, slot):
            if self._catalog.identity(other).labels.get(STATISTIC) not in (None, "count"):
                unmoved = Peak(self._catalog.names[other], "anomaly", 0, 0.0, 0.0, 0.0)
                self._tolerate(replace(tolerance_beside(id, unmoved, *self._scale(other)), **terms))

    def _scale(self, slot: int) -> tuple[float, str, float]:
        threshold, gap = self._catalog.series[slot][["threshold", "gap"]].item()
        return threshold, self._catalog.profile(slot).detector, gap

    def _accept(self, command: Accept) -> list[Mark]:
        if incidents := self.incidents(command.id):
            self._tolerate_near_misses(command.id, incidents[0].slot, is_lasting=False)
        for opened in (each for each in incidents if each.kind == ANOMALY):
            series = self._catalog.series[opened.slot]
            detector, highest = self._catalog.profile(opened.slot).detector, math.inf
            # A model supersedes the incident if it gets worse. Without one, its score must tell.
            if not self._catalog.scorers[detector].accept(int(series["model"])):
                peak = float(series["anomaly"]["peak_score"])
                highest = highest_like(peak, float(series["threshold"]), detector)
            id, name = command.id, self._catalog.names[opened.slot]
            self._tolerate(
                Tolerance(id=id, series=name, kind="anomaly", highest=highest, is_lasting=False)
            )
        return list(self._end(incidents, "new_normal", "was accepted as a new normal"))

    def _end(self, incidents: list[Opened], reason: Reason, outcome: str) -> Iterator[Mark]:
        """Resolve them for all but the engine."""
        for opened in _in_order(incidents):
            alert = self._known(opened.alert)
            if alert.id in self._held or alert.id in self._unannounced:
                continue
            self._held.add(alert.id)
            series = self._catalog.series[opened.slot]
            time = float(series["latest"])
            if opened.kind == SILENT or math.isnan(time):
                time = self._stream["now"].item(0) if alert.time else math.nan
            alert = replace(
                alert,
                status="resolved",
                reason=reason,
                time=wording.rfc3339(time),
                summary=f"{quoted_if_escaped(alert.series)} {outcome}",
                position={},
                duration=None if math.isnan(time) else max(time - opened.began, 0.0),
                **_NO_MEASURES,
            )
            if opened.kind == ANOMALY and self._is_named(opened):
                peak, alert.peak_score = series["anomaly"][["peak", "peak_score"]].item()
                alert.peak = None if math.isnan(peak) else peak
            yield Mark(NO_ROW, opened.slot, alert, peaks=self._peaks(opened))

    def _id(self, alert: Alert) -> str:
        return self._renamed.get(alert.id, alert.id)

    def _known(self, alert: Alert) -> Alert:
        if alert.id not in self._renamed:
            return alert
        return replace(alert, id=self._renamed[alert.id], supersedes=None)

    def _is_named(self, opened: Opened) -> bool:
        return self._catalog.names[opened.slot] == opened.alert.series

    def _held_unmuted(self) -> list[Opened]:
        incidents = self._alerts.open.values() if self._unmuted else ()
        return [each for each in incidents if self._id(each.alert) in self._unmuted]

    def _tolerate(self, tolerance: Tolerance) -> None:
        self._tolerances.setdefault(tolerance.series, {})[tolerance.id] = tolerance

    def _is_tolerated(self, opened: Opened, lasted: float, score: float, side: int) -> bool:
        """Each statistic of a window is held to its own bounds, whichever one's alert it shares."""
        known = replace(opened.own or opened.alert, id=self._id(opened.alert))
        own = self._tolerances.get(known.series, {}).values()
        return any(each.still_covers(known, lasted, score, side) for each in own)

    def _matches(self, patterns: list[re.Pattern[str]], alert: Alert, slot: int) -> bool:
        """A window's statistics are also known by the name of the series that they describe."""
        if any(pattern.match(alert.series) for pattern in patterns):
            return True
        name = windowed_name(self._catalog.names[slot], self._catalog.identity(slot).labels)
        return name is not None and any(pattern.match(name) for pattern in patterns)

    def _refresh(self) -> None:
        """Work out what is not stored, and let go of what belongs to no series or incident here."""
        if self._unannounced:
            self._unannounced = {each.alert.id for each in self.unannounced()}
        self._patterns = [glob(mute.glob) for mute in self._mutes.values()]
        incidents = self._alerts.open.values() if self._held or self._renamed else ()
        ids, renamed = {each.alert.id for each in incidents}, self._renamed
        self._renamed = {id: renamed[id] for id in renamed if id in ids}
        held = {id: each for each in incidents if (id := self._id(each.alert)) in self._held}
        muted = (id for id, at in held.items() if self._matches(self._patterns, at.alert, at.slot))
        self._held, self._unmuted = set(held), set(held).difference(muted)
        names = [name for name, own in self._tolerances.items() if own]
        found = self._catalog.index.find(pl.Series(names)).tolist() if names else []
        slots = {name: slot for name, slot in zip(names, found, strict=True) if slot >= 0}
        self._tolerances = {name: self._tolerances[name] for name in slots}
        watched = {*slots.values(), *(each.slot for each in self._held_unmuted())}
        if self._catalog.policy.detection.windows:
            watched = {each for at in watched for each in sharing.window_slots(self._catalog, at)}
        self._watched = np.array(sorted(watched), np.int64)


def _own_start(opened: Opened) -> float:
    since = opened.own and opened.own.since
    return datetime.fromisoformat(since).timestamp() if since else opened.began


def _in_order(incidents: list[Opened]) -> list[Opened]:
    """The builder's own order changes with a restart."""
    return sorted(incidents, key=attrgetter("slot", "kind"))
