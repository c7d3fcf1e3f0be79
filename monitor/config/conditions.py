"""The values that `when` asks of a channel."""

import math
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

Range = tuple[float, float]
"""Both ends are included."""

SEPARATOR = re.compile(r"[./:_\- ]")
"""Between the parts of a name."""

_SWITCHES = dict.fromkeys(("true", "yes", "on"), 1.0) | dict.fromkeys(("false", "no", "off"), 0.0)
_COMPARISON = re.compile(r"(<=|>=|!=|<|>|==?|)\s*(.*)", re.DOTALL)
_FIRST_CODE = 1 << 40


def state_code(text: str) -> float:
    """The number that stands for a state such as `RUN`, whatever its case."""
    return float(_FIRST_CODE + zlib.crc32(text.strip().casefold().encode()))


def is_state_code(value: float) -> bool:
    return _FIRST_CODE <= value < _FIRST_CODE + (1 << 32) and value.is_integer()


def names_state(name: str, channels: Iterable[str]) -> bool:
    """Whether a name is one of the channels, or ends in one as `pump-7.mode` and `p7_mode` do."""
    return any(
        name == each or (name.endswith(each) and SEPARATOR.match(name[-len(each) - 1]))
        for each in channels
    )


def ranges(wanted: object) -> list[Range]:
    """A value, a comparison or a list of them, as the ranges of numbers that fit.

    >>> ranges("on"), ranges([2, ">= 5"])
    ([(1.0, 1.0)], [(2.0, 2.0), (5.0, inf)])
    """
    found = []
    for sign, text in _comparisons(wanted):
        number = _number(text)
        if number is None and sign.startswith(("<", ">")):
            raise ValueError(f"{sign} needs a number, not {text!r}")
        number = state_code(text) if number is None else number
        below = -math.inf, math.nextafter(number, -math.inf)
        above = math.nextafter(number, math.inf), math.inf
        by_sign = {"<": [below], ">": [above], "!=": [below, above]}
        by_sign |= {"<=": [(-math.inf, number)], ">=": [(number, math.inf)]}
        found += by_sign.get(sign, [(number, number)])
    return found


def has_words(wanted: object) -> bool:
    return any(_number(text) is None for _, text in _comparisons(wanted))


def _comparisons(wanted: object) -> Iterator[tuple[str, str]]:
    items = wanted if isinstance(wanted, list | tuple) else [wanted]
    for item in items or [None]:
        found = _COMPARISON.fullmatch(str(item).strip())
        if item is None or isinstance(item, dict | list | tuple) or not (found and found[2]):
            raise ValueError('give a value such as 1, on or RUN, a list of them, or ">100"')
        yield found[1], found[2]


def _number(text: str) -> float | None:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    return _SWITCHES.get(text.lower())
