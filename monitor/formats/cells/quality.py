"""Quality flags, as historians and OPC servers write them beside a value."""

import re
from collections import Counter
from collections.abc import Sequence

from monitor.formats.cells.values import Cell, whole_number

OPC_GOOD = 192
"""In OPC DA, the bits 0xC0 are 11 for good, 01 for uncertain and 00 for bad."""
_UA_UNCERTAIN, _UA_BAD = 1 << 30, 1 << 31
_MOST_CODES = 8

_BAD = re.compile(r"(?i)(?:opc_?(?:quality_?)?|status|quality)?(?:bad|invalid|error_|not ?good)")
_GOOD = re.compile(r"(?i)(?:opc_?(?:quality_?)?|status|quality)?(?:good|uncertain|questionable)")
_FINE = re.compile(r"(?i)(?:ok|valid|suspect|stale|estimated|substituted)\b")
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}


def are_words(cells: Sequence[Cell]) -> bool:
    """Whether the cells are mostly such as `GOOD` and `Bad_NotConnected`."""
    texts = [str(cell).strip() for cell in cells]
    plain = sum(bool(_GOOD.match(text) or _BAD.match(text)) for text in texts)
    return plain > 0 and plain + sum(bool(_FINE.match(text)) for text in texts) >= len(texts) / 2


def are_truths(cells: Sequence[Cell]) -> bool:
    return all(str(cell).strip().lower() in _TRUTH for cell in cells)


def _code(cell: Cell) -> int | None:
    if isinstance(cell, str) and re.fullmatch(r"0[xX][\da-fA-F]{1,8}", cell.strip()):
        return int(cell, 16)
    return whole_number(cell)


def are_status_codes(cells: Sequence[Cell]) -> bool:
    """OPC UA's are 0 or have their meaning in the upper 16 bits, unlike those of HTTP."""
    return all((code := _code(cell)) is not None and not code & 0x3FF for cell in cells)


def good_code(cells: Sequence[Cell]) -> int | None:
    """Systems differ on whether 0 or 1 is good, but most readings are. None if these are no codes.

    >>> good_code([0, 0, 192]), good_code(["0", "1", "0"]), good_code([87, 90, 87])
    (192, 0, None)
    """
    counts = Counter(map(_code, cells))
    if None in counts or not 0 < len(counts) <= _MOST_CODES:
        return None
    commonest, count = counts.most_common(1)[0]
    # A count that is mostly 0 may touch 192, but is far more often 1, 2 or 3.
    if counts[OPC_GOOD] > counts[1] + counts[2] + counts[3] and commonest in (0, OPC_GOOD):
        return OPC_GOOD
    return commonest if commonest in (0, 1) and 2 * count >= len(cells) else None


def are_counts(cells: Sequence[Cell]) -> bool:
    """Whether small numbers go past the 0 and 1 of a yes or no."""
    return any(1 < (_code(cell) or 0) < 64 for cell in cells)


def is_bad(cell: Cell, good: int | None) -> bool:
    """An uncertain reading is still the best that is known, so it is not bad."""
    if (code := _code(cell)) is None:
        text = str(cell).strip()
        return bool(_BAD.match(text)) or _TRUTH.get(text.lower()) is False
    if code < 0 or code >= _UA_UNCERTAIN:
        return bool(code & _UA_BAD)
    if good == OPC_GOOD:
        return not code & 0xC0
    return good is not None and code != good and code < 64
