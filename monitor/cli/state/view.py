"""State as a person reads it."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec

from monitor.core.errors import MonitorError
from monitor.core.model import Model
from monitor.core.text import quoted_if_escaped
from monitor.core.text_table import Table, text_table
from monitor.detect.view import EngineView

Explanation = dict[str, Any]


def listing(explanations: Sequence[Explanation]) -> str:
    header = ["Series", "Detector", "Readings", "Last time", "Value", "Score", "Threshold", "Open"]
    rows = [
        [
            each["series"],
            each["detector"],
            f"{each['readings']:,}",
            each["time"] or "-",
            *(_figure(each[key]) for key in ("value", "score", "threshold")),
            ", ".join(incident["kind"] for incident in each["incidents"]),
        ]
        for each in explanations
    ]
    return text_table(Table("", header, rows))


def description(explanation: Explanation) -> str:
    time, model = explanation["time"], explanation["model"]
    settings = {
        key: value
        for key, value in explanation["settings"].items()
        if key != "detector" and _is_set(key, value)
    }
    lines = [
        ("Series", explanation["series"]),
        ("Labels", _pairs(explanation["labels"])),
        ("Detector", explanation["detector"]),
        ("Readings", f"{explanation['readings']:,}"),
        ("Model", _pairs({key: value for key, value in model.items() if value is not None})),
        ("Settings", _pairs(settings)),
        ("Last", _figure(explanation["value"]) + (f" at {time}" if time else "")),
        ("Why", explanation["why"]),
        *(("Open", f"{each['summary']} (id {each['id']})") for each in explanation["incidents"]),
    ]
    return "\n".join(f"{title:<9} {quoted_if_escaped(text)}" for title, text in lines if text)


def merged_model(engines: Sequence[EngineView]) -> Model:
    """One model of all shards. Of a series that several have, the one that learned most is kept."""
    if not engines:
        raise MonitorError("the state holds no models yet; export once the monitor has read some")
    merged, *others = (engine.export() for engine in engines)
    for other in others:
        for name, fit in other.series.items():
            if name not in merged.series or fit.n > merged.series[name].n:
                merged.series[name] = fit
    return merged


def as_json(content: object) -> bytes:
    return msgspec.json.encode(content) + b"\n"


def _is_set(key: str, value: object) -> bool:
    if key in ("min", "max"):
        return value not in (math.inf, -math.inf)
    return bool(value) and value != "none"


def _pairs(named: dict[str, Any]) -> str:
    return ", ".join(
        key if value is True else f"{key} {_figure(value) if type(value) is float else value}"
        for key, value in named.items()
    )


def _figure(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.6g}"
