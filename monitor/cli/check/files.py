"""Checking files and folders, without creating any."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from monitor.cli.check.findings import CheckWarning
from monitor.cli.check.sample import Sample
from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.batch import Batch
from monitor.core.errors import InputError, MonitorError
from monitor.core.text import counted
from monitor.formats.files import read_each
from monitor.sources.base import Progress
from monitor.sources.local import Local, input_files
from monitor.sources.pipe import Pipe, is_pipe
from monitor.state.pages import restore_engine
from monitor.state.sqlite.folder import is_in_use
from monitor.state.sqlite.last_commit import open_saved

PIPE_WAIT = 5.0


def check_input(settings: Settings, sample: Sample) -> str:
    running, name = settings.running, str(settings.running.input)
    if name == "-" and not sys.stdin.isatty():
        sample.take(_standard_input(settings))
        return "standard input"
    if is_pipe(name):
        raise CheckWarning(f"{name} was not read, since that would use up its records")
    Local.check(name, settings, follow=True)
    try:
        paths = input_files(name, settings)
    except InputError as error:
        if running.follow:
            raise CheckWarning(f"{error}; --follow will wait for it") from None
        raise
    if closed := [path for path in paths if not os.access(path, os.R_OK)]:
        raise InputError(f"cannot read {closed[0]}: Permission denied")
    sample.take_files(read_each(settings.reading, paths))
    return f"{name} ({counted(len(paths), 'file')})"


def _standard_input(settings: Settings) -> Iterator[Batch]:
    deadline = time.monotonic() + PIPE_WAIT
    with closing(Pipe("-", settings, Progress(), follow=False)) as pipe:
        while not pipe.finished and (left := deadline - time.monotonic()) > 0:
            if (batch := pipe.read(left)) is not None:
                yield batch


def check_target(target: str) -> str:
    if target == "-":
        return "standard output"
    path = Path(target).expanduser()
    if path.is_dir():
        raise MonitorError(f"{path} is a folder; name a file in it")
    if not path.exists():
        _require_writable_folder(path.absolute().parent)
        return f"{path} will be created"
    if not os.access(path, os.W_OK):
        raise MonitorError(f"cannot write {path}: Permission denied")
    return f"{path} will be appended to"


def check_state(folder: Path, policy: Policy) -> str:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    _require_writable_folder(nearest)
    if nearest != folder:
        return f"{folder} will be created"
    in_use = is_in_use(folder)
    with open_saved(folder, locked=not in_use) as saved:
        found = f"{folder} holds {counted(len(restore_engine(policy, saved.pages)), 'series')}"
    if in_use:
        raise CheckWarning(f"{found}, and is in use by a running monitor")
    return found


def _require_writable_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise MonitorError(f"there is no folder {folder}; create it, or name another place")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise MonitorError(f"cannot write in {folder}; name another place")
