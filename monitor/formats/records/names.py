"""Making a series' name and identity from the fields of its records."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from monitor.core.batch import Identity
from monitor.core.text import escaped_in_name
from monitor.formats.records.vocabulary import MEASURES, VALUE_NAMES, is_value_name, keyword


class Naming(NamedTuple):
    """How the names of one kind of reading are put together.

    >>> [naming] = namings_for(("site", "metric"), ("max",), alone=False)
    >>> print(naming.entity({"site": "Hull, UK", "metric": "load"}) + naming.suffix)
    load{site=Hull\\, UK}.max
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
            parts.append((("," if index else "{") + escaped_in_name(field) + "=", field))
        return parts

    @property
    def ending(self) -> str:
        return "}" * bool(self.others) + self.suffix

    def escaped(self, text: str) -> str:
        return escaped_in_name(text) if self.others else text

    def entity(self, fields: Mapping[str, str]) -> str:
        """The name without its suffix."""
        if not self.others:
            return "" if self.head is None else fields[self.head]
        return "".join(text + self.escaped(fields[field]) for text, field in self.parts()) + "}"

    def identity(self, name: str, fields: Mapping[str, str]) -> Identity:
        entity = "all" if self.head is None and not self.others else name.removesuffix(self.suffix)
        labels = {field: fields[field] for _, field in self.parts()} if self.others else {}
        return Identity(labels, entity, self.channel)


@lru_cache(256)
def namings_for(
    fields: Sequence[str], channels: Sequence[str], alone: bool, head: str | None = None
) -> list[Naming]:
    """A naming for each channel of a row whose identity has these fields.

    The `head` is chosen from them unless it is given, as "" for none.
    """
    if not fields:
        return [Naming(None, (), channel, channel) for channel in channels]
    if head == "" and len(fields) > 1:
        head = None
    elif head not in fields:
        head = fields[0] if len(fields) == 1 else leading_field(fields)
    others = tuple(sorted(field for field in fields if field != head))
    plain = sorted(
        filter(is_value_name, channels), key=lambda name: VALUE_NAMES.index(keyword(name))
    )[:1]
    return [
        Naming(head, others, channel, "" if alone or channel in plain else f".{channel}")
        for channel in channels
    ]


def leading_field(fields: Sequence[str]) -> str | None:
    for measure in ("file", *MEASURES):
        fitting = (measure, f"{measure}id", f"{measure}name")
        if found := [field for field in fields if keyword(field) in fitting]:
            return min(found)
    return None
