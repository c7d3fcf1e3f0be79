"""What a column or field is for, judged by the settings and by its name."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache

import msgspec

from monitor.config.reading import ReadSettings
from monitor.formats.limits import RecordError, quoted

log = logging.getLogger("monitor.formats")

TIME_NAMES = (
    *("timestamp", "datetime", "eventtime", "time", "ts", "date", "timeutc", "utctime", "utc"),
    *("timestamputc", "timestampms", "timems", "tsms", "unixtime", "epoch", "epochms", "localtime"),
    *("ds", "zeit", "zeitstempel", "datum", "uhrzeit", "measuredat", "recordedat", "createdat"),
)
MEASURES = ("series", "metric", "measurement", "sensor", "signal", "tag", "channel", "kpi", "name")
"""Fields that say what is measured. The first of them leads a name of several fields."""
_THINGS = (
    *("device", "machine", "asset", "equipment", "host", "server", "instance", "node"),
    *("service", "station", "site", "location", "entity", "meter", "variable"),
)
_SERIES_NAMES = {name + end for name in MEASURES + _THINGS for end in ("", "id", "name")}
_VALUE_NAMES = ("value", "val", "reading", "wert", "messwert")
_LABEL_NAMES = (
    *("label", "isanomaly", "anomaly", "anomalylabel", "anomalous", "isanomalous", "labels"),
    *("groundtruth", "ytrue", "isoutlier", "outlier", "attack", "class", "target"),
)
_NEVER_VALUES = {
    *TIME_NAMES,
    *_LABEL_NAMES,
    *("changepoint", "", "index", "idx", "row", "rownumber", "no", "nr", "seq", "sequence"),
    *("unnamed0", "uuid", "serial", "serialnumber", "version", "updatedat", "receivedat"),
    *("unit", "units", "note", "notes", "comment", "comments", "remark", "remarks", "description"),
}
_ID = re.compile(r"(?i:(?:^|[^a-z])id)$|[a-z]I[dD]$")


class Roles(msgspec.Struct):
    """Indexes into a list of column names."""

    time: list[int]
    """None, one, or a date and a time of day."""
    series: list[int]
    values: list[int]
    label: int | None
    certain: bool
    """Whether `values` are values whatever they hold. If not, those that hold text are left out."""


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(4096)
def keyword(name: str) -> str:
    """A name without its case, punctuation or unit.

    >>> keyword(" Time Stamp (UTC)")
    'timestamp'
    """
    bare = re.sub(r"[(\[][^()\[\]]*[)\]]\s*$", "", unicodedata.normalize("NFKC", name))
    return _plain(bare) or _plain(name) or name.strip()


def is_usual(name: str) -> bool:
    key = keyword(name)
    return key in TIME_NAMES or key in _SERIES_NAMES or key in _VALUE_NAMES + _LABEL_NAMES


def is_value_name(name: str) -> bool:
    return keyword(name) in _VALUE_NAMES


def is_id_name(name: str) -> bool:
    return bool(_ID.search(name.strip()))


def find(wanted: str, names: Sequence[str], flag: str) -> int:
    """The column that a setting names: as written, or else apart from case, unit or path."""
    tests = (
        lambda name: name == wanted,
        lambda name: _plain(name) == _plain(wanted) != "",
        lambda name: keyword(name) == keyword(wanted),
        lambda name: name.endswith(f".{wanted}") or wanted.endswith(f".{name}"),
    )
    for fits in tests:
        if len(found := [index for index, name in enumerate(names) if fits(name)]) == 1:  # type: ignore[no-untyped-call]
            return found[0]
    near = get_close_matches(wanted, names[:200], n=1)
    hint = f"did you mean {quoted(near[0])}?" if near else f"there are {listed(names)}"
    raise RecordError(flag, f"--{flag} {wanted}: no such column or field; {hint}")


def choose_roles(names: Sequence[str], leaves: Sequence[str], settings: ReadSettings) -> Roles:
    """Give each column its role. `leaves` are the names without the path that leads to them."""
    series = [] if is_none(settings.series) else _named(settings.series, names, "series")
    values = _named(settings.value, names, "value")
    time = _named(time_columns(settings.time, names), names, "time")
    label = (
        [] if settings.label in (None, "auto") else _named([settings.label or ""], names, "label")
    )
    taken = {*series, *values, *time, *label}
    free = {index: keyword(leaf) for index, leaf in enumerate(leaves) if index not in taken}

    if settings.time is None:
        time = _first(TIME_NAMES, free) or [index for index in free if leaves[index] == "t"][:1]
    if settings.label == "auto" and not (label := _first(_LABEL_NAMES, free)):
        raise RecordError("label", f"no label column among {listed(names)}; name it with --label")
    if not settings.series:
        series = _first(["series"], free) or [i for i in free if free[i] in _SERIES_NAMES]
    if values:
        return Roles(time, series, values, label[0] if label else None, certain=True)

    taken = {*time, *series}
    values = [
        index
        for index, key in free.items()
        if index not in taken and key not in _NEVER_VALUES and not is_id_name(leaves[index])
    ]
    usual = [index for index in values if free[index] in _VALUE_NAMES]
    if series and len(usual) == 1:
        values = usual
    return Roles(time, series, values, label[0] if label else None, certain=len(values) == 1)


def is_none(series: Sequence[str]) -> bool:
    """`--series none` says that no column, field or key names the series."""
    return list(series) == ["none"]


def time_columns(setting: str | None, names: Sequence[str]) -> list[str]:
    """`--time` names one column, two as `Date+Time`, or `none`."""
    if setting is not None and setting in names:
        return [setting]
    return [] if setting is None or setting.lower() == "none" else setting.split("+", 1)


def _named(wanted: Sequence[str], names: Sequence[str], flag: str) -> list[int]:
    each = (part for text in wanted for part in ([text] if text in names else text.split(",")))
    return list(dict.fromkeys(find(name.strip(), names, flag) for name in each))


def _first(usual: Sequence[str], free: dict[int, str]) -> list[int]:
    ranked = [(usual.index(key), index) for index, key in free.items() if key in usual]
    return [min(ranked)[1]] if ranked else []


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 12:,} more" if len(names) > 12 else ""
    return ", ".join(map(quoted, names[:12])) + more


def describe(roles: Roles, names: Sequence[str], values: Sequence[int]) -> str:
    """The choice of columns, for the log."""
    label = [] if roles.label is None else [roles.label]
    used = {*roles.time, *roles.series, *values, *label}
    parts = {
        "time": roles.time,
        "series": roles.series,
        "value" if len(values) == 1 else "values": values,
        "label": label,
        "not used:": [index for index, name in enumerate(names) if name and index not in used],
    }
    return "; ".join(
        f"{role} {listed([names[index] for index in chosen])}"
        for role, chosen in parts.items()
        if chosen
    )


class ChoiceLog:
    """Logs each choice of columns once, however many files or records share it."""

    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self.told: set[str] = set()

    def tell(self, source: str, choice: str) -> None:
        if not self.quiet and choice not in self.told and len(self.told) < 20:
            self.told.add(choice)
            log.info("reading %s: %s", source, choice)
