"""A state folder, for `monitor state`."""

from contextlib import closing
from pathlib import Path

from monitor.config import Settings
from monitor.core.alert import Alert
from monitor.core.errors import MonitorError, StateError
from monitor.core.files import without_login
from monitor.delivery.staleness import InputClock
from monitor.detect.engine import Engine
from monitor.sources.base import Losses, Progress
from monitor.state.checkpoints import Checkpoints
from monitor.state.sqlite.database import Database, Saving
from monitor.state.sqlite.folder import DATABASE, FolderLock, default_folder
from monitor.state.sqlite.last_commit import Saved, open_saved
from monitor.state.stored import StoredState, holders, restore


class StoredFolder(StoredState):
    def __init__(self, named: str) -> None:
        """`named` is a state folder, or the input of a followed run that was given none."""
        for folder in (Path(named).expanduser(), default_folder(named)):
            if (folder / DATABASE).is_file():
                self._folder = folder
                return
        raise MonitorError(
            f"{without_login(named)} has no state; "
            "name the folder that `monitor run` logs when it starts"
        )

    def read(self) -> list[Engine]:
        with open_saved(self._folder) as saved:
            return _caught_up(saved, Losses())

    def reset(self, series: str) -> list[Alert]:
        with closing(FolderLock(self._folder, remedy="stop it, reset, and start it again")):
            with open_saved(self._folder, locked=True) as saved:
                (engine,) = holders(_caught_up(saved, losses := Losses()), series)
                checkpoints = Checkpoints(saved.pages)
            if losses or not saved.setup:
                raise StateError("the monitor crashed and its input has moved; run it once first")
            alerts = engine.forget(series)
            messages = {to: InputClock().messages(to, alerts, []) for to in saved.setup.queues}
            checkpoints.begin(engine)
            with closing(Database(self._folder)) as database:
                database.commit(messages, Progress(), Saving(checkpoints.whole(), begins=True))
        return alerts


def _caught_up(saved: Saved, losses: Losses) -> list[Engine]:
    """Bring the last checkpoint up to the last commit, as a restart would."""
    if not (setup := saved.setup):
        return []
    settings = Settings(setup.reading, setup.detection, overrides=setup.overrides)
    engine = restore(settings, saved.pages)
    engine.begin_replay(saved.entries)
    for batch in saved.replay(setup.reading, losses):
        engine.process(batch)
    engine.end_replay()
    return [engine]
