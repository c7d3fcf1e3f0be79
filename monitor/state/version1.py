"""The steps from the engine pages and model files of release 0.1.0."""

from importlib import import_module
from typing import Any

import numpy as np

from monitor.core.counters import PRESUMED_GAUGE, UNDECIDED
from monitor.core.errors import ConfigError
from monitor.core.former_names import present_name
from monitor.core.jit import Records
from monitor.detect.records import INCIDENT, SERIES, STREAM


def _fields(kind: str, names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names.split()]


_INCIDENT = [
    *_fields("f8", "began lasted peak"),
    ("peak_score", "f4"),
    *_fields("u2", "length loud"),
    *_fields("u1", "quiet phase"),
]
_SERIES = [
    ("threshold", "f8"),
    *_fields("i4", "profile model"),
    ("recipe", "u2"),
    ("count", "i8"),
    *_fields("f8", "latest seen"),
    *_fields("f4", "gap jitter longest_gap"),
    ("repeats", "u4"),
    ("source", "u2"),
    ("steady", "u1"),
    ("silent", "?"),
    ("raw", "f8"),
    *_fields("u4", "run longest_run"),
    ("rest", "f4"),
    ("changes", "u1"),
    *_fields("?", "stuck timed in_use"),
    ("score", "f4"),
    ("anomaly", _INCIDENT),
]
_STREAM = [*_fields("f8", "clock now"), *_fields("i8", "cursor known")]
_NORMAL = [
    *_fields("f8", "n mean variance weight step"),
    *_fields("u1", "age newest clipped calm"),
    ("window", "f8", (16,)),
]
_RIVER = [
    ("values", _NORMAL),
    ("scores", _NORMAL),
    ("peak", "f8"),
    ("learned", "i8"),
    ("recent", "f4", (500,)),
]
_GROWN = {"normal": _NORMAL, "river": _RIVER}
_REBUILT = ("auto", "hotelling")
_DETECTORS = "monitor.detect.detectors"


def upgrade_page(page: dict[str, Any], header: object) -> None:
    if header is None:
        page["stream"] = _widened(page["stream"], _STREAM, STREAM).tobytes()
        page["policy"] = "of 0.1.0"  # Defaults have changed, so settings are chosen anew.
        return
    series = _widened(page["series"], _SERIES, SERIES)
    # A series that has varied has a model worth keeping, even if it is named as a counter.
    series["counting"] = np.where(series["changes"] > 0, PRESUMED_GAUGE, UNDECIDED)
    page["series"] = series.tobytes()
    page["limits"] = _widened(page["limits"], _INCIDENT, INCIDENT).tobytes()
    for name, stored in page["models"].items():
        if (kind := name.partition(":")[0]) in _GROWN:
            model = import_module(f"{_DETECTORS}.{kind}").MODEL
            page["models"][name] = _widened(stored, _GROWN[kind], model).tobytes()
        elif kind in _REBUILT:
            page["models"][name] = _steps_of(kind).upgrade_models(stored)


def upgrade_model_file(model: dict[str, Any]) -> None:
    for name, fit in model.get("series", {}).items():
        if fit["detector"] in _REBUILT and fit.get("state"):
            try:
                _steps_of(fit["detector"]).upgrade_fit(fit)
            except ConfigError as error:
                raise ConfigError(f"series {name!r}: {error}") from None
        if fit.get("alias"):
            fit["alias"] = present_name(fit["alias"])
    calibrated = (model.get("calibration") or {}).get("uncalibrated") or {}
    for holder, key in ((model, "series"), (calibrated, "detectors")):
        if key in holder:
            holder[key] = {present_name(name): each for name, each in holder[key].items()}


def _steps_of(detector: str) -> Any:
    """Imported on use, as the detectors are."""
    return import_module(f"{_DETECTORS}.{detector}.version1")


def _widened(stored: bytes, old: Any, new: np.dtype[np.void]) -> Records:
    """The same records with the fields of `new`, of which the added ones are zero."""
    source = np.frombuffer(stored, old)
    target = np.zeros(len(source), new)
    _copy_fields(source, target)
    return target


def _copy_fields(source: Records, target: Records) -> None:
    for name in set(source.dtype.names) & set(target.dtype.names):
        if source[name].dtype.names:
            _copy_fields(source[name], target[name])
        elif name == "length":
            target[name] = np.minimum(source[name], 255)
        else:
            target[name] = source[name]
