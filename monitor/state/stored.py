"""A monitor's state, seen from outside it: a folder, or a Kafka group."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Protocol

import msgspec

from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.errors import MonitorError
from monitor.core.model import Model
from monitor.detect.engine import Engine
from monitor.detect.snapshot import HEADER, Header
from monitor.history import History
from monitor.state import publishing
from monitor.state.model_file import load_model
from monitor.state.pages import restore_engine, unseal

_MOST_NAMES_COMPARED = 20_000

log = logging.getLogger(__name__)


class StoredState(Protocol):
    """All but `split` is safe beside a running monitor."""

    history: History

    def engines(self) -> list[Engine]:
        """A copy of each shard's, as it is stored."""

    def detector(self) -> str | None:
        """The one that the state was learned by, if it has learned anything."""

    def settings(self) -> Settings:
        """Those by which the monitor reads and judges its input, as far as they are known."""

    def is_running(self) -> bool: ...

    def read(self) -> list[Engine]:
        """The engines as the monitor will have them once it has taken every command."""
        for engine in (engines := self.engines()):
            engine.obey(self.history.log.read(), time.time())
        return engines

    def publish(self, model: Model | None) -> str:
        """Put a model in force for every worker, and return its digest. None withdraws it."""
        return publishing.publish(self.history.log, model, self.detector())

    def published(self) -> Model | None:
        found = publishing.publications(self.history.log.read())
        return publishing.fetch(self.history.log, found[-1]) if found else None

    def split(self) -> str:
        """Give each Kafka partition a shard of its own again, and say what came of it."""
        raise MonitorError("only a Kafka group's state can be split")

    def close(self) -> None:
        return


def restore(settings: Settings, pages: Mapping[int, bytes], published: Model | None) -> Engine:
    return restore_engine(stored_policy(settings, pages, published), pages)


def stored_detector(pages: Mapping[int, bytes]) -> str | None:
    header = unseal(pages, HEADER, Header) if pages else None
    return header.detector if header and header.slots else None


def stored_policy(
    settings: Settings, pages: Mapping[int, bytes], published: Model | None
) -> Policy:
    """The settings' policy, with whichever detector the pages were stored by."""
    detector = unseal(pages, HEADER, Header).detector if pages else settings.detection.detector
    settings = replace(
        settings,
        detection=msgspec.structs.replace(settings.detection, detector=detector),
        overrides=settings.overrides | {"detector"},
    )
    path, model = None if published else settings.detection.model, published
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
