"""Naming files, and writing one so that a reader, or a crash, sees the old one or the new one."""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from monitor.core.errors import MonitorError


def url_scheme(address: str) -> str | None:
    """Such as `kafka://`, or None for the name of a file."""
    found = re.match(r"[\w+.-]+://", address.strip())
    return found[0].lower() if found else None


def without_login(address: str) -> str:
    """An input as it may be shown or stored. A URL's query may hold a token.

    >>> without_login("prometheus://ann:p@ss@host:9090/prefix?key=1")
    'prometheus://host:9090/prefix'
    """
    return re.sub(r"(?<=://).*@|\?.*", "", address) if url_scheme(address) else address


def short_name(address: str) -> str:
    """An input as a report names it: a file without its folder, or a URL without its login."""
    return without_login(address) if url_scheme(address) else Path(address).name or address


def absolute(name: str) -> str:
    # Links stay unresolved: one that points to the current file is a way to rotate.
    return os.path.abspath(Path(name).expanduser())  # noqa: PTH100


def sync(descriptor: int) -> None:
    """On macOS, `fsync` leaves data in the drive's cache. Not every file system there does more."""
    os.fsync(descriptor)
    if full := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):
            fcntl.fcntl(descriptor, full)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` if the block ends well."""
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        file = draft.open("wb")
    except OSError as error:
        raise MonitorError(f"cannot write {path}: {error.strerror}") from error
    try:
        with file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            sync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
