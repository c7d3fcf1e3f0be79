"""Merging flags, variables and the config file into checked settings."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_type_hints
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from msgspec import inspect

from monitor.config.calibration import CalibrationSettings
from monitor.config.detection import DetectSettings
from monitor.config.paging import PagingSettings
from monitor.config.period import PeriodSettings
from monitor.config.prometheus import PrometheusSettings
from monitor.config.reading import ReadSettings
from monitor.config.running import KafkaSettings, ObserveSettings, RunSettings
from monitor.config.section import Section
from monitor.config.yaml_file import read_config
from monitor.core.errors import ConfigError

_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_THRESHOLD_KEYS = {"alpha", "threshold"}
_TYPE_WORDS = {
    "float": "a number",
    "int": "a whole number",
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "keys with values",
    "null": "nothing",
}


@dataclass(frozen=True)
class Settings:
    reading: ReadSettings = field(default_factory=ReadSettings)
    detection: DetectSettings = field(default_factory=DetectSettings)
    running: RunSettings = field(default_factory=RunSettings)
    kafka: KafkaSettings = field(default_factory=KafkaSettings, repr=False)
    prometheus: PrometheusSettings = field(default_factory=PrometheusSettings, repr=False)
    paging: PagingSettings = field(default_factory=PagingSettings, repr=False)
    observing: ObserveSettings = field(default_factory=ObserveSettings)
    calibration: CalibrationSettings = field(default_factory=CalibrationSettings)
    period: PeriodSettings = field(default_factory=PeriodSettings)
    overrides: frozenset[str] = frozenset()
    """The keys that came from a flag or a variable."""
    addresses: tuple[str, ...] = field(default=(), repr=False)
    """What a command reads besides `input`, its data first. They may hold logins."""


_SECTIONS: dict[str, type[Section]] = {
    name: kind
    for name, kind in get_type_hints(Settings).items()
    if isinstance(kind, type) and issubclass(kind, Section)
}
KEYS = {key: name for name, kind in _SECTIONS.items() for key in kind.__struct_encode_fields__}


def load_settings(
    flags: Mapping[str, Any] = {},
    config: Path | None = None,
    environ: Mapping[str, str] = os.environ,
) -> Settings:
    """Merge the three sources. `flags` is keyed like the config file."""
    variables = {key: text for key in KEYS if (text := environ.get(f"MONITOR_{key.upper()}"))}
    merged: dict[str, Any] = {}
    for source in (read_config(config) if config else {}, variables, flags):
        layer = {_known(key, list(KEYS), ""): value for key, value in source.items()}
        if layer.keys() & _THRESHOLD_KEYS:
            merged = {key: merged[key] for key in merged.keys() - _THRESHOLD_KEYS}
        merged |= layer
    if isinstance(merged.get("by"), list):
        raise ConfigError("bad setting: by: to merge series, give it in one of the rules")
    if "anomaly_label" in flags and not (merged.get("label") or merged.get("label_ranges")):
        merged["label"] = "auto"
    sections: dict[str, Any] = {
        name: _build(kind, {key: value for key, value in merged.items() if KEYS[key] == name})
        for name, kind in _SECTIONS.items()
    }
    sections["reading"] = _reading_for(sections["detection"], sections["reading"], merged)
    settings = Settings(**sections, overrides=frozenset({*variables, *flags}))
    try:
        ZoneInfo(settings.reading.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ConfigError(
            f"timezone: {settings.reading.timezone!r} is not a name such as Europe/Berlin"
        ) from None
    return settings


def _reading_for(
    detection: DetectSettings, reading: ReadSettings, given: Collection[str]
) -> ReadSettings:
    """Add what windows and conditions need of the way that input is read."""
    kept = detection.kept_labels
    defaults = {
        "count_records": bool(detection.windows),
        "merge_pods": kept is None and detection.window in detection.windows,
    }
    return msgspec.structs.replace(
        reading,
        states=tuple(sorted({*detection.worded_states, *reading.states})),
        extra_series=tuple(sorted({*(kept or ()), *reading.extra_series})),
        **{key: value for key, value in defaults.items() if key not in given},
    )


def _build(kind: type[Section], given: dict[str, Any]) -> Section:
    try:
        return msgspec.convert(
            _shaped(given, inspect.type_info(kind), ""),
            kind,
            strict=False,
            dec_hook=lambda custom, written: custom.parse(written),
        )
    except msgspec.ValidationError as error:
        problem = re.sub(r"^(.*) - at `\$\.?(.*)`$", r"\2: \1", str(error))
        problem = re.sub(r"Expected `.*", _in_plain_words, problem)
        raise ConfigError(f"bad setting: {problem}") from None


def _in_plain_words(complaint: re.Match[str]) -> str:
    text = re.sub(r" \| null|`", "", complaint[0].lower()).replace(" | ", " or ")
    return re.sub(r"\w+", lambda word: _TYPE_WORDS.get(word[0], word[0]), text)


def _shaped(value: Any, wanted: inspect.Type, place: str) -> Any:
    """Accept the ways people write a setting: `yes` for true, one item for a list of one."""
    match wanted, value:
        case inspect.UnionType(types=options), _ if inspect.StrType() not in options:
            for option in options:
                value = _shaped(value, option, place)
        case inspect.StructType(fields=fields), dict():
            types = {item.encode_name: item.type for item in fields}
            named = {_known(key, list(types), place): item for key, item in value.items()}
            return {key: _shaped(named[key], types[key], f"{place}{key}.") for key in named}
        case inspect.VarTupleType(item_type=item_type), _:
            items = value if isinstance(value, list | tuple) else [value]
            return [
                _shaped(item, item_type, f"{place[:-1]}[{index}].")
                for index, item in enumerate(items)
            ]
        case inspect.BoolType(), str():
            return _SWITCHES.get(value.strip().lower(), value)
        case inspect.FloatType(), str():
            with suppress(ValueError):
                return float(value)
        case inspect.IntType(), str():
            with suppress(ValueError):
                return int(value)
        case inspect.LiteralType(values=choices), str():
            if value.strip().lower() not in choices:
                words = ", ".join(map(str, choices))
                # A lone word stands beside a number, as in `memory`.
                allowed = f"one of {words}" if len(choices) > 1 else f"a whole number or {words}"
                raise ConfigError(f"bad setting: {place[:-1]}: {value!r} is not {allowed}")
            return value.strip().lower()
    return value


def _known(written: str, keys: list[str], place: str) -> str:
    key = written.lower().replace("-", "_")
    if key in keys:
        return key
    hint = "".join(f"; did you mean {near!r}?" for near in get_close_matches(key, keys, n=1))
    raise ConfigError(f"unknown setting {place + written!r}{hint}")
