"""Keeping each cursor with its file, through renames, copies, truncation and compression.

An inode only suggests where to look. A file is a cursor's if it holds the bytes that were read.
"""

import logging
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from monitor.config.reading import ReadSettings
from monitor.core.files import absolute
from monitor.formats.files import FileDecoders
from monitor.sources.base import Progress
from monitor.sources.files.content import Content, examine
from monitor.sources.files.discovery import Discovery
from monitor.sources.files.file import TailedFile
from monitor.sources.files.listing import Candidates, Entry, list_files, stat_file
from monitor.sources.files.records import Cursor, stored_cursors

_CLOCK_STEP_NS = 2 * 10**9
"""Two writes this close together may leave the same modification time."""
_ROTATING_NS = 10 * 10**9
_ACTIVE_NS = 3600 * 10**9

log = logging.getLogger(__name__)


class Tracker:
    def __init__(
        self, pattern: str, reading: ReadSettings, progress: Progress, ours: Collection[str] = ()
    ) -> None:
        self._pattern, self._ours, self._losses = pattern, ours, progress.losses
        decoders = FileDecoders(
            reading, lambda: [Path(each.name) for each in self._entries.values()]
        )
        self.cursors = stored_cursors(progress)
        self._discovery = Discovery(absolute(pattern), self.cursors, decoders, progress)
        self._entries: dict[str, Entry] = {}
        self.files = {
            cursor.id: TailedFile(cursor, decoders, progress)
            for cursor in self.cursors
            if cursor.id not in self._discovery.absent
        }
        newest = max((cursor.modified_ns for cursor in self.cursors), default=0)
        self._unwatched = {c.id for c in self.cursors if newest - c.modified_ns < _ACTIVE_NS}
        """Until the first scan, the files that may well have grown while we were stopped."""

    @property
    def has_input(self) -> bool:
        """Whether the last scan found a file that the input names, or a rotation that is in use."""
        recently = time.time_ns() - _ROTATING_NS
        return any(
            each.named or each.stat.st_ctime_ns > recently for each in self._entries.values()
        )

    def scan(self) -> list[TailedFile]:
        """Match cursors with the files as they are now.

        Return the files that have ended in the middle of a line.
        """
        self._entries = self._steady_listing()
        displaced = [file for file in self.files.values() if not _in_place(file)]
        ended = self._relocate(displaced) if displaced else []
        self._discovery.admit(self._entries, self.files, reconsider=bool(displaced))
        self._unwatched.clear()
        return ended

    def close(self) -> None:
        for file in self.files.values():
            file.close()

    def order(self, file: TailedFile) -> tuple[int, ...]:
        """Sorts by name. Of one name's files, those begun come first, and the live one last."""
        cursor = file.cursor
        own = self._entries.get(cursor.path)
        own = own if own and own.stat.st_ino == cursor.inode else None
        named = self._entries.get(cursor.home, own)
        age: tuple[int, ...] = ()
        if not cursor.records:
            age = own.age()[-2:] if own else (file.stat.st_mtime_ns if file.stat else 0, 0)
        live = own is not None and not file.rotated
        return named.rank if named else -1, live, bool(age), *age, cursor.id

    def is_replaced(self, file: TailedFile) -> bool:
        """Whether, since the last scan, another file has taken the name that this one had."""
        stat, entry = stat_file(file.cursor.home), self._entries.get(file.cursor.home)
        return entry is not None and stat is not None and stat.st_ino != entry.stat.st_ino

    def _steady_listing(self) -> dict[str, Entry]:
        """List until two listings agree, since one made during a rotation can miss a file."""
        entries = self._entries
        names = {file.cursor.home: file.cursor.name for file in self.files.values()}
        for _ in range(5):
            before, entries = entries, list_files(self._pattern, names, self._ours)
            if _inodes(before) == _inodes(entries):
                break
        return entries

    def _relocate(self, displaced: list[TailedFile]) -> list[TailedFile]:
        folders = {Path(path).parent for f in displaced for path in (f.cursor.home, f.cursor.path)}
        placed = {file.cursor.path for file in set(self.files.values()) - set(displaced)}
        candidates = Candidates(folders, self._entries, taken={*placed, *self._ours})
        ended = []
        for file in [each for each in displaced if not _follow_rename(each, candidates)]:
            cursor, held = file.cursor, file.is_open and file.intact()
            if held and file.content.stat().st_nlink:
                continue  # Moved to another folder, where its writer may still append.
            if cursor.is_distinct and _move(file, candidates.named_like(cursor.home), candidates):
                continue
            if held and file.refresh():
                continue  # Deleted, but we have it open and can finish it.
            if cursor.is_distinct and not held:
                self._account_for(file, candidates)
            # Any other file that is still about will be read from its start, as a new one.
            if (held or cursor.is_distinct) and not cursor.flushed:
                ended.append(file)
            self._discovery.retire(self.files.pop(cursor.id))
        return ended

    def _account_for(self, file: TailedFile, candidates: Candidates) -> None:
        """Report what may be lost with a file that is nowhere to be found."""
        cursor, unread, truncated = file.cursor, file.unread(), _is_truncated(file)
        cursor.cut |= truncated or unread > 0
        unseen = truncated or (cursor.id in self._unwatched and not file.rotated)
        related = [path for path in candidates.named_like(cursor.home) if path != cursor.home]
        if unread or (unseen and not any(examine(path, _is_last_copy, cursor) for path in related)):
            how = "truncated or replaced" if truncated else "deleted or moved away"
            lost = f"at least {unread:,} unread bytes are" if unread else "anything unread is"
            self._losses.report(
                "file_truncated" if truncated else "file_deleted",
                f"{cursor.path} was {how}, and has no copy beside it: {lost} lost",
            )


def _in_place(file: TailedFile) -> bool:
    stat = stat_file(file.cursor.path)
    if stat is None or stat.st_ino != file.cursor.inode:
        return False
    settled = file.unchanged(stat) and time.time_ns() - stat.st_mtime_ns > _CLOCK_STEP_NS
    return settled or file.intact()


def _follow_rename(file: TailedFile, candidates: Candidates) -> bool:
    # The inode of a file that we do not hold open may have been given to another.
    provable = file.is_open or file.cursor.is_distinct
    return provable and _move(file, candidates.with_inode(file.cursor.inode), candidates)


def _move(file: TailedFile, paths: Iterable[str], candidates: Candidates) -> bool:
    """Point a cursor at the first of `paths` that holds what it has read."""
    for path in paths:
        if examine(path, Content.continues, file.cursor):
            log.info("%s is now %s", file.cursor.path, path)
            file.cursor.cut |= _is_truncated(file)
            file.move(path, candidates.take(path))
            return True
    return False


def _is_truncated(file: TailedFile) -> bool:
    """Whether the path of a displaced file still has its inode, and so must have other content."""
    stat = stat_file(file.cursor.path)
    return stat is not None and stat.st_ino == file.cursor.inode and not file.rotated


def _is_last_copy(content: Content, cursor: Cursor) -> bool:
    """Whether this was copied just before a truncation, and we read on a little after that."""
    recent = content.stat().st_mtime_ns >= cursor.modified_ns - _CLOCK_STEP_NS
    return recent and content.is_read_by(cursor)


def _inodes(entries: dict[str, Entry]) -> dict[str, int]:
    return {path: entry.stat.st_ino for path, entry in entries.items()}
