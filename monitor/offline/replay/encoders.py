"""Records as lines of JSON or CSV, which read back with no flags.

An encoder gives a row for each record, with its `line`, its `key` and its time in `seconds`.
"""

import logging
import re
from collections.abc import Callable

import msgspec
import numpy as np
import polars as pl

from monitor.config.reading import ReadSettings
from monitor.core.batch import Batch, Floats, Identity
from monitor.core.errors import InputError, MonitorError
from monitor.core.names import NameIndex
from monitor.formats import StreamDecoder
from monitor.formats.records.roles import ChoiceLog
from monitor.offline.cells import rfc3339

_READ_AS_SECONDS = 1e11
log = logging.getLogger(__name__)


class Recorder:
    """Lists a batch's readings as text, beside the cells that `describe` gives for their series."""

    def __init__(self, describe: Callable[[str, Identity], dict[str, str]]) -> None:
        self._describe = describe
        self._index = NameIndex()
        self._series = pl.DataFrame()

    def readings(self, batch: Batch) -> pl.DataFrame:
        """The column `record` numbers the records. `key` names the thing that one measures."""
        slots = self._slots(batch)
        frame = self._series[slots].with_columns(
            slot=slots,
            seconds=batch.time,
            time=_exact_times(batch.time),
            value=pl.Series(batch.value, nan_to_null=True).cast(pl.String),
            source=batch.record,
        )
        if batch.label is not None:
            frame = frame.with_columns(label=pl.Series(batch.label).replace(-1, None))
        if np.diff(batch.record).all():
            return frame.with_row_index("record")
        frame = frame.with_columns(record=pl.struct("source", "key", "time").rle_id())
        if not frame.select("record", "slot").is_duplicated().any():
            return frame
        # A record holds a series once, so a repeat starts another.
        occurrence = pl.col("slot").cum_count().over("record", "slot")
        return frame.with_columns(record=pl.struct("record", occurrence).rle_id())

    def _slots(self, batch: Batch) -> pl.Series:
        slots = self._index.find_readings(batch)
        if (slots < 0).any():
            firsts = self._index.first_unknown(batch, slots)
            names = batch.series.gather(firsts).to_list()
            self._index.add(names, np.arange(len(names)) + len(self._series))
            identities = map(batch.identify, firsts.tolist())
            added = [
                {"key": _key(name, identity), **self._describe(name, identity)}
                for name, identity in zip(names, identities, strict=True)
            ]
            self._series = self._series.vstack(pl.DataFrame(added)).rechunk()
            slots = self._index.find_readings(batch)
        return pl.Series(slots)


def by_record(readings: pl.DataFrame, delimiter: str, *joined: str) -> pl.DataFrame:
    """A row for each record, with the `joined` columns of its readings strung together."""
    if readings["record"][-1] == len(readings) - 1:
        return readings.with_columns(size=1)
    records = readings.set_sorted("record").group_by("record", maintain_order=True)
    lists = records.agg(pl.exclude(joined).first(), *joined, size=pl.len())
    return lists.with_columns(pl.col(joined).list.join(delimiter))


def is_anonymous(name: str, identity: Identity) -> bool:
    """Whether the series is a bare column, of data that names nothing else."""
    return name == identity.channel and identity.entity == "all"


def field_name(name: str, identity: Identity) -> str:
    return "value" if name == identity.entity else identity.channel


def _key(name: str, identity: Identity) -> str:
    # The channels of one thing travel together, for multivariate detectors.
    return name if name == "value" else identity.entity


