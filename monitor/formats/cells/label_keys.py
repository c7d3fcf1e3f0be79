"""The field that joins labels to readings, such as a request's id, as a 64-bit hash."""

import numpy as np
from numpy.typing import NDArray

from monitor.core.jit import inline, kernel

_OFFSET_BASIS, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_ZERO, _NINE, _POINT = b"09."


@inline
def whole_number_end(text: NDArray[np.uint8], start: int, end: int) -> int:
    """Where the digits of `17` or `17.0` end, or -1 for any other text."""
    digits = start
    while digits < end and _ZERO <= text[digits] <= _NINE:
        digits += 1
    for place in range(digits, end):
        if text[place] != (_POINT if place == digits else _ZERO):
            return -1
    return digits if digits > start else -1


@inline
def hash_key(text: NDArray[np.uint8], start: int, end: int) -> np.uint64:
    """FNV-1a, or 0 for no text. A table with gaps in its ids is often saved with 17.0 for 17."""
    digits, state = whole_number_end(text, start, end), _OFFSET_BASIS
    for place in range(start, end if digits < 0 else digits):
        state = (state ^ np.uint64(text[np.uint64(place)])) * _PRIME
    return state if end > start else np.uint64(0)


@kernel
def _hash_whole(text: NDArray[np.uint8]) -> np.uint64:
    return hash_key(text, 0, len(text))


def key_of(text: str) -> int:
    """
    >>> key_of("17") == key_of("17.0") != key_of("017"), key_of("")
    (True, 0)
    """
    return int(_hash_whole(np.frombuffer(text.encode(errors="replace"), np.uint8)))
