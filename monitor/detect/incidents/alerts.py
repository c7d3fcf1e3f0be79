"""Turning the kernels' events into alerts, and remembering the ones that are open."""

import math
from hashlib import blake2b
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from monitor.core import wording
from monitor.core.alert import Alert, Peak, event_time
from monitor.core.batch import Position
from monitor.core.jit import Record
from monitor.core.text import quoted_if_escaped
from monitor.detect.incidents import sharing
from monitor.detect.incidents.opened import Open, Opened
from monitor.detect.records import (
    ACCEPTED,
    ANOMALY,
    EXCEEDED,
    FIRED,
    FORECAST,
    INTERRUPTED,
    KINDS,
    LIMIT,
    RETIRED,
    SILENT,
    STUCK,
    SUPERSEDED,
    UNCHANGED,
    WITHDRAWN,
)
from monitor.detect.series.catalog import Catalog

_MEASURES = ("value", "expected", "low", "high", "score", "threshold")
_NO_MEASURES: dict[str, Any] = dict.fromkeys(_MEASURES)
_RECOVERIES = {
    SILENT: "reports again",
    STUCK: "varies again",
    FORECAST: "is no longer heading for its limit",
}
_ENDINGS = {
    ACCEPTED: ("new_normal", "has settled at a new normal"),
    SUPERSEDED: ("superseded", "has got worse, in a new incident,"),
    INTERRUPTED: ("paused", "is paused by its condition"),
    WITHDRAWN: ("recovered", "was only held up, and has caught up"),
}


class Event(msgspec.Struct, gc=False):
    """An `EVENT` record."""

    row: int
    slot: int
    kind: int
    change: int
    began: float
    peak: float
    peak_score: float
    time: float = math.nan
    """For `WITHDRAWN`, that of the last provisional reading, so that it ends after it began."""


