"""Decimal numbers and the words that stand for values."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from monitor.core.jit import inline, rarely
from monitor.formats.fast.kernels.tables import FREE, JSON, WHOLE

Bytes = NDArray[np.uint8]
"""Text that ends with a line end. Every scan stops at one, so none can run past the text."""

DECLINED = -1
ZERO, PLUS, MINUS, POINT, SPACE, LOWER_E = b"0+-. e"
LOWER_CASE = 0x20

_MAX_EXPONENT = 120
_POWERS = [Fraction(10) ** power for power in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1)]
POWER = np.array([float(power) for power in _POWERS])
_POWER_REST = np.array([float(power - Fraction(float(power))) for power in _POWERS])
_TRUE, _FALSE, _NULL, _NAN = (int.from_bytes(word) for word in (b"true", b"false", b"null", b"NaN"))


@inline
def at(text: Bytes, place: int) -> int:
    # An unsigned index spares the test for counting from the end.
    return np.int64(text[np.uint64(place)])  # type: ignore[return-value]


@inline
def is_digit(byte: int) -> bool:
    return ZERO <= byte <= ZERO + 9


@inline
def is_letter(byte: int) -> bool:
    return 0x61 <= byte | LOWER_CASE <= 0x7A


@inline
def power_of_ten(exponent: int) -> float:
    return POWER[np.uint64(_MAX_EXPONENT + exponent)]  # type: ignore[no-any-return]


@inline
def read_digits(text: Bytes, place: int, total: np.uint64) -> tuple[int, np.uint64]:
    while is_digit(at(text, place)):
        total = total * np.uint64(10) + np.uint64(at(text, place) - ZERO)
        place += 1
    return place, total


@inline
def read_number(text: Bytes, place: int, grammar: int, point: int) -> tuple[int, float]:
    """Return where the number ends and its nearest float, or DECLINED."""
    negative = at(text, place) == MINUS
    start = place + (negative or (grammar == FREE and at(text, place) == PLUS))
    place, digits = read_digits(text, start, np.uint64(0))
    count, exponent = place - start, 0
    if count == 0 or (grammar != FREE and count > 1 and at(text, start) == ZERO):
        return DECLINED, 0.0
    if grammar != WHOLE and at(text, place) == point:
        mark = place
        place, digits = read_digits(text, mark + 1, digits)
        exponent = mark + 1 - place
        if exponent == 0:
            return DECLINED, 0.0
        count -= exponent
    while count > 19 and (at(text, start) == ZERO or at(text, start) == point):
        count -= at(text, start) == ZERO
        start += 1
    if grammar != WHOLE and at(text, place) | LOWER_CASE == LOWER_E:
        sign = at(text, place + 1)
        start = place + 1 + (sign in (PLUS, MINUS))
        place, written = read_digits(text, start, np.uint64(0))
        if not 0 < place - start < 4:
            return DECLINED, 0.0
        exponent += -np.int64(written) if sign == MINUS else np.int64(written)  # type: ignore[assignment]
    if count > 19 or abs(exponent) > _MAX_EXPONENT:
        return DECLINED, 0.0
    if exponent == 0 or (digits < np.uint64(1 << 53) and -22 <= exponent < 0):
        # Both operands are exact, so the quotient is rounded once (Clinger, 1990).
        value = float(digits) / power_of_ten(-exponent)
    else:
        value = _scaled(digits, exponent)
    return (place if value == value else DECLINED), (-value if negative else value)


@inline
def _halves(number: float) -> tuple[float, float]:
    spread = number * 134217729.0
    high = spread - (spread - number)
    return high, number - high


@rarely
def _scaled(digits: np.uint64, exponent: int) -> float:
    """digits × 10^exponent by Dekker's exact product, or NaN if it is too near a tie to round."""
    tail = digits & np.uint64(0x7FF) if digits >= np.uint64(1 << 53) else np.uint64(0)
    head, power = float(digits - tail), power_of_ten(exponent)
    product = head * power
    (a, b), (c, d) = _halves(head), _halves(power)
    rest = (((a * c - product) + a * d) + b * c) + b * d
    rest += float(tail) * power + head * _POWER_REST[_MAX_EXPONENT + exponent]
    doubt = product * 2.0**-88
    above = product + (rest + doubt)
    return above if above == product + (rest - doubt) else np.nan


@inline
def read_json_word(text: Bytes, place: int, grammar: int) -> tuple[int, float]:
    start, word = place, 0
    while is_letter(at(text, place)) and place - start < 6:
        word = word << 8 | at(text, place)
        place += 1
    known = word in (_TRUE, _FALSE, _NULL, _NAN)
    value = 1.0 if word == _TRUE else 0.0 if word == _FALSE else np.nan
    return (place if known and grammar == JSON else DECLINED), value


@inline
def find_word(text: Bytes, start: int, end: int, words: NDArray[np.int64]) -> int:
    """The index of the text, in any case, among words of up to 8 letters; or DECLINED."""
    if end - start > 8:
        return DECLINED
    word = 0
    for place in range(start, end):
        byte = at(text, place)
        word = word << 8 | (byte | LOWER_CASE if is_letter(byte) else min(byte, 0x7F))
    for index in range(len(words)):
        if words[index] == word:
            return index
    return DECLINED
