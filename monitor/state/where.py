"""Finding the state that a command line names."""

from monitor.config import Settings
from monitor.core.errors import ConfigError
from monitor.state.backend import backend_of
from monitor.state.sqlite.folder import find_folder
from monitor.state.stored import StoredState


def open_state(where: str | None, settings: Settings) -> StoredState:
    """`where` is a state folder, a followed input or a topic. Without it, the settings say."""
    running = settings.running
    named = where or running.state or running.input
    if not named:
        raise ConfigError("name a state folder, an input or a config (-c), and then any series")
    if backend_of(named) == "kafka":
        from monitor.state.kafka.stored import StoredGroup

        return StoredGroup(settings, named)
    from monitor.state.sqlite.stored import StoredFolder

    return StoredFolder(named)


def has_state(where: str, settings: Settings) -> bool:
    if backend_of(where) == "kafka":
        from monitor.state.kafka.stored import has_group

        return has_group(settings, where)
    return find_folder(where) is not None
