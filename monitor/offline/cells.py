"""Columns of text, as they are written to files."""

import numpy as np
import polars as pl

from monitor.batch import Floats


def rfc3339(times: Floats) -> pl.Series:
    """Write times as alerts do, to the microsecond, and NaN as null.

    >>> rfc3339(np.array([0.0, 0.25, np.nan])).to_list()
    ['1970-01-01T00:00:00Z', '1970-01-01T00:00:00.250000Z', None]
    """
    # Formatting is slow, and neighbours often share their second.
    whole = np.floor(times)
    carry, micros = np.divmod(np.rint((times - whole) * 1e6), 1e6)
    whole += carry
    moved = np.diff(whole, prepend=np.nan) != 0
    seconds = (
        pl.Series(whole[moved] * 1000, nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("ms"))
    )
    stamps = seconds.dt.strftime("%Y-%m-%dT%H:%M:%S").gather(np.cumsum(moved) - 1)
    if not (micros > 0).any():
        return stamps + "Z"
    fraction = pl.lit(pl.Series(micros, nan_to_null=True)).cast(pl.Int32)
    ending = pl.when(fraction > 0).then("." + fraction.cast(pl.String).str.zfill(6) + "Z")
    return pl.select(stamps + ending.otherwise(pl.lit("Z"))).to_series()


def as_text(names: pl.Series) -> pl.Series:
    """Put an apostrophe before what a spreadsheet would run as a formula.

    >>> as_text(pl.Series(["=1+1", "-5", "pump"])).to_list()
    ["'=1+1", '-5', 'pump']
    """
    formula = names.str.contains(r"^(\s*[=+\-@]|[\t\r\n])")
    number = names.str.contains(r"^[+-]?[0-9]+(\.[0-9]+)?$")
    return ("'" + names).zip_with(formula & ~number, names)