def _exact_times(times: Floats) -> pl.Series:
    """Seconds since 1970, which read back to the last bit. Larger ones would pass for ms."""
    seconds = pl.Series(times, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
    if (far := times >= _READ_AS_SECONDS).any():
        return ('"' + rfc3339(times) + '"').zip_with(pl.Series(far), seconds)
    return seconds


class JsonEncoder:
    header = ""

    def __init__(self) -> None:
        self._recorder = Recorder(self._describe)

    def encode(self, batch: Batch) -> pl.DataFrame:
        readings = self._recorder.readings(batch)
        pair = pl.col("field") + pl.col("value").fill_null("null")
        records = by_record(readings.with_columns(pairs=pair), ",", "pairs")
        plain = (pl.col("size") == 1) & (pl.col("field") == '"value":')
        parts = [
            pl.lit("{"),
            '"time":' + pl.col("time") + ",",
            pl.col("who"),
            pl.when(plain).then("pairs").otherwise('"fields":{' + pl.col("pairs") + "}"),
        ]
        if batch.label is not None:
            parts.append(',"label":' + pl.col("label").cast(pl.String).fill_null("null"))
        line = pl.concat_str(*parts, pl.lit("}"), ignore_nulls=True)
        return records.select("key", "seconds", line=line)

    @staticmethod
    def _describe(name: str, identity: Identity) -> dict[str, str]:
        who = "".join(
            f'"{key}":{msgspec.json.encode(content).decode()},'
            for key, content in (
                {"tags": identity.labels} if identity.labels else _names(name, identity)
            ).items()
        )
        return {"who": who, "field": msgspec.json.encode(field_name(name, identity)).decode() + ":"}


class CsvEncoder:
    """Gives labels and channels their own columns if it can, and else a reading to each row."""

    def __init__(self, delimiter: str) -> None:
        self.header = ""
        self._delimiter = delimiter
        self._long = False
        self._recorder = Recorder(self._describe)

    def encode(self, batch: Batch) -> pl.DataFrame:
        records = self._records(batch)
        if not self.header and not self._reads_back(records, batch):
            log.warning(
                "CSV keeps these series' names only; a .jsonl target keeps their labels too"
            )
            self._long, self._recorder = True, Recorder(self._describe)
            records = self._records(batch)
        self.header = self.header or records["header"][0]
        if len(misfits := records.filter(pl.col("header") != self.header)):
            raise MonitorError(
                f"the columns change from {self.header!r} to {misfits['header'][0]!r}, "
                "which CSV cannot hold; replay to a .jsonl file"
            )
        return records

    def _records(self, batch: Batch) -> pl.DataFrame:
        readings = self._recorder.readings(batch).with_columns(pl.col("value").fill_null("NaN"))
        if self._long:
            readings = readings.drop("record").with_row_index("record")
        heads = [pl.when(pl.col("time").is_not_null()).then(pl.lit("time")), "columns", "field"]
        cells = [pl.col("time"), pl.col("who"), pl.col("value")]
        if batch.label is not None:
            heads.append(pl.lit("label"))
            cells.append(pl.col("label").cast(pl.String).fill_null(""))
        records = by_record(readings, self._delimiter, "field", "value")
        return records.with_columns(pl.col("columns", "who").replace("", None)).select(
            "key",
            "seconds",
            header=pl.concat_str(heads, separator=self._delimiter, ignore_nulls=True),
            line=pl.concat_str(cells, separator=self._delimiter, ignore_nulls=True),
        )

    def _reads_back(self, records: pl.DataFrame, batch: Batch) -> bool:
        if records["header"].n_unique() > 1:
            return False
        text = f"{records['header'][0]}\n{records['line'].str.join(chr(10)).item()}\n"
        decoder = StreamDecoder(ReadSettings(), "replay.csv", choices=ChoiceLog(quiet=True))
        try:
            again = decoder.feed(text.encode(), final=True)
        except InputError:
            return False
        same_values = np.array_equal(again.value, batch.value, equal_nan=True)
        return same_values and again.series.equals(batch.series)

    def _describe(self, name: str, identity: Identity) -> dict[str, str]:
        who = {"series": name} if self._long else identity.labels or _names(name, identity)
        return {
            "columns": self._delimiter.join(map(_quoted, who)),
            "who": self._delimiter.join(map(_quoted, who.values())),
            "field": "value" if self._long else _quoted(field_name(name, identity)),
        }


def _names(name: str, identity: Identity) -> dict[str, str]:
    return {} if is_anonymous(name, identity) else {"series": identity.entity}


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[,;|"#\t\r\n]', cell) else cell
