"""Long lists, a page at a time."""

from collections.abc import Callable
from typing import Any

from monitor.history import Listing


def page_of(
    fetch: Callable[[int, int], Listing[Any]], offset: str | None, limit: int
) -> dict[str, Any]:
    """A page past the end, as after the list has shrunk, gives the last one."""
    start = int(offset) if offset and offset.isdecimal() and len(offset) < 10 else 0
    found = fetch(start, limit)
    if start and start >= found.total:
        start = max(found.total - 1, 0) // limit * limit
        found = fetch(start, limit)
    return {"items": found.items, "total": found.total, "offset": start, "limit": limit}
