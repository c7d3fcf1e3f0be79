"""Stretches of a series: incidents, labels and holes. All come from the full rows.

A table of spans has a `subject`, a `kind`, the `first` and `last` row's number where it has rows,
and its `start` and `end` on the chart.
"""

import polars as pl

from monitor.offline.report.backtest.recording import Recording

LONG_GAP = 8
"""So many of a series' usual steps without a reading are a hole in its line."""
HOLES = ("missing", "paused", "gap", "silent")
_COLUMNS = {
    "subject": pl.Int32,
    "kind": pl.String,
    "first": pl.Int64,
    "last": pl.Int64,
    "start": pl.Float64,
    "end": pl.Float64,
}


class Runs:
    """Finds the runs of rows that are `inside`, in rows that come a part at a time.

    Only rows that `count` can begin or end one.
    """

    def __init__(self, kind: str, inside: pl.Expr, count: pl.Expr | None = None) -> None:
        self._kind, self._inside = kind, inside
        self._count = pl.lit(True) if count is None else count
        self._parts: list[pl.DataFrame] = []

    def add(self, rows: pl.DataFrame) -> None:
        each = rows.filter(self._count).select(
            "subject",
            "alert",
            inside=self._inside,
            first="number",
            last="number",
            start="place",
            end="place",
        )
        self._parts.append(_joined(each))
        if len(self._parts) > 16:
            self._parts = [_joined(pl.concat(self._parts))]

    def found(self) -> pl.DataFrame:
        """Spans, each with whether it holds an `alert`."""
        runs = _joined(pl.concat(self._parts)).filter("inside")
        return runs.with_columns(kind=pl.lit(self._kind)).select(*_COLUMNS, "alert")


def _joined(stretches: pl.DataFrame) -> pl.DataFrame:
    run = pl.col("inside").rle_id().over("subject").alias("run")
    ends = pl.min("first"), pl.max("last"), pl.min("start"), pl.max("end")
    groups = stretches.with_columns(run).group_by("subject", "run", maintain_order=True)
    return groups.agg(pl.any("alert"), pl.first("inside"), *ends).drop("run")


class Gaps:
    """Finds where no reading came for far longer than usual."""

    def __init__(self) -> None:
        self._latest: list[pl.DataFrame] = []
        self._parts = [pl.DataFrame(schema=_COLUMNS)]

    def add(self, rows: pl.DataFrame) -> None:
        rows = pl.concat([*self._latest, rows.select("subject", "number", "time", "gap")])
        self._latest = [rows.unique("subject", keep="last")]
        # A channel's rows come without a usual step.
        step = pl.col("gap").shift().fill_null(pl.col("time").diff().median()).over("subject")
        steps = rows.select(
            "subject",
            kind=pl.lit("gap"),
            first=pl.col("number") - 1,
            last="number",
            start=pl.col("time").cum_max().shift().over("subject"),
            end="time",
            step=step,
        )
        is_long = pl.col("end") - pl.col("start") > LONG_GAP * pl.col("step")
        self._parts.append(steps.filter(is_long, pl.col("step") > 0).drop("step"))

    def found(self) -> pl.DataFrame:
        return pl.concat(self._parts)


def faults(recording: Recording) -> pl.DataFrame:
    """The incidents that are no anomalies. One that is still open lasts to the end of the data."""
    rows = [
        (recording.engine.find(series), kind, None, None, start, min(end, recording.last))
        for series, kind, start, end in recording.faults.values()
    ]
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def missed(labelled: pl.DataFrame, incidents: pl.DataFrame) -> pl.DataFrame:
    """The labelled spans that hold no alert and touch no incident."""
    reach = incidents.sort("start").select(
        "subject", began="start", reach=pl.col("end").cum_max().over("subject")
    )
    latest = labelled.sort("end").join_asof(
        reach, left_on="end", right_on="began", by="subject", check_sortedness=False
    )
    return latest.filter(~pl.col("alert"), (pl.col("reach") < pl.col("start")).fill_null(True))
