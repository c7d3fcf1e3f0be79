"""Settings that say how an input's records are read."""

import codecs
from typing import Literal

from monitor.config.section import Section

FORMATS = ("csv", "tsv", "json", "jsonl", "influx", "prometheus", "avro", "parquet")
TIME_UNITS = ("s", "ms", "us", "ns", "excel")
LABELS_ALONE = ("\0label",)
"""As `value`, for an input of labels: each record gives one reading, with no value."""


class ReadSettings(Section, frozen=True, kw_only=True):
    format: str | None = None
    time: str | None = None
    series: tuple[str, ...] = ()
    value: tuple[str, ...] = ()
    series_from_file: bool = False
    label: str | None = None
    anomaly_label: str | None = None
    label_key: str | None = None
    timezone: str = "UTC"
    date_order: Literal["dmy", "mdy"] | None = None
    time_format: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    count_records: bool = False
    """A record with no number is a reading of `records` whose value is missing."""
    states: tuple[str, ...] = ()
    """The channels whose values may be words, such as `RUN`. A `when` adds those it compares so."""
    extra_series: tuple[str, ...] = ()
    """Fields that are part of a series' name wherever records have them. `by` adds its own."""
    merge_pods: bool = False
    """The pod that served a request, or its user, is not taken for a part of the name."""
    schema_registry: str | None = None
    """A URL, which may hold a password, so never print it."""

    def __post_init__(self) -> None:
        if self.format is not None and self.format.lower() not in FORMATS:
            raise ValueError(f"unknown format {self.format!r}; choose {', '.join(FORMATS)}")
        if self.time_format not in (None, *TIME_UNITS) and "%" not in str(self.time_format):
            raise ValueError(
                f"time_format must be {', '.join(TIME_UNITS)} or a pattern such as %Y%m%d-%H%M"
            )
        if (mark := self.separator) and (len(mark.encode()) != 1 or mark in '"\r\n.-+0123456789'):
            raise ValueError("delimiter must be one character such as ; or the word tab")
        try:
            codecs.getincrementaldecoder(self.encoding or "utf-8")
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"unknown encoding {self.encoding!r}; try cp1252 or utf-16") from None

    @property
    def separator(self) -> str | None:
        """The delimiter as the character itself."""
        named = {"tab": "\t", "\\t": "\t", "space": " "}
        return named.get(self.delimiter or "", self.delimiter)
