"""Arrays, tables and timestamps from Python callers, as a batch."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from monitor.core.batch import Batch, Floats, Identity
from monitor.core.jit import Records
from monitor.detect.outcome import Outcome
from monitor.detect.scorer import is_multivariate

ONLY_SERIES = "value"
WHOLE_RECORD = "all"

_FIRST_SECOND, _LAST_SECOND = -2e9, 2.5e11


def to_batch(values: Any, times: Any = None, series: Any = None) -> Batch:
    """`values` is one column, or a table with a row for each record. `series` names the rows."""
    columns, table = _as_table(values)
    records, width = table.shape
    seconds = np.full(records, np.nan) if times is None else to_seconds(times)
    one_name = series is None or isinstance(series, str)
    if len(seconds) != records or not (one_name or len(series) == records):
        raise ValueError(f"times and series must each have one item for each of {records} rows")
    entities = (
        pl.repeat(series or WHOLE_RECORD, records, eager=True)
        if one_name
        else pl.Series(series).cast(pl.String)
    )
    if entities.has_nulls():
        raise ValueError("a series name is missing")
    record = np.repeat(np.arange(records), width)
    if series is not None and width == 1:
        names = entities
    else:
        names = pl.Series(columns).gather(np.tile(np.arange(width), records))
        names = names if series is None else entities.gather(record) + "." + names
    return Batch(
        names=names,
        time=np.repeat(seconds, width),
        value=np.where(np.isfinite(table), table, np.nan).ravel(),
        record=record,
        locate=lambda number: {"index": number},
        identify=lambda at: Identity({}, entities[at // width], columns[at % width]),
    )


def as_given(batch: Batch, outcome: Outcome, detector: str) -> Records:
    """The rows in the order of the input, with blank ones for what conditions left out."""
    staged, rows = outcome.batch, outcome.rows
    readings = np.arange(len(staged)) if outcome.readings is None else outcome.readings
    given = pl.DataFrame({"record": batch.record, "name": batch.series}).with_row_index()
    scored = pl.DataFrame({"record": staged.record, "name": staged.series})[readings]
    found = scored.join(given, ["record", "name"], "left", maintain_order="left")
    places = found["index"].to_numpy().astype(np.int64)
    if is_multivariate(detector):
        absent = ~np.isin(batch.record, batch.record[places])
        absent[1:] &= batch.record[1:] != batch.record[:-1]
    else:
        absent = np.bincount(places, minlength=len(batch)) == 0
    blanks = np.zeros(np.count_nonzero(absent), rows.dtype)
    for field in ("expected", "low", "high", "score", "threshold"):
        blanks[field] = np.nan
    order = np.argsort(np.append(places, np.flatnonzero(absent)), kind="stable")
    return np.concatenate([rows, blanks], dtype=rows.dtype)[order]


def _as_table(values: Any) -> tuple[list[str], Floats]:
    if isinstance(values, Mapping) or hasattr(values, "columns"):
        keys = list(values if isinstance(values, Mapping) else values.columns)
        table = np.column_stack([np.asarray(values[key], float) for key in keys])
        return [str(key) for key in keys], table
    table = np.asarray(values, float)
    if table.ndim == 2:
        return [str(column) for column in range(table.shape[1])], table
    if table.ndim != 1:
        raise ValueError(f"values must have one or two dimensions, not {table.ndim}")
    return [ONLY_SERIES], table[:, None]


def to_seconds(times: Any) -> Floats:
    """Times with no zone are taken as UTC, as numpy takes them."""
    given = np.asarray(times)
    if given.dtype.kind == "M":
        seconds: Floats = (given - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    elif given.dtype.kind in "OU":
        seconds = np.array([_second(time) for time in given], float)
    else:
        seconds = given.astype(float)
    if ((seconds < _FIRST_SECOND) | (seconds > _LAST_SECOND)).any():
        raise ValueError("times must be datetimes, or seconds (not milliseconds) since 1970")
    return seconds


def to_second(time: Any) -> float:
    """`to_seconds`, for one."""
    second = time if isinstance(time, (float, int)) else _second(time)
    if isinstance(second, (float, int)) and _FIRST_SECOND <= second <= _LAST_SECOND:
        return second
    return float(to_seconds([time])[0])


def _second(time: Any) -> Any:
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    if isinstance(time, datetime):
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return time
