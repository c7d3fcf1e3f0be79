"""Choosing which rows of a long series to draw."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from monitor.core.batch import Integers

MOST_AROUND = 60
"""Readings that are kept on each side of an incident's start and end."""


def shares(wanted: Integers, budget: int) -> Integers:
    """Share a budget evenly, passing on what the modest leave over.

    >>> shares(np.array([5, 100, 60]), 85).tolist()
    [5, 40, 40]
    """
    given = np.zeros(len(wanted), np.int64)
    for done, at in enumerate(np.argsort(wanted).tolist()):
        given[at] = min(wanted[at], (budget - given.sum()) // (len(wanted) - done))
    return given


def around(numbers: Integers, points: int) -> Integers:
    """As many of these rows and their neighbours as about `points` allow."""
    numbers = np.sort(numbers)[:: -(-3 * len(numbers) // points) or 1]
    reach = int(np.clip(points // (2 * len(numbers) or 1), 1, MOST_AROUND))
    return np.unique(np.add.outer(numbers, np.arange(-reach, reach + 1)))


def thin(
    chunks: Iterable[pl.DataFrame], sizes: dict[int, int], points: int, kept: pl.DataFrame
) -> pl.DataFrame:
    """All the rows of a short series. Of a long one, those in `kept` and about `points` more.

    `sizes` has the rows that each `subject` has in all, and the column `number` counts them.
    """
    strides = {
        subject: 1 if size <= points else -(-3 * size // points) for subject, size in sizes.items()
    }
    keys, extremes, chosen = ["subject", "number"], [], []
    for chunk in chunks:
        extremes.append(_extremes(chunk, strides))
        chosen.append(chunk.join(kept, keys, "semi"))
    return pl.concat([_extremes(pl.concat(extremes), strides), *chosen]).unique(keys).sort(keys)


def _extremes(rows: pl.DataFrame, strides: dict[int, int]) -> pl.DataFrame:
    """From each stretch, its extreme values and its highest score."""
    index, value, score = pl.col("index"), pl.col("value"), pl.col("score")
    stretch = pl.col("number") // pl.col("subject").replace_strict(strides, return_dtype=pl.Int64)
    picks = {
        "lowest": index.get(value.arg_min()),
        "highest": index.get(value.arg_max()),
        "gravest": index.get(score.arg_max()),
        "blank": pl.when(value.is_null().all() & score.is_null().all()).then(index.first()),
    }
    picked = rows.with_row_index().group_by("subject", stretch).agg(**picks)
    return rows[pl.concat([picked[name] for name in picks]).drop_nulls().unique().sort()]
