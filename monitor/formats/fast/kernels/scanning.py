"""Reading many lines by their templates, and giving each distinct name a code."""

import numpy as np
from numpy.typing import NDArray

from monitor.core.batch import Floats, Integers
from monitor.core.jit import Record, Records, inline, kernel
from monitor.formats.fast.kernels.matching import NEWLINE, RETURN, is_line_end, match, mixed
from monitor.formats.fast.kernels.numbers import DECLINED, SPACE, Bytes, at
from monitor.formats.limits import MAX_NAME_LENGTH, MAX_RECORD_BYTES

EDGE = 0xFF
"""Goes on each side of a field's text in a name. UTF-8 never holds this byte."""


@inline
def _name_hash(index: int, output: Record, pieces: Records, found: Records) -> np.uint64:
    state = mixed(np.uint64(1), np.uint64(index))
    for piece in range(output.first_piece, output.end_piece - 1):
        state = mixed(state, found[np.uint64(pieces[np.uint64(piece)].step)].hash)
    return state


@inline
def _slot(slots: Records, key: np.uint64) -> Record:
    mask = np.uint64(len(slots) - 1)
    place = key >> np.uint64(40) & mask
    while slots[place].entry != 0 and slots[place].hash != key:
        place = place + np.uint64(1) & mask
    return slots[place]


@inline
def _copy(source: Bytes, start: int, end: int, target: Bytes, place: int) -> int:
    for offset in range(start, end):
        target[np.uint64(place + offset - start)] = source[np.uint64(offset)]
    return place + end - start


@inline
def _spell(
    text: Bytes,
    output: Record,
    pieces: Records,
    fixed: Bytes,
    found: Records,
    names: Bytes,
    place: int,
) -> int:
    """Write a name and a line end at `place`. Return where they end, or DECLINED."""
    limit = place + MAX_NAME_LENGTH
    for index in range(output.first_piece, output.end_piece):
        piece = pieces[index]
        start, end = found[piece.step].start, found[piece.step].end
        while end > start and at(text, end - 1) == SPACE:
            end -= 1
        if place + piece.text_end - piece.text_start + end - start > limit:
            return DECLINED
        for offset in range(start, end - 1):
            if at(text, offset) == 0xC2 and at(text, offset + 1) == 0xA0:  # a no-break space
                return DECLINED
        place = _copy(fixed, piece.text_start, piece.text_end, names, place)
        if piece.step:
            names[place] = EDGE
            place = _copy(text, start, end, names, place + 1) + 1
            names[place - 1], limit = EDGE, limit + 2
    names[place] = NEWLINE
    return place + 1


@inline
def _past_line_end(text: Bytes, end: int) -> int:
    pair = at(text, end) == RETURN and end + 1 < len(text) and at(text, end + 1) == NEWLINE
    return end + 1 + pair


@kernel
def scan(
    text: Bytes,
    cursors: Records,
    templates: Records,
    steps: Records,
    outputs: Records,
    pieces: Records,
    fixed: Bytes,
    found: Records,
    slots: Records,
    names: Bytes,
    origins: NDArray[np.int32],
    misses: Integers,
    code: NDArray[np.uint32],
    time: Floats,
    local: NDArray[np.bool_],
    value: Floats,
    record: Integers,
    label: NDArray[np.int8],
) -> None:
    """Read lines from the cursor on, until the text ends or one of the results is full.

    `misses` gets a row for each line that no template fits: its number, start and end, the start
    of the next line, and the count of readings before it. `names` gets the new names, and
    `origins` the output that made each.
    """
    cursor = cursors[0]
    place, number, current, count = cursor.place, cursor.number, cursor.template, 0
    while place < len(text) and cursor.misses < len(misses):
        end = DECLINED
        for _ in range(len(templates)):
            end = match(text, place, templates[current].first_step, steps, fixed, found, cursor)
            if end != DECLINED:
                break
            current = current + 1 if current + 1 < len(templates) else 0

        template, row = templates[current], count
        if end - place > MAX_RECORD_BYTES:
            end = DECLINED
        if end != DECLINED and count + template.end_output - template.first_output > len(code):
            break
        for index in range(template.first_output, template.end_output if end != DECLINED else 0):
            output = outputs[np.uint64(index)]
            key = _name_hash(index, output, pieces, found)
            slot = _slot(slots, key)
            if slot.entry == 0:
                used = cursor.name_bytes
                full = cursor.names == len(origins) or used + 3 * MAX_NAME_LENGTH >= len(names)
                used = DECLINED if full else _spell(text, output, pieces, fixed, found, names, used)
                if used == DECLINED:
                    cursor.names_full, end = full, DECLINED
                    break
                origins[cursor.names] = index
                cursor.names, cursor.name_bytes = cursor.names + 1, used
                slot.hash, slot.entry = key, cursor.names
            clock, out = found[np.uint64(output.time)], np.uint64(row)
            seconds = found[np.uint64(output.day)].number + clock.number + clock.fraction
            code[out], value[out] = slot.entry - 1, found[np.uint64(output.value)].number
            time[out], local[out] = (seconds if output.time else np.nan), clock.local
            record[out], label[out] = number, output.label
            row += 1

        if end != DECLINED:
            count = row
        else:
            end = place
            while not is_line_end(at(text, end)):
                end += 1
            miss = cursor.misses
            misses[miss, 0], misses[miss, 1], misses[miss, 2] = number, place, end
            misses[miss, 3], misses[miss, 4] = _past_line_end(text, end), count
            cursor.misses += 1
        place, number = _past_line_end(text, end), number + 1
        if cursor.names_full:
            break
    cursor.place, cursor.number, cursor.template, cursor.readings = place, number, current, count
