"""Series names, and the identity that can be read back from one."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from monitor.batch import Identity
from monitor.formats.roles import MEASURES, keyword

RESERVED = "\\,={}"
_ESCAPES = str.maketrans({mark: "\\" + mark for mark in RESERVED})
_PART = re.compile(r"((?:\\.|[^\\,={}])*)[,={}]", re.DOTALL)


class Naming(NamedTuple):
    """How the names of one kind of reading are put together.

    >>> naming = naming_for(("site", "metric"), "max", True)
    >>> name = naming.name({"site": "Hull, UK", "metric": "load"})
    >>> print(name)
    load{site=Hull\\, UK}.max
    >>> naming.identity(name).labels
    {'metric': 'load', 'site': 'Hull, UK'}
    """

    head: str | None
    """The field whose text leads the name."""
    others: tuple[str, ...]
    """The fields in braces, sorted."""
    channel: str
    suffix: str

    def parts(self) -> list[tuple[str, str | None]]:
        """The name in pieces: some fixed text, and the field whose text follows it."""
        parts: list[tuple[str, str | None]] = [] if self.head is None else [("", self.head)]
        for index, field in enumerate(self.others):
            parts.append((("," if index else "{") + field.translate(_ESCAPES) + "=", field))
        return [*parts, (("}" if self.others else "") + self.suffix, None)]

    def escaped(self, text: str) -> str:
        return text.translate(_ESCAPES) if self.others else text

    def name(self, fields: Mapping[str, str]) -> str:
        if not self.others:
            return self.suffix if self.head is None else fields[self.head] + self.suffix
        return "".join(
            text if field is None else text + self.escaped(fields[field])
            for text, field in self.parts()
        )

    def identity(self, name: str) -> Identity:
        entity = name.removesuffix(self.suffix)
        if not self.others:
            return Identity({}, "all" if self.head is None else entity, self.channel)
        texts = [re.sub(r"(?s)\\(.)", r"\1", part) for part in _PART.findall(entity)[::2]]
        labels = {} if self.head is None else {self.head: texts[0]}
        return Identity(
            labels | dict(zip(self.others, texts[1:], strict=True)), entity, self.channel
        )


@lru_cache(1 << 14)
def naming_for(fields: Sequence[str], channel: str, suffixed: bool) -> Naming:
    if not fields:
        return Naming(None, (), channel, channel)
    head = fields[0] if len(fields) == 1 else _head(fields)
    others = tuple(sorted(field for field in fields if field != head))
    return Naming(head, others, channel, f".{channel}" if suffixed else "")


def _head(fields: Sequence[str]) -> str | None:
    for measure in ("file", *MEASURES):
        fitting = (measure, f"{measure}id", f"{measure}name")
        if found := [field for field in fields if keyword(field) in fitting]:
            return min(found)
    return None
