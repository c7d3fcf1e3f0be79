"""Series names, and the identity that can be read back from one."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from monitor.core.batch import Identity
from monitor.formats.records.roles import MEASURES, is_value_name, keyword

RESERVED = "\\,={}"
_ESCAPES = str.maketrans({mark: "\\" + mark for mark in RESERVED})
_PART = re.compile(r"((?:\\.|[^\\,={}])*)[,={}]", re.DOTALL)


class Naming(NamedTuple):
    """How the names of one kind of reading are put together.

    >>> [naming] = namings_for(("site", "metric"), ("max",), alone=False)
    >>> name = naming.entity({"site": "Hull, UK", "metric": "load"}) + naming.suffix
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

    def parts(self) -> list[tuple[str, str]]:
        """Each field in the name, after the fixed text that comes before it."""
        parts = [] if self.head is None else [("", self.head)]
        for index, field in enumerate(self.others):
            parts.append((("," if index else "{") + field.translate(_ESCAPES) + "=", field))
        return parts

    @property
    def ending(self) -> str:
        return "}" * bool(self.others) + self.suffix

    def escaped(self, text: str) -> str:
        return text.translate(_ESCAPES) if self.others else text

    def entity(self, fields: Mapping[str, str]) -> str:
        """The name without its suffix."""
        if not self.others:
            return "" if self.head is None else fields[self.head]
        return "".join(text + self.escaped(fields[field]) for text, field in self.parts()) + "}"

    def identity(self, name: str) -> Identity:
        entity = name.removesuffix(self.suffix)
        if not self.others:
            return Identity({}, "all" if self.head is None else entity, self.channel)
        texts = [re.sub(r"(?s)\\(.)", r"\1", part) for part in _PART.findall(entity)[::2]]
        labels = {} if self.head is None else {self.head: texts[0]}
        return Identity(
            labels | dict(zip(self.others, texts[1:], strict=True)), entity, self.channel
        )


@lru_cache(256)
def namings_for(fields: Sequence[str], channels: Sequence[str], alone: bool) -> list[Naming]:
    """A naming for each channel of a row whose identity has these fields."""
    if not fields:
        return [Naming(None, (), channel, channel) for channel in channels]
    head = fields[0] if len(fields) == 1 else _head(fields)
    others = tuple(sorted(field for field in fields if field != head))
    plain = [channel for channel in channels if is_value_name(channel)][:1]
    return [
        Naming(head, others, channel, "" if alone or channel in plain else f".{channel}")
        for channel in channels
    ]


def _head(fields: Sequence[str]) -> str | None:
    for measure in ("file", *MEASURES):
        fitting = (measure, f"{measure}id", f"{measure}name")
        if found := [field for field in fields if keyword(field) in fitting]:
            return min(found)
    return None
