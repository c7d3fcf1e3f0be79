"""A stream decoder's place in a file, as it is stored."""

from typing import Any

import msgspec

from monitor.core.errors import StateError
from monitor.core.versions import Format
from monitor.formats.cells.conventions import Field
from monitor.formats.decoders.line_reader import Reading
from monitor.formats.decoders.lines import Cut
from monitor.formats.json.documents import Document
from monitor.formats.tables.reader import Layout


class Earlier(msgspec.Struct):
    """What was judged of the file before this one, which holds if the two are alike."""

    names: list[str] | None
    fields: dict[str, Field]


class State(Reading, kw_only=True):
    version: int
    cut: Cut
    first_lines: bytes = b""
    inherited: Layout | None = None
    """The columns of the file that this one replaced, which hold unless it has a header."""
    earlier: Earlier | None = None
    next_number: int = 1
    document: Document | None = None
    fed: int = 0
    """Bytes."""
    judged: int = 0
    """The bytes that had been fed, or looked ahead at, when provisional fields were last judged."""


def _to_2(snapshot: dict[str, Any]) -> None:
    """Roles move from the layout, where they were indexes, to the conventions."""
    snapshot["conventions"] = conventions = snapshot.pop("habits")
    if layout := snapshot["layout"] or snapshot["inherited"]:
        conventions["fields"] = _fields_of(layout)


def _fields_of(layout: dict[str, Any]) -> dict[str, dict[str, Any]]:
    names, roles = layout["names"], layout["roles"]
    fields: list[dict[str, Any]] = [{"role": "unused"} for _ in names]
    for at, role in zip(
        roles["time"], ("day", "clock") if roles["time"][1:] else ("moment",), strict=False
    ):
        fields[at] = {"role": role}
    for at in roles["series"]:
        fields[at] = {"role": "series", "found": True}
    for at in roles["values"]:
        role = "text" if at in layout["text"] else "blank" if at in layout["blank"] else "value"
        numbers = layout["text"].get(at, 0)
        fields[at] = {"role": role, "numbers": numbers, "numeric": not layout["alone"]}
    keys = [name if names.count(name) == 1 else f"{name}\0{at}" for at, name in enumerate(names)]
    return dict(zip(keys, fields, strict=True))


SNAPSHOT = Format("the stored place in a file", 2, _to_2)


def restore(snapshot: bytes, source: str) -> State:
    try:
        return SNAPSHOT.decode(snapshot, State)
    except (ValueError, LookupError) as error:
        raise StateError(f"the stored place in {source} is corrupt: {error}") from None
