"""The state of a monitor that reads files."""

from contextlib import closing
from pathlib import Path

import msgspec

from monitor.config import Settings
from monitor.core.alert import Alert
from monitor.core.errors import MonitorError, StateError
from monitor.delivery.base import Route, messages_for
from monitor.detect.engine import Engine
from monitor.sources.base import Losses
from monitor.sources.files.records import Checkpoint, Progress, Setup
from monitor.sources.files.replay import replay
from monitor.state.sqlite.database import Store
from monitor.state.sqlite.folder import DATABASE, FolderLock, Saved, default_folder, read_saved
from monitor.state.stored import holders, restore


class FolderPlace:
    def __init__(self, named: str) -> None:
        """`named` is a state folder, or the input of a `--follow` run that was given none."""
        for folder in (Path(named).expanduser(), default_folder(named)):
            if (folder / DATABASE).is_file():
                self._folder = folder
                return
        raise MonitorError(
            f"{named} has no state; name the folder that `monitor run` logs when it starts"
        )

    def read(self) -> list[Engine]:
        return self._catch_up(read_saved(self._folder), Losses())

    def reset(self, series: str) -> list[Alert]:
        with closing(FolderLock(self._folder, remedy="stop it, reset, and start it again")):
            saved, losses = read_saved(self._folder, locked=True), Losses()
            (engine,) = holders(self._catch_up(saved, losses), series)
            if losses:
                raise StateError("the monitor crashed and its input has moved; run it once first")
            alerts = engine.forget(series)
            routes: list[Route] = ["alerts", "webhook"] if _setup(saved).webhook else ["alerts"]
            with closing(Store(self._folder)) as store:
                store.commit(
                    {route: messages_for(route, alerts, []) for route in routes},
                    Progress(),
                    Checkpoint(engine.stream_pages(), saved.setup),
                )
        return alerts

    def _catch_up(self, saved: Saved, losses: Losses) -> list[Engine]:
        """Bring the last checkpoint up to the last commit, as a restart would."""
        if not saved.pages:
            return []
        setup = _setup(saved)
        settings = Settings(setup.reading, setup.detection, overrides=setup.overrides)
        engine = restore(settings, saved.pages)
        for batch in replay(saved, setup.reading, losses):
            engine.process(batch)
        return [engine]


def _setup(saved: Saved) -> Setup:
    return msgspec.msgpack.decode(saved.setup, type=Setup, dec_hook=lambda kind, value: kind(value))
