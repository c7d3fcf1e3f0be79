"""Bytes, eight at a time, and hashes of them."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from monitor.core.jit import Record, Records, inline
from monitor.formats.fast.kernels.tables import DECLINED

Bytes = NDArray[np.uint8]
"""Text that ends with padding. Every scan stops at a line end, so none can run past the text."""

ZERO, PLUS, MINUS, POINT, SPACE, COLON = b"0+-. :"
LOWER_CASE = 0x20
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LONGEST_WORD = 12


@inline
def at(text: Bytes, place: int) -> int:
    # An unsigned index spares the test for counting from the end.
    return np.int64(text[np.uint64(place)])  # type: ignore[return-value]


@inline
def word_at(text: Bytes, place: int) -> np.uint64:
    """The compiler makes one load of this."""
    word = np.uint64(0)
    for offset in range(8):
        word |= np.uint64(text[np.uint64(place) + np.uint64(offset)]) << np.uint64(8 * offset)
    return word


@inline
def _first(word: np.uint64, count: int) -> np.uint64:
    return word & ((np.uint64(1) << np.uint64(8 * count)) - np.uint64(1))


@inline
def are_equal(one: Bytes, start: int, other: Bytes, place: int, length: int) -> bool:
    while length >= 8:
        if word_at(one, start) != word_at(other, place):
            return False
        start, place, length = start + 8, place + 8, length - 8
    return bool(_first(word_at(one, start) ^ word_at(other, place), length) == 0)


@inline
def is_digit(byte: int) -> bool:
    return ZERO <= byte <= ZERO + 9


@inline
def is_letter(byte: int) -> bool:
    return 0x61 <= byte | LOWER_CASE <= 0x7A


@inline
def mixed(state: np.uint64) -> np.uint64:
    state *= GOLDEN
    state = (state ^ state >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return state ^ state >> np.uint64(32)


@inline
def hashed(text: Bytes, start: int, end: int, state: np.uint64) -> np.uint64:
    while end - start >= 8:
        state, start = mixed(state ^ word_at(text, start)), start + 8
    return mixed(state ^ _first(word_at(text, start), end - start))


@inline
def find_slot(slots: Records, key: np.uint64) -> Record:
    """The one that has the key, or else a free one."""
    mask = np.uint64(len(slots) - 1)
    place = key & mask
    while slots[place].entry != 0 and slots[place].hash != key:
        place = place + np.uint64(1) & mask
    return slots[place]


def byte_set(marks: str) -> NDArray[np.bool_]:
    return np.isin(np.arange(256), list(marks.encode()))


def word_table(meanings: Mapping[str, float]) -> NDArray[np.float64]:
    """For `meaning`. The words are in lower case.

    A row holds the first six bytes of a word, its next six, and its meaning.
    """
    spelt = ((word.encode(), meaning) for word, meaning in meanings.items())
    rows = [(int.from_bytes(word[:6]), int.from_bytes(word[6:]), value) for word, value in spelt]
    return np.array(rows, np.float64)


@inline
def meaning(text: Bytes, start: int, end: int, words: NDArray[np.float64]) -> float:
    """That of the text in any case, or DECLINED."""
    if end - start > _LONGEST_WORD:
        return DECLINED
    head = tail = 0
    for place in range(start, end):
        byte = at(text, place)
        byte = byte | LOWER_CASE if is_letter(byte) else byte
        if place - start < 6:
            head = head << 8 | byte
        else:
            tail = tail << 8 | byte
    for index in range(len(words)):
        if words[index, 0] == head and words[index, 1] == tail:
            return words[index, 2]  # type: ignore[no-any-return]
    return DECLINED
