"""Columns of text, as they are written to files."""

import numpy as np
import polars as pl

from monitor.core.batch import Floats

_MINUTES = pl.Series([f"T{minute // 60:02}:{minute % 60:02}:" for minute in range(1440)])
_SECONDS = pl.Series([f"{second:02}" for second in range(60)])


def rfc3339(times: Floats) -> pl.Series:
    """Write times as alerts do, to the microsecond, and NaN as null.

    >>> rfc3339(np.array([0.0, 0.25, np.nan])).to_list()
    ['1970-01-01T00:00:00Z', '1970-01-01T00:00:00.250000Z', None]
    """
    changes = np.ones(len(times), np.bool_)
    changes[1:] = np.diff(times.view(np.int64)) != 0  # As bits, one NaN equals the next.
    if 2 * np.count_nonzero(changes) < len(times):
        return _written(times[changes]).gather(np.cumsum(changes, dtype=np.uint32) - 1)
    return _written(times)


def _written(times: Floats) -> pl.Series:
    # Formatting is slow, so each day is written once and the time of day is looked up.
    known = ~np.isnan(times)
    whole = np.floor(np.where(known, times, 0))
    carry, micros = np.divmod(np.rint(np.where(known, times - whole, 0) * 1e6).astype(int), 10**6)
    day, second = np.divmod(whole.astype(int) + carry, 86400)
    new_day = np.diff(day, prepend=day[:1] - 1) != 0
    dates = pl.Series(day[new_day]).cast(pl.Date).cast(pl.String)
    parts: list[pl.Series | pl.Expr] = [
        dates.gather(np.cumsum(new_day) - 1),
        _MINUTES.gather(second // 60),
        _SECONDS.gather(second % 60),
    ]
    if micros.any():
        fraction = pl.lit(pl.Series(micros))
        parts.append(pl.when(fraction > 0).then("." + fraction.cast(pl.String).str.zfill(6)))
    stamps = pl.concat_str(*parts, pl.lit("Z"), ignore_nulls=True)
    return pl.select(pl.when(pl.Series(known)).then(stamps)).to_series()


def as_text(names: pl.Series) -> pl.Series:
    """Put an apostrophe before what a spreadsheet would run as a formula.

    >>> as_text(pl.Series(["=1+1", "-5", "pump"])).to_list()
    ["'=1+1", '-5', 'pump']
    """
    formula = names.str.contains(r"^(\s*[=+\-@]|[\t\r\n])")
    number = names.str.contains(r"^[+-]?[0-9]+(\.[0-9]+)?$")
    return ("'" + names).zip_with(formula & ~number, names)
