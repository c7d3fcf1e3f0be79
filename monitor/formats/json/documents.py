"""JSON that is not laid out one record to a line: one large array, or indented objects."""

import re

import msgspec

from monitor.formats.limits import MAX_RECORD_BYTES

_LONG_ARRAY_BYTES = 1 << 18
_STRING = rb'"(?:[^"\\\n]++|\\[^\n])*+'
_FLAT_OBJECT = re.compile(rb'\{(?:[^{}"]++|' + _STRING + rb'")*+\}')
# Before Python 3.11.5, `*+` keeps what a failed last round had matched, unless it ends in `|(?!)`.
_TO_BRACE = re.compile(rb'(?:[^{}"]++|' + _STRING + rb'(?:"|\\?\n)|(?!))*+')
_BETWEEN = re.compile(rb"[\s,\[\]]*+")
_STRAY = re.compile(rb"[^{\n]*+")
_ANSWER = re.compile(
    rb'\s*\{\s*"status"\s*:\s*"success"\s*,\s*"data"\s*:\s*\{\s*"resultType"\s*:\s*"matrix"'
    rb'\s*,\s*"result"\s*:\s*\['
)
"""The start of an answer to one of Prometheus' range queries, whose series are each a record."""
_LINE_ENDS = bytes.maketrans(b"\r\n", b"  ")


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
    scanned: int = 0
    depth: int = 0
    in_answer: bool = False
    skipping: bool = False
    """The record is what follows an answer's series."""

    def objects(self, text: bytes, final: bool) -> tuple[list[bytes], list[int]]:
        """The objects that are now complete, each as one line, and the lines they start on."""
        text, start = self.held + text, 0
        records, lines = [], []
        while True:
            if not self.depth:
                start = self._advance(text, start, _end(_BETWEEN, text, start))
            if start == len(text):
                break
            if not self.in_answer and (answer := _ANSWER.match(text, start)):
                start = self._advance(text, start, answer.end())
                self.in_answer, self.depth = True, 0
                continue
            if self.in_answer and not self.depth and text[start] != ord("{"):
                self.in_answer, self.skipping, self.depth = False, True, 2
            end = self._end_of_record(text, start)
            if end is None:
                if not final and len(text) - start <= MAX_RECORD_BYTES:
                    break
                end, self.depth = len(text), 0
            if not self.skipping:
                records.append(text[start:end].translate(_LINE_ENDS))
                lines.append(self.line)
            self.skipping = False
            start = self._advance(text, start, end)
        self.held = text[start:]
        return records, lines

    def _advance(self, text: bytes, start: int, end: int) -> int:
        self.line += text.count(b"\n", start, end)
        self.scanned = 0
        return end

    def _end_of_record(self, text: bytes, start: int) -> int | None:
        if text[start] != ord("{") and not self.skipping:
            end = _end(_STRAY, text, start)
            return end if end < len(text) else None
        if not self.depth and (flat := _FLAT_OBJECT.match(text, start)):
            return flat.end()
        place = start + self.scanned
        while (place := _end(_TO_BRACE, text, place)) < len(text) and text[place] != ord('"'):
            self.depth += 1 if text[place] == ord("{") else -1
            place += 1
            if not self.depth:
                return place
        self.scanned = place - start
        return None


def _end(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start
