"""A monitor's own input, labelled by the verdicts and the misses that people have reported."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from monitor.config import Settings
from monitor.config.section import Section
from monitor.core.alert import event_time
from monitor.core.batch import ANOMALOUS, NORMAL, UNKNOWN
from monitor.core.errors import InputError, MonitorError
from monitor.core.files import url_scheme, without_login
from monitor.core.model import Model
from monitor.core.text import counted
from monitor.core.wording import rfc3339
from monitor.formats import expand
from monitor.formats.period import Period
from monitor.history import History
from monitor.offline.label_ranges import LabelRanges, Range
from monitor.sources.prometheus.source import HISTORY
from monitor.state.stored import StoredState
from monitor.state.where import has_state, open_state

log = logging.getLogger(__name__)

LONGEST_REACH = 366 * 86400.0
"""From the last label back, so that a mistyped year does not ask a server for decades."""

S = TypeVar("S", bound=Section)


class Feedback(NamedTuple):
    settings: Settings
    inputs: Sequence[str]
    ranges: LabelRanges
    published: Model | None


def find_feedback(settings: Settings, inputs: Sequence[str]) -> Feedback | None:
    """If `--labels` names a monitor, or else the only input does and no label is asked for."""
    labels, reading = settings.calibration.label_ranges, settings.reading
    if reading.label_key if labels else reading.label or len(inputs) > 1:
        return None
    try:
        if not has_state(where := labels or inputs[0], settings):
            return None
    except MonitorError:
        if labels or "group" in settings.overrides:
            raise
        return None  # A login that may read a topic need not see any group's state.
    with closing(open_state(where, settings)) as state:
        history, may_be_data = state.history, not (labels or Path(where).is_dir())
        if may_be_data and not (history.verdicts() or history.misses()):
            return None
        settings = _as_the_monitor(settings, state)
        ranges = _ranges(history, without_login(where), settings)
        inputs = inputs if labels else [_input(state, settings, where)]
        labelled = LabelRanges(without_login(where), ranges, is_feedback=True)
        settings = _reaching_back(settings, inputs, ranges)
        return Feedback(settings, inputs, labelled, state.published())


def _ranges(history: History, where: str, settings: Settings) -> list[Range]:
    # No threshold bears on a limit, or on a sensor that is stuck or silent.
    verdicts = [v for v in history.verdicts() if v.kind == "anomaly" and not math.isnan(v.since)]
    if not ((misses := history.misses()) or verdicts):
        raise InputError(
            f"{where} has no verdict on an anomaly with times, and no reported miss; "
            "give some with `monitor feedback`"
        )
    real = sum(each.is_real for each in verdicts)
    log.info(
        "Labels from the monitor's history: %s, %s and %s",
        counted(real, "real incident"),
        counted(len(verdicts) - real, "false alarm"),
        counted(len(misses), "missed fault"),
    )
    ranges = [Range(each.series, each.since, each.until, ANOMALOUS, each.id) for each in misses]
    for each in verdicts:
        label = ANOMALOUS if each.is_real else NORMAL
        series = each.series if each.is_real else _whole_window(each.series, settings)
        ranges.append(Range(series, each.since, each.until, label, each.id))
    for incident in history.incidents().items:
        if (alert := incident.alert).since and alert.kind == "anomaly":
            since = datetime.fromisoformat(alert.since).timestamp()
            until = math.inf if incident.is_open else event_time(alert)
            ranges.append(Range(alert.series, since, until, UNKNOWN, alert.id))
    return ranges


def _whole_window(series: str, settings: Settings) -> str:
    """A window's statistics share an alert, so all of them were wrong if it was false."""
    detection = settings.detection
    endings = (f".{statistic}" for statistic in detection.statistics if detection.windows)
    return next((series.removesuffix(end) for end in endings if series.endswith(end)), series)


def _reaching_back(settings: Settings, inputs: Sequence[str], ranges: list[Range]) -> Settings:
    """Prometheus is read from as long before the first label as a monitor learns by default."""
    is_queried = all((url_scheme(each) or "").startswith("prometheus") for each in inputs)
    if settings.period.since or not is_queried:
        return settings
    starts = [each.start for each in ranges if each.label != UNKNOWN]
    first = min(max(min(starts), max(starts) - LONGEST_REACH), Period.of(settings).until)
    since = rfc3339(int(max(min(first, time.time()) - HISTORY, 0)))
    return replace(settings, period=msgspec.structs.replace(settings.period, since=since))


def _input(state: StoredState, settings: Settings, where: str) -> str:
    stored = state.settings().running.input
    remedy = f"give the readings, as in: monitor calibrate DATA --labels {without_login(where)}"
    if not stored:
        raise InputError(f"the monitor read a pipe, which cannot be read again; {remedy}")
    if url_scheme(stored):
        # What is stored has no login, so take the fullest spelling of it.
        spellings = [settings.running.input or stored, where, stored]
        alike = (
            each for each in spellings if without_login(each).rstrip("/") == stored.rstrip("/")
        )
        return max(alike, key=len)
    try:
        expand([stored])
    except MonitorError:
        raise InputError(f"the monitor's input {stored} is gone; {remedy}") from None
    return stored


def with_its_model(settings: Settings, state: StoredState) -> Settings:
    """Take a monitor's detector and model file, unless the settings name others."""
    given, path = settings.detection, state.settings().detection.model
    model = given.model or (path if path and Path(path).exists() else None)
    detector = given.detector or state.detector()
    return replace(
        settings, detection=msgspec.structs.replace(given, detector=detector, model=model)
    )


def _as_the_monitor(settings: Settings, state: StoredState) -> Settings:
    stored, settings = state.settings(), with_its_model(settings, state)
    detection = msgspec.structs.replace(stored.detection, model=None)
    if (settings.detection.alpha, settings.detection.threshold) != (None, None):
        detection = msgspec.structs.replace(detection, alpha=None, threshold=None)
    return replace(
        settings,
        reading=_merged(stored.reading, settings.reading),
        detection=_merged(detection, settings.detection),
        prometheus=_merged(stored.prometheus, settings.prometheus),
        overrides=settings.overrides | (stored.overrides - {"model"}),
    )


def _merged(stored: S, given: S) -> S:
    usual, fields = type(given)(), msgspec.structs.asdict(given)
    changed = {key: value for key, value in fields.items() if value != getattr(usual, key)}
    return msgspec.structs.replace(stored, **changed)