class AlertBuilder:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.open: Open = {}
        self._superseded: dict[int, str] = {}
        """The id of an incident whose successor is the next to fire, by the kind of that."""
        self._former_peak = math.nan
        self.last_peaks: dict[str, tuple[Peak, ...]] = {}
        """By its id, those of the last shared alert that an event may have resolved."""

    def build(self, event: Event, row: Record, position: Position) -> list[Alert]:
        """`row` maps the fields of `ROW` to their values at the reading that caused the event."""
        catalog, key = self._catalog, (event.slot, event.kind)
        if event.change in (UNCHANGED, EXCEEDED) or not sharing.is_shared(catalog, *key):
            return [alert] if (alert := self._build(event, row, position)) else []
        if event.change == SUPERSEDED:  # The next event fires, and decides.
            self._former_peak = event.peak
            return []
        own, beside = self.open.get(key), sharing.open_beside(catalog, self.open, event.slot)
        if (alert := self._build(event, row, position)) is None:
            return []
        if own and event.change != FIRED:
            others = [each for each in beside if each is not own]
            sent = sharing.resolve(catalog, own, others, alert)
            self.last_peaks = {alert.id: own.closed}
            return sent
        if beside:
            so_far = (sharing.peak_of(each, event_time(alert)) for each in beside)
            self.last_peaks = {beside[0].alert.id: (*so_far, *beside[0].closed)}
        peak = self._former_peak if own else math.nan
        return sharing.fire(catalog, self.open[key], beside, peak) if beside else [alert]

    def slots_beside(self, slot: int) -> list[int]:
        """Those whose incidents an event of this series may have changed."""
        if not sharing.is_shared(self._catalog, slot, ANOMALY):
            return []
        return [each.slot for each in sharing.open_beside(self._catalog, self.open, slot)]

    def _build(self, event: Event, row: Record, position: Position) -> Alert | None:
        if event.change == UNCHANGED:
            return None
        if event.change == RETIRED:
            opened = self.open.pop((event.slot, event.kind), None)
            return _expired(opened.alert, "has been replaced") if opened else None
        if event.kind == ANOMALY and event.slot != row["slot"]:
            row["value"] = math.nan  # A joint series has no value of its own.
        if event.change not in (FIRED, EXCEEDED):
            # Nothing is open if the incident was announced exceedance by exceedance.
            opened = self.open.pop((event.slot, event.kind), None)
            if opened and event.change == SUPERSEDED:
                self._superseded[LIMIT if event.kind == FORECAST else event.kind] = opened.alert.id
            return self._resolved(opened, event, row, position) if opened else None
        alert = self._silent(event) if event.kind == SILENT else self.firing(event, row, position)
        alert.supersedes = self._superseded.pop(event.kind, None)
        if event.change == FIRED:
            self.open[event.slot, event.kind] = Opened(event.slot, event.kind, event.began, alert)
        return alert

    def abandon(self, slots: set[int]) -> list[Alert]:
        """Resolve what is open on series that are being forgotten."""
        keys = sorted(key for key in self.open if key[0] in slots)
        ended = {(alert := self.open.pop(key).alert).id: alert for key in keys}
        held = {opened.alert.id for opened in self.open.values()} if ended else ()
        return [_expired(ended[id], "is no longer watched") for id in ended if id not in held]

    def abandon_forecasts(self) -> list[Alert]:
        """Resolve those that new settings no longer ask for."""
        is_warning = self._catalog.forecasts.is_warning
        keys = sorted(key for key in self.open if key[1] == FORECAST and not is_warning(key[0]))
        return [_expired(self.open.pop(key).alert, "is no longer forecast") for key in keys]

    def firing(self, event: Event, row: Record, position: Position) -> Alert:
        profile = self._catalog.profile(event.slot)
        measures, channels = _measures(row), None
        if event.kind == ANOMALY:
            cause = self._catalog.scorers[profile.detector].describe(row, event.row)
            band = wording.against_band(row["value"], row["low"], row["high"])
            if profile.counter or self._catalog.is_counter(event.slot):
                band += " a second"
            finding = cause.phrase if math.isnan(row["value"]) else f"{band}, {cause.phrase}"
            channels = cause.channels
        elif event.kind == LIMIT:
            above = row["value"] > profile.max
            side, edge = ("above", profile.max) if above else ("below", profile.min)
            finding = f"{row['value']:.10g}, {side} its limit of {edge:.10g}"
            measures |= {"low": _finite(profile.min), "high": _finite(profile.max)}
        elif event.kind == FORECAST:
            limit, wait = event.peak, wording.span(max(event.peak_score, 1.0))
            now = wording.number(row["value"], 4)
            verb = "pass" if limit == profile.max else "fall below"
            finding = f"will {verb} {limit:.10g} in about {wait}, from {now} now"
            measures = _NO_MEASURES | {"value": row["value"]}
            measures |= {"low": _finite(profile.min), "high": _finite(profile.max)}
        else:
            finding = f"is stuck at {event.peak:.10g}"
        return self._alert(event, row["time"], row["repeat"], finding, position, measures, channels)

    def _silent(self, event: Event) -> Alert:
        # Built from the series alone, so it is the same whichever reading or sweep noticed it.
        gap = float(self._catalog.series["gap"][event.slot])
        every = wording.span(gap) if gap >= 1 else f"{gap:.2g} s"
        finding = f"reported every {every}, and has been silent"
        return self._alert(event, event.began, 0, finding, {}, _NO_MEASURES, None)

    def _alert(
        self,
        event: Event,
        time: float,
        repeat: int,
        finding: str,
        position: Position,
        measures: dict[str, Any],
        channels: list[str] | None,
    ) -> Alert:
        catalog, kind = self._catalog, KINDS[event.kind]
        name = catalog.names[event.slot]
        labels = catalog.identity(event.slot).labels
        stamp = wording.rfc3339(time)
        since = wording.since(event.began, ZoneInfo(catalog.policy.timezone))
        since = "" if event.kind == FORECAST else since
        return Alert(
            id=blake2b(f"{kind} {stamp} {repeat} {name}".encode(), digest_size=12).hexdigest(),
            status="firing",
            kind=kind,
            series=name,
            labels=catalog.policy.alert_labels(name, labels),
            time=stamp,
            since=stamp if event.began == time else wording.rfc3339(event.began),
            summary=f"{quoted_if_escaped(name)} {finding}{since}",
            position=position,
            channels=channels,
            **measures,
        )

    def _resolved(self, opened: Opened, event: Event, row: Record, position: Position) -> Alert:
        duration = _finite(max(row["time"] - opened.began, 0.0))
        recovery = _RECOVERIES.get(event.kind, "is back to normal")
        reason, outcome = _ENDINGS.get(event.change, ("recovered", recovery))
        if event.kind == FORECAST and event.change == SUPERSEDED:
            outcome = "has reached its limit"
        after = "" if duration is None else f" after {wording.span(duration)}"
        return msgspec.structs.replace(
            opened.alert,
            status="resolved",
            reason=reason,
            time=wording.rfc3339(row["time"]),
            summary=f"{quoted_if_escaped(opened.alert.series)} {outcome}{after}",
            position=position,
            duration=duration,
            peak=opened.alert.value if event.kind == STUCK else _finite(event.peak),
            peak_score=_finite(event.peak_score),
            **_measures(row),
        )


def _expired(alert: Alert, outcome: str) -> Alert:
    summary = f"{quoted_if_escaped(alert.series)} {outcome}"
    return msgspec.structs.replace(alert, status="resolved", reason="expired", summary=summary)


def _measures(row: Record) -> dict[str, Any]:
    return {name: row[name] if math.isfinite(row[name]) else None for name in _MEASURES}


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
