"""The one way to the history, for the command line and for the live page."""

import math
import sqlite3
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import starmap
from typing import TypeVar

import msgspec

from monitor.core.alert import event_time, side_of
from monitor.core.commands import Accept, Command, Miss, Mute, Publish, Reset, Undo, Verdict
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.jit import Records
from monitor.core.text import shortened
from monitor.detect.evidence import joined
from monitor.history import tables
from monitor.history.groups import Member, Members, grouped
from monitor.history.records import Group, Incident, Listing, NotFoundError, Query
from monitor.history.stores import Archive, CommandLog, standing
from monitor.history.why import why

SHORTEST_PREFIX = 4
LONGEST_NAME = 4096
LONGEST_MUTE = 366 * 86400.0
MOST_MUTES = 1000
MOST_COMMANDS = 100_000
REUSE = 10
"""Groups are reused for this many times as long as they took to find."""

EVERYTHING = Query()

C = TypeVar("C", bound=Command)
Row = tuple[float | None, bytes, bytes | None]
_MEMBER = "began, id, ended IS NULL, shared"
_ROW = "SELECT ended, fired, resolved"


class History:
    """Safe to share between threads. It never touches an engine, or waits for the loop."""

    def __init__(self, archive: Archive, log: CommandLog) -> None:
        self.log, self._archive = log, archive
        self._groups: dict[Query, tuple[float, list[Members]]] = {}
        self._grouping = threading.Lock()

    def incidents(
        self, query: Query = EVERYTHING, offset: int = 0, limit: int | None = None
    ) -> Listing[Incident]:
        """The newest first."""
        with self._tables() as database:
            rest, values = tables.selection(database, query)
            (total,) = database.execute(f"SELECT count(*) {rest}", values).fetchone()
            page = [total if limit is None else min(limit, total), min(offset, total)]
            ordered = f"{_ROW} {rest} ORDER BY began DESC, rowid DESC LIMIT ? OFFSET ?"
            return Listing(self._incidents(database.execute(ordered, values + page)), total)

    def groups(
        self, query: Query = EVERYTHING, offset: int = 0, limit: int | None = None
    ) -> Listing[Group]:
        """Those with an open incident first, and then the newest."""
        found = self._grouped(query)
        shown = {each.ids[0]: each for each in found[offset:][:limit]}
        groups = [
            Group(first.alert.id, first, len(own.ids), own.open, own.shared)
            for first in self._fetch(shown)
            if (own := shown[first.alert.id])
        ]
        return Listing(groups, len(found))

    def members(
        self, group: str, query: Query = EVERYTHING, offset: int = 0, limit: int | None = None
    ) -> Listing[Incident]:
        """The first to move comes first. A group is known by the id of any of its incidents."""
        ids = next((each.ids for each in self._grouped(query) if group in each.ids), [])
        return Listing(self._fetch(ids[offset:][:limit]), len(ids))

    def followers(self, query: Query = EVERYTHING) -> dict[str, list[str]]:
        """By the id of each group, those of its other incidents."""
        return {each.ids[0]: each.ids[1:] for each in self._grouped(query)}

    def troubled(self) -> list[str]:
        """The series that have an open incident."""
        with self._tables() as database:
            rows = database.execute("SELECT series FROM incidents WHERE ended IS NULL")
            return [series for (series,) in rows]

    def open_kinds(self, series: Collection[str]) -> dict[str, set[str]]:
        """Those of the open incidents of each of a few series."""
        kinds: dict[str, set[str]] = {name: set() for name in series}
        marks = ", ".join("?" * len(kinds))
        query = f"SELECT series, fired FROM incidents WHERE ended IS NULL AND series IN ({marks})"
        with self._tables() as database:
            for name, fired in database.execute(query, list(kinds)):
                kinds[name].add(tables.decode_fired(fired).alert.kind)
        return kinds

    def incident(self, id: str) -> Incident:
        """By its id, or by enough of the start of that."""
        start, found = id.strip().lower(), []
        if len(start) >= SHORTEST_PREFIX and start.isascii():
            query = f"{_ROW} FROM incidents WHERE id >= ? AND id < ? LIMIT 2"
            with _readable(), self._archive.tables_with(start) as database:
                found = self._incidents(database.execute(query, (start, f"{start}~")))
        if len(found) > 1:
            raise NotFoundError(f"several incidents have an id that starts with {start}")
        if not found:
            raise NotFoundError(
                f"the history has no incident {shortened(id, 60)}; `monitor incidents` lists them"
            )
        return found[0]

    def evidence(self, id: str) -> Records:
        """The readings before, during and after it, with the fields `evidence.MEASURES`."""
        whole = self.incident(id).alert.id
        with _readable():
            return joined(self._archive.evidence(whole))

    def verdicts(self) -> list[Verdict]:
        return self._standing(Verdict)

    def misses(self) -> list[Miss]:
        return self._standing(Miss)

    def mutes(self) -> list[Mute]:
        return [mute for mute in self._standing(Mute) if mute.until > time.time()]

    def judge(self, id: str, is_real: bool) -> Verdict:
        incident = self.incident(id)
        alert, fired = incident.alert, incident.fired
        until, peak = event_time(alert), alert.peak_score or fired.score or 0.0
        with _readable():
            latest = self._archive.latest_evidence(alert.id) if incident.is_open else []
        if len(times := joined(latest)["time"]):
            until = max(until, float(times[-1]))
        verdict = Verdict(
            id=alert.id,
            is_real=is_real,
            series=alert.series,
            kind=alert.kind,
            since=datetime.fromisoformat(alert.since).timestamp() if alert.since else math.nan,
            until=until,
            side=side_of(fired),
            first_score=fired.score or 0.0,
            peak_score=peak,
            channels=fired.channels,
            peaks=incident.peaks,
        )
        return self._submit(verdict)

    def report_miss(self, series: str, since: float, until: float) -> Miss:
        if not (math.isfinite(since) and math.isfinite(until) and since <= until):
            raise ConfigError("a missed fault needs the times at which it began and then ended")
        return self._submit(Miss(series=_checked(series), since=since, until=until))

    def mute(self, glob: str, seconds: float) -> Mute:
        if not 0 < seconds <= LONGEST_MUTE:
            raise ConfigError(
                "a mute lasts from a moment up to a year; for good, use a rule with `ignore`"
            )
        if len(self.mutes()) >= MOST_MUTES:
            raise MonitorError(f"{MOST_MUTES:,} mutes are in force; use a glob for many series")
        return self._submit(Mute(glob=_checked(glob), until=time.time() + seconds))

    def accept(self, id: str) -> Accept:
        alert = (incident := self.incident(id)).alert
        if alert.kind != "anomaly":
            raise MonitorError(
                f"the incident {alert.id} is of kind {alert.kind}, and only an anomaly has a level "
                "to accept; mute the series, or change its rule"
            )
        if not incident.is_open:
            raise MonitorError(
                f"the incident {alert.id} is over ({alert.reason or 'one exceedance'}), and only "
                "an open one can be accepted"
            )
        return self._submit(Accept(id=alert.id, series=alert.series))

    def reset(self, series: str) -> Reset:
        return self._submit(Reset(series=_checked(series)))

    def undo(self, id: str) -> Verdict | Miss | Mute:
        start = id.strip().lower()
        found = [
            command
            for key, command in standing(self.log.read()).items()
            if key.startswith(start) and not isinstance(command, Publish)
        ]
        if len(found) != 1 or len(start) < SHORTEST_PREFIX:
            raise NotFoundError(f"no verdict, miss or mute has the id {shortened(id, 60)}")
        self._submit(Undo(id=found[0].id))
        return found[0]

    def _submit(self, command: C) -> C:
        commands = self.log.read()
        over = {each.id for each in commands if isinstance(each, Mute) and each.until < command.at}
        # The command before it on the same thing is spent, since this one says all that counts.
        replaced = Verdict | Miss | Undo if isinstance(command, Verdict | Undo) else ()
        spent = [
            each
            for each in commands
            if each.id in over or (each.id == command.id and isinstance(each, replaced))
        ]
        if len(commands) - len(spent) >= MOST_COMMANDS and not isinstance(command, Mute | Undo):
            raise MonitorError(f"the state holds {MOST_COMMANDS:,} commands, and takes no more")
        self.log.append(command, spent)
        return command

    def _standing(self, kind: type[C]) -> list[C]:
        return [each for each in standing(self.log.read()).values() if isinstance(each, kind)]

    def _grouped(self, query: Query) -> list[Members]:
        with self._grouping:
            started = time.monotonic()
            self._groups = {key: kept for key, kept in self._groups.items() if kept[0] > started}
            if query not in self._groups:
                with self._tables() as database:
                    started = time.monotonic()
                    rest, values = tables.selection(database, query)
                    ordered = f"SELECT {_MEMBER} {rest} ORDER BY began, rowid"
                    rows = database.execute(ordered, values).fetchall()
                found, now = grouped(starmap(Member, rows)), time.monotonic()
                self._groups[query] = now + REUSE * (now - started), found
            return self._groups[query][1]

    def _fetch(self, ids: Iterable[str]) -> list[Incident]:
        with self._tables() as database:
            query = f"{_ROW} FROM incidents WHERE id = ?"
            return self._incidents(row for id in ids for row in database.execute(query, (id,)))

    def _incidents(self, rows: Iterable[Row]) -> list[Incident]:
        verdicts, found = {each.id: each.is_real for each in self.verdicts()}, []
        for ended, stored, resolved in rows:
            fired = tables.decode_fired(stored)
            alert = tables.decode_alert(resolved) if resolved else fired.alert
            verdict = verdicts.get(alert.id)
            peaks = tables.decode_peaks(resolved) if resolved else ()
            found.append(Incident(alert, fired.alert, ended is None, why(fired), verdict, peaks))
        return found

    @contextmanager
    def _tables(self) -> Iterator[sqlite3.Connection]:
        with _readable(), self._archive.tables() as database:
            yield database


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, msgspec.DecodeError) as error:
        raise MonitorError(f"cannot read the history: {error}") from error


def _checked(name: str) -> str:
    if (
        not name.strip()
        or len(name) > LONGEST_NAME
        or name != name.encode(errors="replace").decode()
    ):
        raise ConfigError(f"a name or a glob is text of 1 to {LONGEST_NAME:,} characters")
    return name
