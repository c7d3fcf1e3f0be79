"""The lines that have been read, as one graph: its nodes are holes, and its edges the text between.

Lines that order their fields differently, leave some out, or repeat rows all follow the same edges.
"""

import secrets
from collections import defaultdict
from collections.abc import Hashable
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from monitor.formats.cells.holes import Escapes, Kind, Place, Style
from monitor.formats.fast.kernels import tables
from monitor.formats.fast.kernels.numbers import NO_MARK
from monitor.formats.fast.kernels.tables import DECLINED, PADDING
from monitor.formats.records.rows import name_text

_TRIED_LATE = {Kind.PIN: 1, Kind.NOTE: 1, Kind.ANY: 2, Kind.OPEN: 3, Kind.CLOSE: 3, Kind.MARK: 3}
"""These fit much or anything, and a walk never turns back."""


class Step(NamedTuple):
    """A hole, as the kernel is to read it."""

    place: Place
    kind: Kind
    style: Style = Style()
    decisive: bool = False
    pattern: bytes = b""
    point: int = NO_MARK
    group: int = NO_MARK
    per_second: float = 0.0


class Growing:
    """An array with room at its end."""

    def __init__(self, kind: Any, size: int = 0) -> None:
        self.all: Any = np.zeros(max(size, 16), kind)
        self.size = size

    def extend(self, count: int) -> int:
        """Return the index of the first new element."""
        first, self.size = self.size, self.size + count
        if self.size + PADDING > len(self.all):
            old, self.all = self.all, np.zeros(2 * (self.size + PADDING), self.all.dtype)
            self.all[:first] = old[:first]
        return first

    def append(self, **fields: Any) -> int:
        index = self.extend(1)
        record = self.all[index]
        for name, value in fields.items():
            record[name] = value
        return index


class Graph:
    def __init__(self) -> None:
        self.heads, self.edges = Growing(np.int32), Growing(tables.EDGE)
        self.fixed, self.classes = Growing(np.uint8, 1), Growing(np.uint8)
        self.fields = Growing(tables.FIELD)
        self.steps: list[Step | None] = []
        """That of each edge, or None if it only leads to a fork in some fixed text."""
        self._texts: list[bytes] = []
        self._leaving: list[list[int]] = []
        self._known: set[tuple[int, bytes, Step]] = set()
        self._nodes: dict[Place, int] = {}
        self._fields: dict[Place, int] = {}
        self._classes: dict[Style, int] = {}
        self._salts: dict[Hashable, int] = defaultdict(lambda: secrets.randbits(64))
        self._new_node()

    def add(self, path: list[tuple[bytes, Step]]) -> None:
        node = 0
        for text, step in path:
            if step.place not in self._nodes:
                self._nodes[step.place] = self._new_node()
            if (node, text, step) not in self._known:
                self._known.add((node, text, step))
                self._insert(node, text, step)
            node = self._nodes[step.place]

    def field(self, place: Place) -> int:
        """However it is written. A row may hold each once."""
        key = (name_text(".".join(map(str, place[1:]))),)
        if key not in self._fields:
            self._fields[key] = self.fields.extend(1)
        return self._fields[key]

    def store(self, text: bytes) -> tuple[int, int]:
        start = self.fixed.extend(len(text))
        self.fixed.all[start : start + len(text)] = np.frombuffer(text, np.uint8)
        return start, start + len(text)

    def _new_node(self) -> int:
        self._leaving.append([])
        node = self.heads.extend(1)
        self.heads.all[node] = DECLINED
        return node

    def _insert(self, node: int, text: bytes, step: Step) -> None:
        """As into a radix tree, so that no text is compared twice."""
        while alike := [edge for edge in self._leaving[node] if self._texts[edge][:1] == text[:1]]:
            if not text:
                break
            pairs = zip(self._texts[alike[0]], text, strict=False)
            shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
            if shared < len(self._texts[alike[0]]) or self.steps[alike[0]]:
                self._fork(node, alike[0], shared)
            else:
                node, text = int(self.edges.all[alike[0]]["node"]), text[shared:]
        self._link(node, self._new_edge(text, step, self._nodes[step.place]))

    def _fork(self, node: int, edge: int, length: int) -> None:
        text, fork = self._texts[edge], self._new_node()
        self._leaving[node].remove(edge)
        self._link(node, self._new_edge(text[:length], None, fork))
        self._set_text(edge, text[length:])
        self._link(fork, edge)

    def _link(self, node: int, edge: int) -> None:
        def lateness(each: int) -> tuple[bool, int, bool]:
            step = self.steps[each] or Step((), Kind.BRANCH)
            return not self._texts[each], _TRIED_LATE.get(step.kind, 0), not step.decisive

        leaving = self._leaving[node] = sorted([*self._leaving[node], edge], key=lateness)
        self.heads.all[node] = leaving[0]
        self.edges.all["sibling"][leaving] = [*leaving[1:], DECLINED]

    def _set_text(self, edge: int, text: bytes) -> None:
        self._texts[edge], span, record = text, self.store(text), self.edges.all[edge]
        record["text_start"], record["text_end"] = span
        record["word"], record["mask"] = (
            int.from_bytes(text[:8], "little"),
            256 ** len(text[:8]) - 1,
        )

    def _new_edge(self, text: bytes, step: Step | None, node: int) -> int:
        self.steps.append(step)
        self._texts.append(text)
        edge = self.edges.append(
            node=node, last_run=DECLINED, **self._reading(step) if step else {}
        )
        self._set_text(edge, text)
        return edge

    def _reading(self, step: Step) -> dict[str, Any]:
        pattern = self.store(step.pattern) if step.pattern else (0, 0)
        return {
            "kind": step.kind,
            "field": self.field(step.place),
            "salt": self._salts[step.place, step.kind, step.decisive],
            "decisive": step.decisive,
            "is_item": step.kind >= Kind.PIN or step.kind == Kind.CLOSE,
            "classes": self._byte_classes(step.style),
            "grammar": step.style.grammar,
            "escapes": step.style.escapes,
            "pattern_start": pattern[0],
            "pattern_end": pattern[1],
            "scale": min(max(step.style.scale, -128), 127),
            "point": step.point,
            "group": step.group,
            "per_second": step.per_second,
        }

    def _byte_classes(self, style: Style) -> int:
        if style not in self._classes:
            start = self._classes[style] = self.classes.extend(256)
            classes = self.classes.all[start : start + 256]
            classes[:32], classes[128:] = tables.ENDING, tables.MULTIBYTE
            if style.escapes not in (Escapes.NONE, Escapes.DOUBLED):
                classes[ord("\\")] = tables.ESCAPE
            classes[list(style.barred.encode())] = tables.BARRED
            classes[list(style.ends.encode())] = tables.ENDING
        return self._classes[style]
