"""A state folder, for the commands that look at it from outside."""

from monitor.config import Settings
from monitor.config.running import RunSettings
from monitor.core.errors import MonitorError
from monitor.core.files import without_login
from monitor.detect.engine import Engine
from monitor.history import History
from monitor.sources.base import Losses
from monitor.sources.prometheus.cursors import with_kept_names
from monitor.state.sqlite.archive import FolderArchive
from monitor.state.sqlite.commands import FolderCommands
from monitor.state.sqlite.folder import find_folder, is_in_use
from monitor.state.sqlite.last_commit import Setup, open_saved
from monitor.state.stored import StoredState, restore, stored_detector


class StoredFolder(StoredState):
    def __init__(self, named: str) -> None:
        if not (folder := find_folder(named)):
            shown = without_login(named)
            raise MonitorError(
                f"{shown} has no state; name the folder that `monitor run` logs when it starts"
            )
        self._folder, self._commands = folder, FolderCommands(folder)
        self.history = History(FolderArchive(folder), self._commands)

    def engines(self) -> list[Engine]:
        """Bring the last checkpoint up to the last commit, as a restart would."""
        with open_saved(self._folder) as saved:
            if not saved.setup:
                return []
            engine = restore(_settings(saved.setup, saved.positions), saved.pages, self.published())
            engine.begin_replay(saved.entries)
            for batch in saved.replay(saved.setup.reading, Losses()):
                engine.process(batch)
            engine.end_replay()
        return [engine]

    def detector(self) -> str | None:
        with open_saved(self._folder) as saved:
            return stored_detector(saved.pages)

    def settings(self) -> Settings:
        with open_saved(self._folder) as saved:
            return _settings(saved.setup, saved.positions) if saved.setup else Settings()

    def is_running(self) -> bool:
        return is_in_use(self._folder)

    def close(self) -> None:
        self._commands.close()


def _settings(setup: Setup, positions: dict[str, bytes]) -> Settings:
    running = RunSettings(input=setup.input)
    return Settings(
        setup.reading,
        setup.detection,
        running,
        prometheus=with_kept_names(setup.prometheus, positions),
        overrides=setup.overrides,
    )
