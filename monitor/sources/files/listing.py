"""Which files an input names now, and which others beside them are their rotations."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

from monitor.core.errors import InputError
from monitor.core.files import absolute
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

    @property
    def signature(self) -> tuple[int, int, int]:
        return self.stat.st_ino, self.stat.st_size, self.stat.st_mtime_ns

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
    names = {**_names_behind(named), **known, **named}
    if not Path(pattern).is_dir():
        names.setdefault(absolute(pattern), pattern)
    ranks: dict[str, int] = {}
    for path in named:
        ranks.setdefault(_home(path, names), len(ranks))
    root = os.path.commonpath({folder_of(path) for path in named or names} or {"/"})
    entries, seen = {}, set()
    for path in dict.fromkeys([*named, *_rotations(names)]):
        stat, home = stat_file(path), _home(path, names)
        if stat and home not in ours and path not in ours and identity(stat) not in seen:
            seen.add(identity(stat))
            rank = ranks.get(home, -1)
            entries[path] = Entry(path, names[home], home, root, stat, path in named, rank)
    return entries


class Candidates:
    """The files among which one that has moved is looked for. Each can be taken once."""

    def __init__(self, folders: Iterable[Path], paths: Iterable[str], taken: set[str]) -> None:
        self._inodes: dict[str, int] = {}
        self._by_inode: dict[int, list[str]] = defaultdict(list)
        self._by_stem: dict[tuple[str, str], list[str]] = defaultdict(list)
        beside = (entry.path for folder in folders for entry in _neighbours(folder))
        for path in sorted({*paths, *beside} - taken):
            if stat := stat_file(path):
                self._inodes[path] = stat.st_ino
                self._by_inode[stat.st_ino].append(path)
                for each in stems(path):
                    self._by_stem[folder_of(path), each].append(path)

    def with_inode(self, inode: int) -> list[str]:
        return [path for path in self._by_inode[inode] if path in self._inodes]

    def named_like(self, home: str) -> list[str]:
        return [path for path in self._by_stem[folder_of(home), stem(home)] if path in self._inodes]

    def take(self, path: str) -> int:
        """Return the file's inode."""
        return self._inodes.pop(path)


def identity(stat: os.stat_result | None) -> tuple[int, int] | None:
    return stat and (stat.st_dev, stat.st_ino)


def stat_file(path: str) -> os.stat_result | None:
    try:
        stat = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return stat if S_ISREG(stat.st_mode) else None


def _neighbours(folder: Path) -> Iterator[os.DirEntry[str]]:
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


def _names_behind(named: Mapping[str, str]) -> dict[str, str]:
    """`app.csv.1` is a rotation of `app.csv` even while there is no such file."""
    names = {}
    for path, name in named.items():
        if (ending := _ROTATION.search(path)) and ending[0] != ".gz":
            home = path[: ending.start()]
            if Path(home).suffix[1:].isalpha():
                names[home] = name.removesuffix(ending[0])
    return names


def _home(path: str, names: Collection[str]) -> str:
    return home if (home := _ROTATION.sub("", path)) in names else path


def folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def _rotations(names: Collection[str]) -> Iterator[str]:
    for folder in set(map(folder_of, names)):
        for entry in _neighbours(Path(folder)):
            if _ROTATION.sub("", entry.path) in names:
                yield entry.path
