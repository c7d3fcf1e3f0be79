"""Numbers as people and spreadsheets write them."""

import math
import re
from typing import Literal

from monitor.formats.cells.conventions import AmbiguityError, Conventions, Preview
from monitor.formats.limits import RecordError, quoted

Cell = object
"""Text from a table, or any scalar from JSON."""

UNAVAILABLE = ("unavailable", "unknown")
"""Missing among numbers, but ordinary words in a column of text."""
MISSING = (
    *("", "-", "--", "?", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "nil", "missing"),
    *("no data", "\\n", "<na>", "#n/a", "#na", "#value!", "#div/0!", "#ref!", "#num!", "#name?"),
    *UNAVAILABLE,
)
WORDS = {
    **dict.fromkeys(MISSING, math.nan),
    **dict.fromkeys(("true", "yes", "on"), 1.0),
    **dict.fromkeys(("false", "no", "off"), 0.0),
    **dict.fromkeys(("inf", "infinity"), math.inf),
}

_SIGNS = str.maketrans("−–＋－．，\u00a0\u202f\u2009'’", "--+-.,     ")  # noqa: RUF001
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ]\d{{3}})+)(?:[{point}]\d*)?|[{point}]\d+)"
        r"(?:[eE][-+]?\d+)?"
    )
    for mark, point, group in (("point", ".", ","), ("comma", ",", "."))
}
_HOPELESS = re.compile(r"[-+.,\d]*\d ?[a-df-zA-DF-Z]").match
_PLAIN = {
    mark: re.compile(rf"-?[0-9]{{1,30}}{decimals}").fullmatch
    for mark, decimals in (("point", r"(?:\.[0-9]+)?"), ("comma", "(?:,[0-9]+)?"), (None, ""))
}
_WITH_UNIT = re.compile(
    r"([$€£¥] ?|)([-+−]?\d(?:[\d.,]*\d)?(?:[eE][-+]?\d+)?)"
    r"(\s(?:[^\W\d]|[°%‰$€£¥/])[^\s{}]{0,11}(?: [CF])?|(?:[^\W\d_]|[°%‰$€£¥/]){1,6}|)"
)
_SPOILT = re.compile(
    r"(?i)[-+]?\d[\d.,]*+ ?[^\d\s]{1,5}|(?:[<>~≤≥$€£]=?|ca\.?|approx\.?|about) ?[-+]?\d[\d.,]*+"
    r"|err|error|bad(?: input)?|i/o timeout|comm fail|calc failed|#+"
)
is_plain_number = re.compile(r" *[-+]?[0-9]+(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)? *").fullmatch


def is_numeric(cell: Cell) -> bool:
    """Whether a cell belongs in a numeric column: a number, a boolean, or missing."""
    if not isinstance(cell, str):
        return True
    text = _signed(cell)
    return text.lower() in WORDS or any(form.fullmatch(text) for form in _SPELLINGS.values())


def is_missing(cell: Cell) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip().lower() in MISSING)


def is_number(cell: Cell) -> bool:
    return is_numeric(cell) and not is_missing(cell)


def is_text(cell: Cell) -> bool:
    """`21.5 kg`, `<0.1` and a historian's `Bad` are values that cannot be read, not text."""
    if not isinstance(cell, str):
        return False
    text = cell.strip()
    return not (is_numeric(text) or _SPOILT.fullmatch(text) or _WITH_UNIT.fullmatch(text))


def whole_number(cell: Cell) -> int | None:
    if isinstance(cell, str):
        found = re.fullmatch(r"\s*(-?[0-9]{1,30})(?:[.,]0+)?\s*", cell)
        return int(found[1]) if found else None
    if type(cell) is float and cell.is_integer():
        return int(cell)
    return cell if type(cell) is int else None


def split_unit(cell: Cell) -> tuple[Cell, str]:
    """The number, and what goes around it.

    >>> split_unit("21,5 °C"), split_unit("$3"), split_unit("up")
    (('21,5', '{} °C'), ('3', '${}'), ('up', '{}'))
    """
    found = _WITH_UNIT.fullmatch(cell.strip()) if isinstance(cell, str) else None
    return (found[2], f"{found[1]}{{}}{found[3]}") if found else (cell, "{}")


def without_unit(cell: Cell, units: tuple[str, ...]) -> Cell:
    number, unit = split_unit(cell)
    if unit in units or not is_number(number):
        return number
    usual = units[0].format("").strip() or "no unit"
    raise RecordError("value", f"{quoted(cell)} is not in the column's unit ({usual})")


def _signed(text: str) -> str:
    """Turn typographic signs, `(1.5)` and `1.5-` into plain ones."""
    text = text.strip() if text.isascii() and "'" not in text else text.translate(_SIGNS).strip()
    if text[-1:] == ")" and text[0] == "(":
        return "-" + text[1:-1]
    return "-" + text[:-1] if text[-1:] == "-" and text[0].isdigit() else text


def _marks(text: str) -> list[Literal["point", "comma"]]:
    """The decimal marks under which the text is a number."""
    return [mark for mark in ("point", "comma") if _SPELLINGS[mark].fullmatch(text)]


class Numbers:
    """Reads the values of one input, which keeps to one decimal mark."""

    def __init__(
        self, conventions: Conventions, preview: Preview = str, delimiter: str = ","
    ) -> None:
        self.conventions = conventions
        self.preview = preview
        self.delimiter = delimiter

    def parse(self, cell: Cell) -> float:
        if cell is None:
            return math.nan
        if type(cell) is str:
            if _PLAIN[self.conventions.decimal](cell):
                return float(cell.replace(",", "."))
            if _HOPELESS(cell):
                raise RecordError("value", f"{quoted(cell)} is not a number")
        try:
            number = self._text(cell) if isinstance(cell, str) else float(cell)  # type: ignore[arg-type]
        except OverflowError:
            number = math.inf
        if math.isinf(number):
            raise RecordError("value", "the value is infinite, or too large for a float")
        return number

    def _text(self, cell: str) -> float:
        text = _signed(cell)
        if (word := WORDS.get(text.lower())) is not None:
            return word
        if self.conventions.decimal is None and ("." in text or "," in text) and _marks(text):
            self.conventions.settle(decimal=self._decide(text))
        mark = self.conventions.decimal or "point"
        if not _SPELLINGS[mark].fullmatch(text):
            hint = f" with a decimal {mark}; see --decimal" if "," in text or "." in text else ""
            raise RecordError("value", f"{quoted(cell)} is not a number{hint}")
        if mark == "comma":
            text = text.replace(".", "").replace(",", ".")
        return float(text.replace(",", "").replace(" ", ""))

    def _decide(self, text: str) -> str:
        """Find the decimal mark from this cell or, for 1,234 and 1.234, from the cells to come."""
        if len(marks := _marks(text)) == 1:
            return marks[0]
        if self.delimiter == "," and "." in text:
            return "point"
        cells = rf'"([^"\r\n]*)"|([^"\r\n{re.escape(self.delimiter)}]+)'
        text_to_come, self.preview = self.preview()[: 1 << 18], str  # worth searching only once
        for found in re.finditer(cells, text_to_come):
            if len(marks := _marks(_signed(found[1] or found[2] or ""))) == 1:
                return marks[0]
        if "." in text:
            return "point"
        if self.delimiter == ";":
            return "comma"
        raise AmbiguityError(
            "value",
            f"the comma in {quoted(text)} could mark decimals or thousands; "
            "give --decimal comma or --decimal point",
        )
