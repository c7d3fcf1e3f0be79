"""The kernel that turns the outermost objects of a JSON document into lines."""

import numpy as np
from numpy.typing import NDArray

from monitor.core.batch import Integers
from monitor.core.jit import inline, kernel

Bytes = NDArray[np.uint8]

_OPEN, _CLOSE, _QUOTE, _BACKSLASH, _NEWLINE, _RETURN, _SPACE = b'{}"\\\n\r '
_BETWEEN = np.isin(np.arange(256), list(b" \t\n\r\f\v,[]"))


@inline
def _end_of_object(text: Bytes, place: int, depth: int) -> int:
    """Or -1. A line end also ends a string, so that a stray quote costs only its own record."""
    in_string = escaped = False
    for at in range(place, len(text)):
        byte = text[np.uint64(at)]
        if in_string:
            in_string = byte != _NEWLINE and (escaped or byte != _QUOTE)
            escaped = byte == _BACKSLASH and not escaped
        elif byte == _QUOTE:
            in_string = True
        elif byte == _OPEN:
            depth += 1
        elif byte == _CLOSE:
            depth -= 1
            if not depth:
                return at + 1
    return -1


@inline
def _end_of_stray(text: Bytes, start: int) -> int:
    for place in range(start, len(text)):
        if text[place] in (_OPEN, _NEWLINE):
            return place
    return -1


@kernel
def cut(
    text: Bytes, line: int, open_objects: int, final: bool, out: Bytes, lines: Integers
) -> tuple[int, int, int, int, int]:
    """Write each whole record to `out`, and the line that it starts on to `lines`.

    The records are within `open_objects`; it stops after their end. Returns the bytes read and
    written, the count of records, the line reached, and the objects still open.
    """
    place = written = count = 0
    while place < len(text) and count < len(lines):
        if _BETWEEN[text[place]]:
            line, place = line + (text[place] == _NEWLINE), place + 1
            continue
        is_rest = open_objects > 0 and text[place] != _OPEN
        if is_rest or text[place] == _OPEN:
            end = _end_of_object(text, place, open_objects * is_rest)
        else:
            end = _end_of_stray(text, place)
        if end < 0 and not final:
            break
        end, lines[count] = len(text) if end < 0 else end, line
        record, target = text[place:end], out[written:]
        for at in range(len(record)):
            byte = record[at]
            line += byte == _NEWLINE
            target[at] = _SPACE if byte in (_NEWLINE, _RETURN) else byte
        if is_rest:
            return end, written, count, line, 0
        target[len(record)] = _NEWLINE
        place, written, count = end, written + len(record) + 1, count + 1
    return place, written, count, line, open_objects
