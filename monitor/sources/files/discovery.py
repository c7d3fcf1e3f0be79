"""Deciding about a file that has no cursor: is it new, a copy, history, or one that came back?"""

import logging
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from monitor.formats.files import FileDecoders
from monitor.sources.base import Progress
from monitor.sources.files.content import Content, examine
from monitor.sources.files.file import DisplacedError, TailedFile
from monitor.sources.files.listing import Entry, folder_of, identity, stat_file, stem, stems
from monitor.sources.files.records import Cursor

REMEMBERED = 1000
"""How many vanished files would be known again if they came back."""

log = logging.getLogger(__name__)


class Discovery:
    def __init__(
        self, source: str, cursors: list[Cursor], decoders: FileDecoders, progress: Progress
    ) -> None:
        self._input, self._decoders, self._progress = source, decoders, progress
        stored = progress.stored.get(f"horizon {source}")
        self._horizon: int | None = msgspec.msgpack.decode(stored) if stored else None
        """The time up to which rotated files count as history, from before the first run."""
        self._last_id = max((cursor.id for cursor in cursors), default=0)
        self._ignored: dict[str, tuple[int, int, int]] = {}
        self._announced: set[str] = set()
        self._gone = dict.fromkeys(cursor.id for cursor in cursors if cursor.gone)
        self.absent = {c.id: c for c in cursors if c.gone or c.input != source}
        """The cursors of files that vanished, and of other inputs that used this state."""

    def retire(self, file: TailedFile) -> None:
        cursor = file.cursor
        cursor.gone, self.absent[cursor.id], self._gone[cursor.id] = True, cursor, None
        file.close()
        file.save()
        while len(self._gone) > REMEMBERED:
            oldest = next(iter(self._gone))
            del self._gone[oldest], self.absent[oldest]
            self._progress.positions[f"cursor {oldest}"] = None

    def admit(
        self, entries: Mapping[str, Entry], files: dict[int, TailedFile], reconsider: bool
    ) -> None:
        """Add to `files` each entry that has something to read."""
        if self._horizon is None:
            history = [entry.stat.st_mtime_ns for entry in entries.values() if not entry.named]
            self._horizon = max(history, default=0)
            self._progress.positions[f"horizon {self._input}"] = self._horizon
        if reconsider:
            self._ignored.clear()
        if not (unknown := self._find(entries, files)):
            return
        by_stem = defaultdict(list)
        for cursor in [*(file.cursor for file in files.values()), *self.absent.values()]:
            by_stem[stem(cursor.name)].append(cursor)
        numbered = list(enumerate(sorted(unknown, key=Entry.age), self._last_id + 1))
        self._last_id += len(numbered)
        # A copy's name is longer than its original's, which must be known first.
        for number, entry in sorted(numbered, key=lambda pair: len(pair[1].path)):
            related = [cursor for each in stems(entry.path) for cursor in by_stem.get(each, ())]
            with suppress(DisplacedError):  # Files are moving. The next scan will see where to.
                if entry.path != entry.path.encode(errors="replace").decode():
                    log.warning("Skipping %r, whose name is not UTF-8; rename it", entry.path)
                    self._ignored[entry.path] = entry.signature
                elif known := self._returning(entry, related):
                    files[known.id] = self._open(known, entry)
                elif self._is_history(entry) or self._is_copy(entry, related, files):
                    self._ignored[entry.path] = entry.signature
                else:
                    files[number] = self._open(self._new_cursor(number, entry), entry)
                    by_stem[stem(entry.name)].append(files[number].cursor)

    def _find(self, entries: Mapping[str, Entry], files: Mapping[int, TailedFile]) -> list[Entry]:
        paths = {(file.cursor.path, file.cursor.inode) for file in files.values()}
        found = [
            entry
            for path, entry in entries.items()
            if (path, entry.stat.st_ino) not in paths
            and self._ignored.get(path) != entry.signature
            # Until its original is removed, a compressed rotation has neither its end nor its date.
            and (entry.named or not path.endswith(".gz") or path[:-3] not in entries)
        ]
        if not found:
            return []
        stats = ((stat_file(path), inode) for path, inode in paths)
        linked = {identity(stat) for stat, inode in stats if stat and stat.st_ino == inode}
        return [entry for entry in found if identity(entry.stat) not in linked]

    def _returning(self, entry: Entry, related: list[Cursor]) -> Cursor | None:
        for cursor in reversed(related):
            beside = folder_of(cursor.path) == folder_of(entry.path)
            moved = cursor.input != self._input and stem(cursor.name) == stem(entry.name)
            possible = cursor.id in self.absent and cursor.is_distinct and (beside or moved)
            if possible and examine(entry.path, Content.continues, cursor):
                return cursor
        return None

    def _is_history(self, entry: Entry) -> bool:
        return not entry.named and entry.stat.st_mtime_ns <= (self._horizon or 0)

    def _is_copy(
        self, entry: Entry, related: list[Cursor], files: Mapping[int, TailedFile]
    ) -> bool:
        for cursor in related:
            if entry.path == cursor.home or folder_of(cursor.path) != folder_of(entry.path):
                continue
            if cursor.id in files:
                copy = files[cursor.id].has_copy_at(entry.path)
            else:
                copy = examine(entry.path, Content.is_read_by, cursor)
            if copy:
                if entry.named and entry.stat.st_size and entry.path not in self._announced:
                    log.info("Skipping %s while it only repeats %s", entry.path, cursor.name)
                    self._announced.add(entry.path)
                return True
        return False

    def _new_cursor(self, number: int, entry: Entry) -> Cursor:
        return Cursor(
            id=number,
            input=self._input,
            name=entry.name,
            series=entry.series,
            home=entry.home,
            path=entry.path,
        )

    def _open(self, cursor: Cursor, entry: Entry) -> TailedFile:
        if identity(stat_file(entry.path)) != identity(entry.stat):
            raise DisplacedError
        self.absent.pop(cursor.id, None)
        self._gone.pop(cursor.id, None)
        if entry.home != cursor.home:
            cursor.name, cursor.series, cursor.home = entry.name, entry.series, entry.home
        cursor.input, cursor.gone = self._input, False
        file = TailedFile(cursor, self._decoders, self._progress)
        file.move(entry.path, entry.stat.st_ino)
        if not cursor.offset:
            file.note_head()  # It may be rotated before its turn comes.
        return file
