"""Keeping each cursor with its file, through renames, copies, truncation and compression.

An inode only suggests where to look. A file is a cursor's if it holds the bytes that were read.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from monitor.backends.local.content import Content
from monitor.backends.local.decoders import Decoders
from monitor.backends.local.folder import Saved, absolute
from monitor.backends.local.listing import Entry, list_files, neighbours, stat_file, stem, stems
from monitor.backends.local.reader import DisplacedError, Reader
from monitor.backends.local.records import Cursor, Progress

REMEMBERED = 1000
"""How many vanished files would be known again if they came back."""
_CLOCK_STEP_NS = 2 * 10**9
_ACTIVE_NS = 3600 * 10**9

Other = TypeVar("Other")

log = logging.getLogger(__name__)


class Tracker:
    def __init__(
        self,
        pattern: str,
        decoders: Decoders,
        saved: Saved,
        progress: Progress,
        ours: Collection[str],
        on_loss: Callable[[str, str], None],
    ) -> None:
        self._pattern, self._input, self._ours = pattern, absolute(pattern), ours
        self._decoders, self._progress, self._on_loss = decoders, progress, on_loss
        self._horizon = saved.horizons.get(self._input)
        self._last_id = max((cursor.id for cursor in saved.cursors), default=0)
        self._absent = {c.id: c for c in saved.cursors if c.gone or c.input != self._input}
        self._copies: dict[str, tuple[int, int, int]] = {}
        self._entries: dict[str, Entry] = {}
        self.readers = {
            cursor.id: Reader(cursor, decoders, progress)
            for cursor in saved.cursors
            if cursor.id not in self._absent
        }

    def scan(self) -> list[Reader]:
        """Match cursors with the files as they are now. Return the readers whose files are gone."""
        self._entries = self._steady_listing()
        if self._horizon is None:
            history = [
                entry.stat.st_mtime_ns for entry in self._entries.values() if not entry.named
            ]
            self._horizon = self._progress.horizons[self._input] = max(history, default=0)
        displaced = [reader for reader in self.readers.values() if not self._in_place(reader)]
        taken = {reader.cursor.inode for reader in set(self.readers.values()) - set(displaced)}
        ended = self._relocate(displaced, taken) if displaced else []
        self._admit_strangers()
        return ended

    def order(self, reader: Reader) -> tuple[int, bool, int]:
        """Sorts in reading order."""
        entry = self._entries.get(reader.cursor.home) or self._entries.get(reader.cursor.path)
        return entry.rank if entry else -1, not reader.rotated, reader.cursor.id

    def has_seen(self, path: str, inode: int) -> bool:
        entry = self._entries.get(path)
        return entry is None or entry.stat.st_ino == inode

    def _steady_listing(self) -> dict[str, Entry]:
        """List until two listings agree, since one made during a rotation can miss a file."""
        entries = self._entries
        names = {reader.cursor.home: reader.cursor.name for reader in self.readers.values()}
        for _ in range(5):
            before, entries = entries, list_files(self._pattern, names, self._ours)
            if _inodes(before) == _inodes(entries):
                break
        return entries

    def _in_place(self, reader: Reader) -> bool:
        cursor = reader.cursor
        stat = stat_file(cursor.path)
        if stat is None or stat.st_ino != cursor.inode:
            return False
        if reader.unchanged(stat) and time.time_ns() - stat.st_mtime_ns > _CLOCK_STEP_NS:
            return True
        return _holds(reader)

    def _relocate(self, displaced: list[Reader], taken: set[int]) -> list[Reader]:
        self._copies.clear()
        by_inode, by_stem = defaultdict(list), defaultdict(list)
        folders = {Path(path).parent for r in displaced for path in (r.cursor.home, r.cursor.path)}
        for path in {*self._entries, *(e.path for folder in folders for e in neighbours(folder))}:
            if path not in self._ours and (stat := stat_file(path)):
                by_inode[stat.st_ino].append((path, stat.st_ino))
                for each in stems(path):
                    by_stem[Path(path).parent, each].append((path, stat.st_ino))

        def move(reader: Reader, places: Iterable[tuple[str, int]]) -> bool:
            for path, inode in places:
                if inode not in taken and _test(path, Content.continues, reader.cursor):
                    log.info("%s is now %s", reader.cursor.path, path)
                    reader.cursor.cut |= self._truncated(reader)
                    reader.move(path, inode)
                    taken.add(inode)
                    return True
            return False

        def renamed(reader: Reader) -> bool:
            # A header alone, or nothing, is no proof that an inode was not given to a new file.
            cursor, sure = reader.cursor, reader.is_open or reader.cursor.records
            places = by_inode[cursor.inode]
            return move(reader, [p for p in places if sure or self._home(p[0]) == cursor.home])

        ended = []
        for reader in [each for each in displaced if not renamed(each)]:
            cursor, held = reader.cursor, reader.is_open and _holds(reader)
            if held and reader.content.stat().st_nlink:
                continue  # Moved to another folder, where its writer may still append.
            kin = sorted(by_stem[Path(reader.cursor.home).parent, stem(cursor.name)])
            if cursor.records and move(reader, kin):
                continue
            if not (held and reader.refresh()):
                self._end(reader, held, [path for path, _ in kin if path != reader.cursor.home])
                ended.append(reader)
        return ended

    def _home(self, path: str) -> str | None:
        return self._entries[path].home if path in self._entries else None

    def _truncated(self, reader: Reader) -> bool:
        stat = stat_file(reader.cursor.path)
        same_file = stat is not None and stat.st_ino == reader.cursor.inode
        return same_file and not reader.rotated

    def _end(self, reader: Reader, read_to_end: bool, kin: list[str]) -> None:
        cursor, unread = reader.cursor, reader.unread()
        cursor.cut |= self._truncated(reader) or bool(unread)
        newest = max(each.cursor.modified_ns for each in self.readers.values())
        active = cursor.offset and not reader.rotated and newest - cursor.modified_ns < _ACTIVE_NS
        copied = any(_test(path, _is_last_copy, cursor) for path in kin)
        if not read_to_end and (unread or (active and not copied)):
            cause = "file_truncated" if self._truncated(reader) else "file_deleted"
            how = "truncated or replaced" if cause == "file_truncated" else "deleted or moved away"
            lost = f"at least {unread:,} unread bytes are" if unread else "anything unread is"
            self._on_loss(cause, f"{cursor.path} was {how}, and has no copy beside it: {lost} lost")
        reader.close()
        del self.readers[cursor.id]
        cursor.gone, self._absent[cursor.id] = True, cursor
        reader.save()
        gone = [key for key, each in self._absent.items() if each.gone]
        for key in gone[:-REMEMBERED]:
            del self._absent[key]
            self._progress.cursors[key] = None

    def _admit_strangers(self) -> None:
        known = {reader.cursor.inode for reader in self.readers.values()}
        strangers = [
            entry
            for entry in self._entries.values()
            if entry.stat.st_ino not in known and self._copies.get(entry.path) != _signature(entry)
        ]
        if not strangers:
            return
        ids = {e.path: n for n, e in enumerate(sorted(strangers, key=Entry.age), self._last_id + 1)}
        self._last_id += len(ids)
        by_stem = defaultdict(list)
        for cursor in (
            *(reader.cursor for reader in self.readers.values()),
            *self._absent.values(),
        ):
            by_stem[stem(cursor.name)].append(cursor)
        # A copy's name is longer than its original's, which must be known first.
        for entry in sorted(strangers, key=lambda entry: len(entry.path)):
            kin = [cursor for each in stems(entry.path) for cursor in by_stem.get(each, ())]
            with suppress(DisplacedError, FileNotFoundError):
                if admitted := self._admit(entry, ids[entry.path], kin):
                    self.readers[admitted.id] = reader = self._reader(admitted, entry)
                    by_stem[stem(reader.cursor.name)].append(admitted)
                else:
                    self._copies[entry.path] = _signature(entry)

    def _admit(self, entry: Entry, new_id: int, kin: list[Cursor]) -> Cursor | None:
        """Return the cursor to read a stranger with, or None if it has nothing for us."""
        beside = [c for c in kin if c.path.rpartition("/")[0] == entry.path.rpartition("/")[0]]
        elsewhere = [c for c in kin if c.input != self._input and stem(c.name) == stem(entry.name)]
        for cursor in reversed([*elsewhere, *beside]):
            worth_resuming = cursor.id in self._absent and cursor.records
            if worth_resuming and _test(entry.path, Content.continues, cursor):
                return self._absent.pop(cursor.id)
        if not entry.named and entry.stat.st_mtime_ns <= (self._horizon or 0):
            return None
        if any(self._duplicates(entry, cursor) for cursor in beside):
            return None
        return Cursor(
            id=new_id,
            input=self._input,
            name=entry.name,
            series=entry.series,
            home=entry.home,
            path=entry.path,
        )

    def _duplicates(self, entry: Entry, cursor: Cursor) -> bool:
        if entry.path == cursor.home:
            return False
        if cursor.id not in self.readers:
            return _test(entry.path, Content.is_read_by, cursor)
        reader = self.readers[cursor.id]
        was_open = reader.is_open
        copy = _test(entry.path, Content.is_copy_of, reader.content)
        if not was_open:
            reader.close()
        if not copy and not _holds(reader):
            raise DisplacedError  # Truncated just now; the next scan will follow it to its copy.
        return copy

    def _reader(self, cursor: Cursor, entry: Entry) -> Reader:
        if entry.home != cursor.home:
            cursor.name, cursor.series, cursor.home = entry.name, entry.series, entry.home
        cursor.input, cursor.gone = self._input, False
        reader = Reader(cursor, self._decoders, self._progress)
        reader.move(entry.path, entry.stat.st_ino)
        return reader


def _holds(reader: Reader) -> bool:
    """Check a reader's file without leaving it open. One that we may not open is given time."""
    was_open = reader.is_open
    try:
        return reader.intact()
    except OSError:
        return True
    finally:
        if not was_open:
            reader.close()


def _test(path: str, test: Callable[[Content, Other], bool], other: Other) -> bool:
    try:
        with Content(path) as content:
            return test(content, other)
    except OSError:
        return False


def _is_last_copy(content: Content, cursor: Cursor) -> bool:
    """Whether a copy was made after the last line but a few that we read."""
    return content.stat().st_mtime_ns >= cursor.modified_ns - _CLOCK_STEP_NS and (
        content.is_read_by(cursor)
    )


def _inodes(entries: dict[str, Entry]) -> dict[str, int]:
    return {path: entry.stat.st_ino for path, entry in entries.items()}


def _signature(entry: Entry) -> tuple[int, int, int]:
    return entry.stat.st_ino, entry.stat.st_size, entry.stat.st_mtime_ns
