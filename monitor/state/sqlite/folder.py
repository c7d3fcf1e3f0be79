"""The state folder: where it is, and who holds it."""

import fcntl
import hashlib
import os
import re
from pathlib import Path

from monitor.config.running import RunSettings
from monitor.core.errors import MonitorError, StateError
from monitor.core.files import absolute, url_scheme

DATABASE = "state.db"
COMMANDS_DATABASE = "commands.db"


def state_folder(settings: RunSettings) -> Path | None:
    """Return where a run keeps its state, if it keeps any."""
    if settings.state:
        return Path(settings.state).expanduser()
    if settings.is_followed and settings.input and settings.input != "-":
        return default_folder(settings.input)
    return None


def default_folder(input_name: str) -> Path:
    scheme = url_scheme(input_name)
    # Without the login, so that a new password keeps the state.
    path = re.sub(r"://[^/]*@", "://", input_name).rstrip("/") if scheme else absolute(input_name)
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    readable = re.sub(r"[^A-Za-z0-9]+", "-", scheme or Path(path).name).strip("-")[:40] or "files"
    return home / "monitor" / f"{readable}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"


def find_folder(named: str) -> Path | None:
    """`named` is a state folder, or the input of a followed run that was given none."""
    folders = (Path(named).expanduser(), default_folder(named))
    return next((folder for folder in folders if (folder / DATABASE).is_file()), None)


def database_files(folder: Path | None) -> list[str]:
    names = [f"{DATABASE}{end}" for end in ("", "-wal", "-shm")]
    names += [COMMANDS_DATABASE, f"{COMMANDS_DATABASE}-journal"]
    return [absolute(str(folder / name)) for name in names] if folder else []


class FolderLock:
    """Keeps other writers out. The system lets go of it when the process dies."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._descriptor = os.open(folder, os.O_RDONLY)
        except OSError as error:
            raise MonitorError(
                f"cannot keep state in {folder}: {error.strerror}; name another folder with --state"
            ) from error
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise StateError(
                f"state folder {folder} is in use by another monitor; "
                "stop that one first, or name another folder with --state"
            ) from None

    def close(self) -> None:
        os.close(self._descriptor)


def is_in_use(folder: Path) -> bool:
    try:
        if folder.is_dir():
            FolderLock(folder).close()
    except StateError:
        return True
    return False
