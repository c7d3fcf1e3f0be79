"""A monitor's state, seen from outside it: a folder, or a Kafka group."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Protocol

import msgspec

from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.alert import Alert
from monitor.core.errors import MonitorError
from monitor.detect.engine import Engine
from monitor.detect.snapshot import HEADER, Header
from monitor.state.model_file import load_model
from monitor.state.pages import restore_engine, unseal

_MOST_NAMES_COMPARED = 20_000

log = logging.getLogger(__name__)


class StoredState(Protocol):
    def read(self) -> list[Engine]:
        """Return a copy of each shard's engine. Safe beside a running monitor."""

    def reset(self, series: str) -> list[Alert]:
        """Forget a series, and return the alerts that end its incidents.

        Refuses while a monitor is using the state, since that would store the series again.
        """

    def split(self) -> str:
        """Give each Kafka partition a shard of its own again, and say what came of it."""
        raise MonitorError("only a Kafka group's state can be split")

    def close(self) -> None:
        return


def restore(settings: Settings, pages: Mapping[int, bytes]) -> Engine:
    return restore_engine(stored_policy(settings, pages), pages)


def stored_policy(settings: Settings, pages: Mapping[int, bytes]) -> Policy:
    """The settings' policy, with whichever detector the pages were stored by."""
    detector = unseal(pages, HEADER, Header).detector if pages else settings.detection.detector
    settings = replace(
        settings,
        detection=msgspec.structs.replace(settings.detection, detector=detector),
        overrides=settings.overrides | {"detector"},
    )
    path, model = settings.detection.model, None
    if path and Path(path).exists():
        model = load_model(Path(path))
    elif path:
        log.warning("The model file %s is gone, so an export lacks its thresholds", path)
    return Policy(settings, model)


def holders(engines: Sequence[Engine], series: str) -> list[Engine]:
    """Return the engines that know a series. There is at least one."""
    if found := [engine for engine in engines if engine.find(series) is not None]:
        return found
    known = [name for engine in engines for name in names(engine)][:_MOST_NAMES_COMPARED]
    near = [name for name in known if series in name][:1] or get_close_matches(series, known, n=1)
    hint = f"did you mean {near[0]!r}?" if near else "`monitor state list` shows the names"
    raise MonitorError(f"the state has no series {series!r}; {hint}")


def names(engine: Engine) -> list[str]:
    return [engine.names[slot] for slot in engine.slots().tolist()]
