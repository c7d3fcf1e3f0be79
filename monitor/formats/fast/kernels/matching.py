"""Fitting one line to one template."""

import numpy as np

from monitor.core.jit import Record, Records, inline
from monitor.formats.cells.times import EARLIEST, LATEST
from monitor.formats.cells.values import WORDS
from monitor.formats.fast.kernels import tables
from monitor.formats.fast.kernels.dates import COLON, UPPER_T, read_clock, read_day
from monitor.formats.fast.kernels.numbers import (
    DECLINED,
    LOWER_CASE,
    LOWER_E,
    POINT,
    SPACE,
    ZERO,
    Bytes,
    at,
    find_word,
    is_digit,
    is_letter,
    read_json_word,
    read_number,
)
from monitor.formats.fast.kernels.tables import BYTE_CLASS, FREE

NEWLINE, RETURN, _APOSTROPHE = b"\n\r'"
_WORDS = np.array([int.from_bytes(word.encode()) for word in WORDS], np.int64)
_WORD_VALUES = np.array(list(WORDS.values()))


@inline
def mixed(state: np.uint64, more: np.uint64) -> np.uint64:
    return ((state >> np.uint64(29) | state << np.uint64(35)) ^ more) * np.uint64(
        0x9E3779B97F4A7C15
    )


@inline
def is_line_end(byte: int) -> bool:
    return byte in (NEWLINE, RETURN)


@inline
def _goes_on(text: Bytes, place: int, stops: int) -> bool:
    return BYTE_CLASS[np.uint64(at(text, place))] & stops == 0  # type: ignore[no-any-return]


@inline
def _skip(text: Bytes, place: int, stops: int) -> int:
    while _goes_on(text, place, stops):
        place += 1
    return place


@inline
def _past_spaces(text: Bytes, place: int, grammar: int, stops: int) -> int:
    while at(text, place) == SPACE and grammar == FREE and _goes_on(text, place, stops):
        place += 1
    return place


@inline
def _read_value(text: Bytes, place: int, step: Record, stops: int) -> tuple[int, float]:
    end, value = read_number(text, place, step.grammar, step.point)
    if end != DECLINED:
        return end, value
    if step.grammar != FREE:
        return read_json_word(text, place, step.grammar)
    end = _skip(text, place, stops)
    word = find_word(text, place, end, _WORDS)
    if word == DECLINED or np.isinf(_WORD_VALUES[word]):
        return DECLINED, 0.0
    return end, _WORD_VALUES[word]


@inline
def _read_name(
    text: Bytes, start: int, step: Record, stops: int, seed: np.uint64, found: Record
) -> int:
    place, state = start, seed
    while _goes_on(text, place, stops) and (step.grammar == FREE or is_digit(at(text, place))):
        state = mixed(state, np.uint64(at(text, place)))
        place += 1
    found.start, found.end, found.hash = start, place, state
    first = at(text, start)
    # A combining accent would merge with the text that is put before it.
    odd = (
        first == 0xCC
        or first == 0xCD
        or (step.grammar != FREE and first == ZERO and place > start + 1)
    )
    return DECLINED if odd or place == start else place


@inline
def _read_time(text: Bytes, start: int, step: Record, found: Record) -> int:
    place, day = DECLINED, 0
    if step.kind == tables.CLOCK:
        place = start
    elif step.grammar == FREE:
        place, day = read_day(text, start, step.order)
    found.number, found.fraction, found.local = day, 0.0, True
    if place == DECLINED:
        return _read_epoch(text, start, step, found) if step.kind == tables.TIME else DECLINED
    if step.kind != tables.CLOCK:
        mark = at(text, place)
        if step.kind == tables.DAY or mark not in (UPPER_T, SPACE):
            return place
        place += 1
    place, seconds, found.fraction, found.local = read_clock(text, place)
    found.number = day + seconds
    return place


@inline
def _read_epoch(text: Bytes, start: int, step: Record, found: Record) -> int:
    place, count = read_number(text, start, step.grammar, POINT)
    size, per_second = abs(count), step.per_second
    if per_second == 0:
        per_second = 1.0 if size < 1e11 else 1e3 if size < 1e14 else 1e6 if size < 1e17 else 1e9
    found.number, found.local = count / per_second, False
    return place if EARLIEST < found.number < LATEST else DECLINED


@inline
def _is_text(text: Bytes, start: int, end: int) -> bool:
    """Whether this is surely neither a number nor one of the words for a value."""
    first = at(text, start)
    if is_letter(first):
        place = start
        while place < end and SPACE < at(text, place) < 0x80 and at(text, place) != _APOSTROPHE:
            place += 1
        return find_word(text, start, place, _WORDS) == DECLINED
    if not is_digit(first):
        return 0xC3 <= first <= 0xD5 or 0xE4 <= first <= 0xE9  # scripts without digits of their own
    for place in range(start, end - 1):
        byte = at(text, place)
        foreign = byte == COLON or (is_letter(byte) and byte | LOWER_CASE != LOWER_E)
        if foreign and is_digit(at(text, place + 1)):
            return True
    return False


@inline
def _read_unused(text: Bytes, start: int, step: Record, stops: int) -> int:
    end = _skip(text, start, stops)
    if step.kind == tables.ANY or (step.kind != tables.MISSING and _is_text(text, start, end)):
        return end
    word = find_word(text, start, end, _WORDS)
    missing = word != DECLINED and np.isnan(_WORD_VALUES[word])
    return end if missing and step.kind != tables.TEXT else DECLINED


@inline
def match(
    text: Bytes,
    place: int,
    index: int,
    steps: Records,
    fixed: Bytes,
    found: Records,
    cursor: Record,
) -> int:
    """Take the steps from `index` on. Return where the line ends, or DECLINED."""
    filled = False
    while True:
        step, result = steps[np.uint64(index)], found[np.uint64(index)]
        for offset in range(step.text_start, step.text_end):
            if at(text, place) != at(fixed, offset):
                return DECLINED
            place += 1
        if step.kind == tables.END:
            return place if filled and is_line_end(at(text, place)) else DECLINED
        stops = step.stops | cursor.stops
        start = _past_spaces(text, place, step.grammar, stops)
        if step.kind == tables.VALUE:
            place, result.number = _read_value(text, start, step, stops)
        elif step.kind == tables.NAME:
            place = _read_name(text, start, step, stops, cursor.seed, result)
        elif step.kind == tables.TIME or step.kind == tables.DAY or step.kind == tables.CLOCK:
            place = _read_time(text, start, step, result)
        else:
            place, result.number = _read_unused(text, start, step, stops), np.nan
            start = place
        if place == DECLINED:
            return DECLINED
        filled |= place > start
        place = _past_spaces(text, place, step.grammar, stops)
        index += 1
