"""JSON that is not laid out one record to a line: one large array, or indented objects."""

import re

import msgspec
import numpy as np

from monitor.core.batch import Integers
from monitor.formats.limits import MAX_RECORD_BYTES

_LONG_ARRAY_BYTES = 1 << 18
_RECORDS_AT_ONCE = 1 << 15
_ANSWER = re.compile(
    rb'\s*\{\s*"status"\s*:\s*"success"\s*,\s*"data"\s*:\s*\{\s*"resultType"\s*:\s*"matrix"'
    rb'\s*,\s*"result"\s*:\s*\['
)
"""The start of an answer to one of Prometheus' range queries, whose series are each a record."""


def opens_document(line: bytes) -> bool:
    """Whether a first line is the start of JSON that goes on over further lines."""
    if len(line) > _LONG_ARRAY_BYTES:
        return line.lstrip().startswith(b"[") or bool(_ANSWER.match(line))
    text = line.strip()
    if text.startswith(b"["):
        return text.endswith((b"[", b"{", b",", b"}"))
    return text == b"{" or (text.startswith(b"{") and text.endswith(b"["))


class Document(msgspec.Struct):
    """Cuts out the outermost objects, so that an array of any length is read as a stream."""

    line: int = 1
    held: bytes = b""
    open_objects: int = 0
    """Those around the series of an answer."""

    def objects(self, text: bytes, final: bool) -> tuple[bytes, Integers]:
        """The objects that are now complete, each as one line, and the lines they start on."""
        from monitor.formats.json.cutting import cut

        text, start = self.held + text, 0
        parts, numbers = [], [np.zeros(0, np.int64)]
        while start < len(text):
            if not self.open_objects and (answer := _ANSWER.match(text, start)):
                self.line += text.count(b"\n", start, answer.end())
                start, self.open_objects = answer.end(), 2
            rest = np.frombuffer(text, np.uint8)[start:]
            out = np.empty(len(rest) + _RECORDS_AT_ONCE, np.uint8)
            lines = np.empty(_RECORDS_AT_ONCE, np.int64)
            read, size, count, self.line, self.open_objects = cut(
                rest, self.line, self.open_objects, final, out, lines
            )
            parts.append(out[:size].tobytes())
            numbers.append(lines[:count])
            start += read
            if not read and len(rest) <= MAX_RECORD_BYTES:
                break
            final |= not read  # The record is too long, however it goes on.
        self.held = text[start:]
        return b"".join(parts), np.concatenate(numbers)
