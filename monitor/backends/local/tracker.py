"""Keeping each cursor with its file, through renames, copies, truncation and compression.

An inode only suggests where to look. A file is a cursor's if it holds the bytes that were read.
"""

import logging
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from monitor.backends.local.content import Content, examine
from monitor.backends.local.decoders import Decoders
from monitor.backends.local.folder import Saved, absolute
from monitor.backends.local.listing import Entry, Neighbourhood, list_files, stat_file
from monitor.backends.local.reader import Reader
from monitor.backends.local.records import Cursor, Progress
from monitor.backends.local.source import Losses
from monitor.backends.local.strangers import Strangers

_CLOCK_STEP_NS = 2 * 10**9
"""Two writes this close together may leave the same modification time."""
_ACTIVE_NS = 3600 * 10**9

log = logging.getLogger(__name__)


class Tracker:
    def __init__(
        self,
        pattern: str,
        decoders: Decoders,
        saved: Saved,
        progress: Progress,
        ours: Collection[str],
        losses: Losses,
    ) -> None:
        self._pattern, self._ours, self._losses = pattern, ours, losses
        self._strangers = Strangers(absolute(pattern), saved, decoders, progress)
        self._entries: dict[str, Entry] = {}
        self.readers = {
            cursor.id: Reader(cursor, decoders, progress)
            for cursor in saved.cursors
            if cursor.id not in self._strangers.absent
        }
        newest = max((cursor.modified_ns for cursor in saved.cursors), default=0)
        self._unwatched = {c.id for c in saved.cursors if newest - c.modified_ns < _ACTIVE_NS}
        """Until the first scan, the files that may well have grown while we were stopped."""

    def scan(self) -> list[Reader]:
        """Match cursors with the files as they are now.

        Return the readers whose files have ended in the middle of a line.
        """
        self._entries = self._steady_listing()
        displaced = [reader for reader in self.readers.values() if not _in_place(reader)]
        ended = self._relocate(displaced) if displaced else []
        self._strangers.admit(self._entries, self.readers, reconsider=bool(displaced))
        self._unwatched.clear()
        return ended

    def order(self, reader: Reader) -> tuple[int, ...]:
        """Sorts by name. Of one name's files, those begun come first, and the live one last."""
        cursor = reader.cursor
        own = self._entries.get(cursor.path)
        own = own if own and own.stat.st_ino == cursor.inode else None
        named = self._entries.get(cursor.home, own)
        age: tuple[int, ...] = ()
        if not cursor.records:
            age = own.age()[-2:] if own else (reader.stat.st_mtime_ns if reader.stat else 0, 0)
        live = own is not None and not reader.rotated
        return named.rank if named else -1, live, bool(age), *age, cursor.id

    def is_replaced(self, reader: Reader) -> bool:
        """Whether, since the last scan, another file has taken the name that this one had."""
        stat, entry = stat_file(reader.cursor.home), self._entries.get(reader.cursor.home)
        return entry is not None and stat is not None and stat.st_ino != entry.stat.st_ino

    def _steady_listing(self) -> dict[str, Entry]:
        """List until two listings agree, since one made during a rotation can miss a file."""
        entries = self._entries
        names = {reader.cursor.home: reader.cursor.name for reader in self.readers.values()}
        for _ in range(5):
            before, entries = entries, list_files(self._pattern, names, self._ours)
            if _inodes(before) == _inodes(entries):
                break
        return entries

    def _relocate(self, displaced: list[Reader]) -> list[Reader]:
        folders = {Path(path).parent for r in displaced for path in (r.cursor.home, r.cursor.path)}
        placed = {reader.cursor.path for reader in set(self.readers.values()) - set(displaced)}
        around = Neighbourhood(folders, self._entries, taken={*placed, *self._ours})
        ended = []
        for reader in [each for each in displaced if not _follow_rename(each, around)]:
            cursor, held = reader.cursor, reader.is_open and reader.intact()
            if held and reader.content.stat().st_nlink:
                continue  # Moved to another folder, where its writer may still append.
            if cursor.is_distinct and _move(reader, around.named_like(cursor.home), around):
                continue
            if held and reader.refresh():
                continue  # Deleted, but we have it open and can finish it.
            if cursor.is_distinct and not held:
                self._account_for(reader, around)
            # Any other file that is still about will be read from its start, as a new one.
            if (held or cursor.is_distinct) and not cursor.flushed:
                ended.append(reader)
            self._strangers.retire(self.readers.pop(cursor.id))
        return ended

    def _account_for(self, reader: Reader, around: Neighbourhood) -> None:
        """Report what may be lost with a file that is nowhere to be found."""
        cursor, unread, truncated = reader.cursor, reader.unread(), _is_truncated(reader)
        cursor.cut |= truncated or unread > 0
        unseen = truncated or (cursor.id in self._unwatched and not reader.rotated)
        kin = [path for path in around.named_like(cursor.home) if path != cursor.home]
        if unread or (unseen and not any(examine(path, _is_last_copy, cursor) for path in kin)):
            how = "truncated or replaced" if truncated else "deleted or moved away"
            lost = f"at least {unread:,} unread bytes are" if unread else "anything unread is"
            self._losses.report(
                "file_truncated" if truncated else "file_deleted",
                f"{cursor.path} was {how}, and has no copy beside it: {lost} lost",
            )


def _in_place(reader: Reader) -> bool:
    stat = stat_file(reader.cursor.path)
    if stat is None or stat.st_ino != reader.cursor.inode:
        return False
    settled = reader.unchanged(stat) and time.time_ns() - stat.st_mtime_ns > _CLOCK_STEP_NS
    return settled or reader.intact()


def _follow_rename(reader: Reader, around: Neighbourhood) -> bool:
    # The inode of a file that we do not hold open may have been given to another.
    provable = reader.is_open or reader.cursor.is_distinct
    return provable and _move(reader, around.with_inode(reader.cursor.inode), around)


def _move(reader: Reader, paths: Iterable[str], around: Neighbourhood) -> bool:
    """Move a reader to the first of `paths` that holds what it has read."""
    for path in paths:
        if examine(path, Content.continues, reader.cursor):
            log.info("%s is now %s", reader.cursor.path, path)
            reader.cursor.cut |= _is_truncated(reader)
            reader.move(path, around.take(path))
            return True
    return False


def _is_truncated(reader: Reader) -> bool:
    """Whether a displaced reader's file is still there, and so must have other content."""
    stat = stat_file(reader.cursor.path)
    return stat is not None and stat.st_ino == reader.cursor.inode and not reader.rotated


def _is_last_copy(content: Content, cursor: Cursor) -> bool:
    """Whether this was copied just before a truncation, and we read on a little after that."""
    recent = content.stat().st_mtime_ns >= cursor.modified_ns - _CLOCK_STEP_NS
    return recent and content.is_read_by(cursor)


def _inodes(entries: dict[str, Entry]) -> dict[str, int]:
    return {path: entry.stat.st_ino for path, entry in entries.items()}
