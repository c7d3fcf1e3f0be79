"""Reading many lines: in Python at first, then in the kernel for those like an earlier one."""

import re
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from monitor.formats.fast.templates import Marked, Template, template_of
from monitor.formats.limits import RecordError
from monitor.formats.records.collector import Collector
from monitor.formats.records.rows import Converter

if TYPE_CHECKING:
    from monitor.formats.fast.matcher import Matcher

LINE = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n)")
BYTES_BEFORE_KERNEL = 1 << 15
"""A smaller input is read sooner than the kernel is loaded."""
LONGEST_PAUSE = 4096
MOST_MISSES = 4096
MAX_TEMPLATE_BYTES = 1 << 18


class LineSource(Protocol):
    converter: Converter

    def read(self, line: bytes, number: int, out: Collector) -> None:
        """Add the line's readings and rejects."""

    def marked(self, line: bytes, number: int) -> Marked | None:
        """The line that was just read, with its cells as holes."""


R = TypeVar("R", bound=LineSource)


class Scanner(Generic[R]):
    bytes_seen = 0
    """By all scanners, since the kernel is loaded once for a process."""

    def __init__(self, reader: R) -> None:
        self.reader = reader
        self._matcher: Matcher | None = None
        self._conventions = reader.converter.conventions
        self._revision = self._conventions.revision
        self._most_misses = 1
        self._pause = self._wait = 0

    def scan(self, text: bytes, number: int, out: Collector) -> int:
        """Read whole lines, of which the first has this number. Return the number of the next."""
        Scanner.bytes_seen += len(text)
        place, is_utf8 = 0, _is_utf8(text)
        while place < len(text):
            if self._matcher:
                place, number = self._match(self._matcher, text, place, number, is_utf8, out)
            else:
                line = LINE.match(text, place)
                assert line
                self._read(line[1], number, out)
                place, number = line.end(), number + 1
        return number

    def _match(
        self,
        matcher: "Matcher",
        text: bytes,
        place: int,
        number: int,
        is_utf8: bool,
        out: Collector,
    ) -> tuple[int, int]:
        run = matcher.run(text, place, number, self._most_misses, is_utf8)
        for number, start, end, following, count in run.misses:
            if self._read(text[start:end], number, out):
                # What the kernel made of the later lines is out of date. Stopping at the first
                # miss for a while keeps such waste in proportion.
                out.parts.append(run.readings.head(count))
                self._most_misses = 1
                return following, number + 1
        out.parts.append(run.readings)
        if len(run.misses) == self._most_misses:
            self._most_misses = min(4 * self._most_misses, MOST_MISSES)
        return run.place, run.number

    def _read(self, line: bytes, number: int, out: Collector) -> bool:
        """Read one line in Python, and say whether the templates have changed."""
        rejects = len(out.rejects)
        self.reader.read(line, number, out)
        if self._revision != self._conventions.revision:
            self._revision, self._matcher = self._conventions.revision, None
            self._lengthen_pause()
            return True
        if len(out.rejects) > rejects or not line or Scanner.bytes_seen < BYTES_BEFORE_KERNEL:
            return False
        self._wait -= 1
        return self._wait < 0 and self._learn(line, number)

    def _learn(self, line: bytes, number: int) -> bool:
        from monitor.formats.fast.matcher import Matcher

        template, matcher = self._template(line, number), self._matcher
        if template is None or (matcher and template in matcher.known):
            self._lengthen_pause()
            return False
        if matcher is None or matcher.is_full:
            self._matcher = matcher = Matcher()
        matcher.add(template, len(line))
        self._pause //= 2
        self._wait = 16 * LONGEST_PAUSE if matcher.is_full else 0
        return True

    def _template(self, line: bytes, number: int) -> Template | None:
        try:
            marked = self.reader.marked(line, number) if len(line) < MAX_TEMPLATE_BYTES else None
            template = marked and template_of(marked, self.reader.converter)
        except RecordError:
            return None
        # The kernel hands its names over one to a line.
        texts = (
            (text for output in template.outputs for text, _ in output.pieces) if template else ()
        )
        return None if any(b"\n" in text for text in texts) else template

    def _lengthen_pause(self) -> None:
        """Learning costs as much as reading many lines, so try less often while it fails."""
        self._wait, self._pause = self._pause, min(2 * self._pause + 1, LONGEST_PAUSE)


def _is_utf8(text: bytes) -> bool:
    try:
        return text.isascii() or bool(text.decode())
    except UnicodeDecodeError:
        return False
