"""Searching all the series, other workers' too, on a copy of their names."""

from threading import Lock
from time import monotonic

import polars as pl

from monitor.core.errors import MonitorError
from monitor.core.text import shortened
from monitor.history import Listing, NotFoundError
from monitor.observe.inspection import Inspector
from monitor.observe.snapshot import Published
from monitor.state.backend import OtherSeries

REUSE = 20
"""While series come and go, a copy is kept for this many times as long as it took to prepare."""
MOST_WORDS = 16
_AT_ONCE = 1 << 15
"""Names converted between two chances for the loop to run."""


class Directory:
    def __init__(self, published: Published) -> None:
        self._published, self._lock = published, Lock()
        self._names = pl.DataFrame(schema={"name": pl.String, "plain": pl.String})
        self._version: object = None
        self._kept_until = 0.0
        self.is_whole = False
        """Whether it has heard of every worker's series."""

    def search(self, text: str, first: list[str], offset: int, limit: int) -> Listing[str]:
        """The names that hold every word, those among `first` before the others."""
        self._refresh()
        words = pl.select(_plain(pl.lit(text))).item().split()[:MOST_WORDS]
        holds = (pl.col("plain").str.contains(word, literal=True) for word in words)
        names = self._names.filter(True, *holds)["name"]
        is_first = names.is_in(pl.Series(first, dtype=pl.String).implode())
        ordered = pl.concat([names.filter(is_first), names.filter(~is_first)], rechunk=False)
        return Listing(ordered.slice(offset, limit).to_list(), len(ordered))

    def _refresh(self) -> None:
        # While one thread prepares a copy, the others make do with the old one.
        if not self._lock.acquire(blocking=self._version is None):
            return
        try:
            snapshot = self._published.snapshot
            others = snapshot.others()
            version = snapshot.names_version, others.version
            is_due = version != self._version and monotonic() >= self._kept_until
            if is_due and (copies := self._published.ask(Inspector.names)) is not None:
                started = monotonic()
                parts = [
                    pl.Series(names[at : at + _AT_ONCE], dtype=pl.String)
                    for names in copies
                    for at in range(0, len(names), _AT_ONCE)
                ]
                names = pl.concat([pl.Series(dtype=pl.String), *parts, *others.parts])
                names = names.unique().sort()
                frame = names.filter(names != "").to_frame("name")
                self._names = frame.with_columns(plain=_plain(pl.col("name")))
                self._version = version
                self._kept_until = monotonic() + REUSE * (monotonic() - started)
            self.is_whole = others.is_whole and snapshot.status.ready and self._version is not None
        finally:
            self._lock.release()


def among(others: OtherSeries, names: list[str]) -> set[str]:
    """Those of the names that another worker holds."""
    every = pl.concat([pl.Series(dtype=pl.String), *others.parts], rechunk=False)
    return set(every.filter(every.is_in(pl.Series(names, dtype=pl.String).implode()))) - {""}


def require(published: Published, names: list[str]) -> None:
    """Raise unless some worker holds one of them. The first is the one that was asked for."""
    snapshot = published.snapshot
    is_here = published.ask(lambda inspector: any(map(inspector.holds, names)))
    if is_here or among(others := snapshot.others(), names):
        return
    shown = repr(shortened(names[0], 200))
    if is_here is None or not (others.is_whole and snapshot.status.ready):
        raise MonitorError(f"the monitor cannot look for the series {shown} just now; try again")
    raise NotFoundError(f"the monitor has no series {shown}; it may have been reset or expired")


def _plain(text: pl.Expr) -> pl.Expr:
    """Without case or accents."""
    lower = text.str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.to_lowercase()
    return lower.str.replace_all("ß", "ss", literal=True)
