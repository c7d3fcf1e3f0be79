"""Searching all the series of a worker, on a copy of their names."""

from threading import Lock
from time import monotonic

import polars as pl

from monitor.history import Listing
from monitor.observe.inspection import Inspector
from monitor.observe.snapshot import Published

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
            version = self._published.snapshot.names_version
            is_due = version != self._version and monotonic() >= self._kept_until
            if is_due and (copies := self._published.ask(Inspector.names)) is not None:
                started = monotonic()
                parts = [
                    pl.Series(names[at : at + _AT_ONCE], dtype=pl.String)
                    for names in copies
                    for at in range(0, len(names), _AT_ONCE)
                ]
                names = pl.concat([pl.Series(dtype=pl.String), *parts]).unique().sort()
                frame = names.filter(names != "").to_frame("name")
                self._names = frame.with_columns(plain=_plain(pl.col("name")))
                self._version = version
                self._kept_until = monotonic() + REUSE * (monotonic() - started)
        finally:
            self._lock.release()


def _plain(text: pl.Expr) -> pl.Expr:
    """Without case or accents."""
    lower = text.str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.to_lowercase()
    return lower.str.replace_all("ß", "ss", literal=True)
