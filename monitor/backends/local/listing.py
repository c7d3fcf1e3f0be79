"""Which files an input names now, and which others beside them are their rotations."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

from monitor.backends.local.folder import absolute
from monitor.errors import InputError
from monitor.formats import expand
from monitor.formats.paths import series_name

_ROTATION = re.compile(r"[._-](?:(\d{1,4})|\d[\d_T:-]*|old)(?:\.gz)?$|\.gz$")


class Entry(NamedTuple):
    path: str
    name: str
    """The name that the input gives it, or gave it before it was rotated."""
    home: str
    """The absolute path of `name`."""
    root: str
    """The folder that holds all of the input's files."""
    stat: os.stat_result
    named: bool
    """The input names it, whereas other rotations are found beside the files that it names."""
    rank: int
    """The place of `name` in the input's order."""

    @property
    def series(self) -> str:
        inside = Path(self.home).is_relative_to(self.root)
        return series_name(Path(self.home), Path(self.root) if inside else None)

    def age(self) -> tuple[int, bool, int, int]:
        """Sorts in reading order: by name, with each name's rotations first, oldest first."""
        ending = _ROTATION.search(self.path)
        number = int(ending[1] or 0) if ending else 0
        return self.rank, self.path == self.home, self.stat.st_mtime_ns, -number


def list_files(pattern: str, known: Mapping[str, str], ours: Collection[str]) -> dict[str, Entry]:
    """Return the files by absolute path, leaving out `ours`, which the monitor itself writes.

    `known` has the names of the files read so far, by path, whose rotations count too.
    """
    named: dict[str, str] = {}
    with suppress(InputError):
        named = {absolute(str(path)): str(path) for path in expand([pattern])}
    names = {**known, **named}
    if not Path(pattern).is_dir():
        names[absolute(pattern)] = names.get(absolute(pattern), pattern)
    ranks = {path: rank for rank, path in enumerate(named)}
    root = os.path.commonpath({path.rpartition("/")[0] or "/" for path in named or names} or {"/"})
    entries, inodes = {}, set()
    for path in dict.fromkeys([*named, *_rotations(names)]):
        stat = stat_file(path)
        if stat is None or path in ours or (stat.st_dev, stat.st_ino) in inodes:
            continue
        inodes.add((stat.st_dev, stat.st_ino))
        home = before if (before := _ROTATION.sub("", path)) in names else path
        entries[path] = Entry(
            path, names[home], home, root, stat, path in named, ranks.get(home, -1)
        )
    return entries


def stat_file(path: str) -> os.stat_result | None:
    with suppress(OSError):
        if S_ISREG((stat := os.stat(path)).st_mode):  # noqa: PTH116
            return stat
    return None


def neighbours(folder: Path) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from entries


def stem(name: str) -> str:
    """The part of a file's name that its copies and rotations begin with."""
    return Path(name.removesuffix(".gz")).stem


def stems(path: str) -> list[str]:
    """The stems of the files that this one might be a copy of.

    >>> stems("/var/log/app-2026.csv.gz")
    ['app', 'app-2026', 'app-2026.csv', 'app-2026.csv.gz']
    """
    name = Path(path).name
    return [name[: end.start()] for end in re.finditer(r"[._-]|$", name)]


def _rotations(names: Collection[str]) -> Iterator[str]:
    for folder in {path.rpartition("/")[0] or "/" for path in names}:
        for entry in neighbours(Path(folder)):
            if _ROTATION.sub("", entry.path) in names:
                yield entry.path
