"""Fewer points for a chart, with every spike and incident still in it."""

from collections.abc import Iterable

import polars as pl

MARKS = ("troubled", "labelled")


def thin(chunks: Iterable[pl.DataFrame], sizes: dict[int, int], points: int) -> pl.DataFrame:
    """Keep at most about `points` rows of each series, and all the rows of a short one.

    `sizes` has the rows that each `subject` has in all, and the column `number` counts them.
    """
    strides = {subject: 1 + (size - 1) // points for subject, size in sizes.items()}
    strides = {subject: 1 if each == 1 else 3 * each for subject, each in strides.items()}
    kept = pl.concat([_extremes(chunk, strides) for chunk in chunks])
    while crowded := kept.group_by("subject").len().filter(pl.col("len") > points).rows():
        strides |= {subject: 2 * strides[subject] for subject, _ in crowded}
        kept = _extremes(kept, strides)
    return kept


def _extremes(rows: pl.DataFrame, strides: dict[int, int]) -> pl.DataFrame:
    """From each stretch: its extreme values and score, its first alert and its marks' ends."""
    index, value = pl.col("index"), pl.col("value")
    stretch = pl.col("number") // pl.col("subject").replace_strict(strides, return_dtype=pl.Int64)
    picks = [
        *(
            index.get(each)
            for each in (value.arg_min(), value.arg_max(), pl.col("score").arg_max())
        ),
        pl.when(value.is_null().all()).then(index.first()),
        *(pl.when(mark).then(index).min() for mark in (*MARKS, "alert")),
        *(pl.when(mark).then(index).max() for mark in MARKS),
    ]
    named = {str(number): pick for number, pick in enumerate(picks)}
    picked = rows.with_row_index().group_by("subject", stretch).agg(**named)
    return rows[pl.concat([picked[name] for name in named]).drop_nulls().unique().sort()]
