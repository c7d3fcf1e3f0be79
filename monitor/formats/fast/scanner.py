"""Reading many records: in Python at first, then in the kernel for those like an earlier one."""

import re
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

import numpy as np

from monitor.core.batch import Integers
from monitor.formats.cells.conventions import AmbiguityError, Conventions
from monitor.formats.limits import RecordError
from monitor.formats.records.collector import Collector

if TYPE_CHECKING:
    from monitor.formats.fast.matcher import Matcher
    from monitor.formats.fast.templates import Marked

LINE = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n)")
BYTES_BEFORE_KERNEL = 1 << 15
"""A smaller input is read sooner than the kernel is loaded."""
LONGEST_PAUSE = 4096
FREE_LESSONS = 4096
LINES_FOR_A_LESSON = 64
"""Past the free ones, for a feed whose every line is of a new kind, as when keys are ids."""
MOST_MISSES = 4096
MAX_TEMPLATE_BYTES = 1 << 20
LINES: Integers = np.zeros(0, np.int64)
"""In place of the ends of records, if they are lines."""


class LineSource(Protocol):
    conventions: Conventions

    def read(self, text: bytes, start: int, end: int, number: int, out: Collector) -> None:
        """Add the readings and rejects of a part of the text."""

    def marked(self, line: bytes, number: int) -> "Marked | None":
        """The record that was just read, with its cells as holes."""


R = TypeVar("R", bound=LineSource)


class Scanner(Generic[R]):
    bytes_seen = 0
    """By all scanners, since the kernel is loaded once for a process."""

    def __init__(self, reader: R) -> None:
        self.reader = reader
        self._matcher: Matcher | None = None
        self._revision = reader.conventions.revision
        self._most_misses = 1
        self._pause = self._wait = self._lessons = 0

    def scan(self, text: bytes, number: int, out: Collector, ends: Integers = LINES) -> int:
        """Read whole lines, of which the first has this number. Return the number of the next.

        With `ends`, each record ends where that says, and may hold line ends of its own.
        """
        Scanner.bytes_seen += len(text)
        self._follow_revision()
        place, padded = 0, b""
        while place < len(text):
            if self._matcher:
                padded = padded or self._matcher.padded(text)
                place, number = self._match(self._matcher, padded, text, ends, place, number, out)
            elif len(ends):
                self._read(text, place, ends.item(number), number, out)
                place, number = ends.item(number) + 1, number + 1
            else:
                line = LINE.match(text, place)
                assert line
                self._read(text, place, line.end(1), number, out)
                place, number = line.end(), number + 1
        return number

    def _match(
        self,
        matcher: "Matcher",
        padded: bytes,
        text: bytes,
        ends: Integers,
        place: int,
        number: int,
        out: Collector,
    ) -> tuple[int, int]:
        run = matcher.run(padded, ends, place, number, self._most_misses)
        for number, start, end, following, count in run.misses:
            if self._read(text, start, end, number, out):
                # What the kernel made of the later lines is out of date. Stopping at the first
                # miss for a while keeps such waste in proportion.
                out.parts.append(run.readings.head(count))
                self._most_misses = 1
                return following, number + 1
        out.parts.append(run.readings)
        if len(run.misses) == self._most_misses:
            self._most_misses = min(4 * self._most_misses, MOST_MISSES)
        return run.place, run.number

    def _read(self, text: bytes, start: int, end: int, number: int, out: Collector) -> bool:
        """Read one record in Python, and say whether the kernel would now read differently."""
        rejects, rows = len(out.rejects), out.rows
        self.reader.read(text, start, end, number, out)
        if self._follow_revision():
            self._lengthen_pause()
            return True
        if (
            len(out.rejects) > rejects
            or out.rows == rows
            or Scanner.bytes_seen < BYTES_BEFORE_KERNEL
        ):
            return False
        self._wait -= 1
        return (
            self._wait < 0
            and end - start < MAX_TEMPLATE_BYTES
            and self._learn(text[start:end], number)
        )

    def _follow_revision(self) -> bool:
        before, self._revision = self._revision, self.reader.conventions.revision
        if before != self._revision:
            self._matcher = None
        return before != self._revision

    def _learn(self, line: bytes, number: int) -> bool:
        from monitor.formats.fast.matcher import Matcher
        from monitor.formats.fast.templates import Template, UnfitError

        matcher = self._matcher if self._matcher and not self._matcher.is_full else Matcher()
        try:
            marked = self.reader.marked(line, number)
            learned = marked is not None and matcher.learn(Template(marked), line)
        except (RecordError, AmbiguityError, UnfitError):
            learned = False
        if not learned:
            self._lengthen_pause()
            return False
        self._matcher, self._pause = matcher, self._pause // 2
        self._lessons += 1
        self._wait = LINES_FOR_A_LESSON * (self._lessons > FREE_LESSONS)
        self._wait += 16 * LONGEST_PAUSE * matcher.is_full
        return True

    def _lengthen_pause(self) -> None:
        """Learning costs as much as reading many lines, so try less often while it fails."""
        self._wait, self._pause = self._pause, min(2 * self._pause + 1, LONGEST_PAUSE)
