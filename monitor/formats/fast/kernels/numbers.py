"""Decimal numbers."""

import string
from fractions import Fraction

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from monitor.core.jit import inline, rarely
from monitor.formats.cells.holes import Grammar
from monitor.formats.fast.kernels.tables import DECLINED
from monitor.formats.fast.kernels.words import (
    LOWER_CASE,
    MINUS,
    PLUS,
    ZERO,
    Bytes,
    at,
    is_digit,
    is_letter,
    word_at,
)

FREE, WORD, JSON, WHOLE, BASE64 = map(int, Grammar)
NO_MARK = ZERO
"""As a decimal or thousands mark, since no digit can follow a run of digits."""
LOWER_E = ord("e")

_MAX_EXPONENT = 120
_POWERS = [Fraction(10) ** power for power in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1)]
POWER = np.array([float(power) for power in _POWERS])
_POWER_REST = np.array([float(power - Fraction(float(power))) for power in _POWERS])
_WHOLE_POWERS = 10 ** np.arange(9, dtype=np.uint64)
_EACH_BYTE = np.uint64(0x0101010101010101)
_BASE64_DIGITS = (string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/").encode()
_SEXTETS = np.array([_BASE64_DIGITS.find(byte) for byte in range(256)])
_EQUALS = ord("=")
_TRUE, _FALSE, _NULL, _NAN = (int.from_bytes(word) for word in (b"true", b"false", b"null", b"NaN"))


@inline
def power_of_ten(exponent: int) -> float:
    return POWER[np.uint64(_MAX_EXPONENT + exponent)]  # type: ignore[no-any-return]


@inline
def read_digits(text: Bytes, place: int, total: np.uint64) -> tuple[int, np.uint64]:
    """Eight at a time, with no branch on their number (Langdale and Lemire, 2019)."""
    while True:
        word = word_at(text, place) ^ _EACH_BYTE * np.uint64(ZERO)
        others = (word | word + _EACH_BYTE * np.uint64(0x76)) & _EACH_BYTE * np.uint64(0x80)
        count = np.uint64(trailing_zeros(others)) >> np.uint64(3)
        unused = np.uint64(32) - np.uint64(4) * count
        word = word << unused << unused
        word = (word * np.uint64(10 << 8 | 1)) >> np.uint64(8) & np.uint64(0x00FF00FF00FF00FF)
        word = (word * np.uint64(100 << 16 | 1)) >> np.uint64(16) & np.uint64(0x0000FFFF0000FFFF)
        word = (word * np.uint64(10_000 << 32 | 1)) >> np.uint64(32)
        total, place = total * _WHOLE_POWERS[count] + word, place + np.int64(count)  # type: ignore[assignment]
        if others:
            return place, total


@inline
def read_number(text: Bytes, place: int, grammar: int, point: int, group: int) -> tuple[int, float]:
    """Return where the number ends and its nearest float, or DECLINED."""
    negative = at(text, place) == MINUS
    start = place + (negative or (grammar == FREE and at(text, place) == PLUS))
    place, digits = read_digits(text, start, np.uint64(0))
    count, exponent = place - start, 0
    if count == 0 or (grammar != FREE and count > 1 and at(text, start) == ZERO):
        return DECLINED, 0.0
    if at(text, place) == group and count <= 3 and at(text, start) != ZERO:
        while at(text, place) == group and is_digit(at(text, place + 1)):
            mark = place
            place, digits = read_digits(text, mark + 1, digits)
            if place != mark + 4:
                return DECLINED, 0.0
            count += 3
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
    if exponent == 0:
        value = float(digits)
    elif digits < np.uint64(1 << 53) and -22 <= exponent < 0:
        # Both operands are exact, so the quotient is rounded once (Clinger, 1990).
        value = float(np.int64(digits)) / power_of_ten(-exponent)
    else:
        value = _scaled(digits, exponent)
        place = DECLINED if np.isnan(value) else place
    return place, (-value if negative else value)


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
def read_json_word(text: Bytes, place: int) -> tuple[int, float]:
    start, word = place, 0
    while is_letter(at(text, place)) and place - start < 6:
        word = word << 8 | at(text, place)
        place += 1
    known = word in (_TRUE, _FALSE, _NULL, _NAN)
    value = 1.0 if word == _TRUE else 0.0 if word == _FALSE else np.nan
    return (place if known else DECLINED), value


@rarely
def read_base64(text: Bytes, start: int, scale: int) -> tuple[int, float]:
    """Up to six bytes, so that the quotient is exact before it is rounded."""
    place, digits = start, 0
    while place - start < 8 and _SEXTETS[at(text, place)] >= 0:
        place, digits = place + 1, digits << 6 | _SEXTETS[at(text, place)]
    bits, padding = 6 * (place - start), (start - place) % 4
    padded = padding < 3 and bits > 0
    for offset in range(padding):
        padded &= at(text, place + offset) == _EQUALS
    if not (padded and 0 <= scale <= 22):
        return DECLINED, 0.0
    signed = digits << (64 - bits) >> (64 - bits // 8 * 8)
    return place + padding, signed / power_of_ten(scale)
