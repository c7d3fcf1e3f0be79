"""Reading many lines by the graph, and giving each distinct name a code."""

import numpy as np
from numpy.typing import NDArray

from monitor.core.batch import Floats, Integers
from monitor.core.jit import Record, Records, inline, kernel, rarely
from monitor.core.text import RESERVED
from monitor.formats.cells.label_keys import hash_key, whole_number_end
from monitor.formats.fast.kernels.cells import QUOTE
from monitor.formats.fast.kernels.numbers import JSON, WORD
from monitor.formats.fast.kernels.tables import DECLINED, PADDING
from monitor.formats.fast.kernels.walking import CLOSE, NEWLINE, RETURN, is_line_end, walk
from monitor.formats.fast.kernels.words import GOLDEN, SPACE, Bytes, at, byte_set, find_slot
from monitor.formats.limits import MAX_NAME_LENGTH, MAX_RECORD_BYTES

BORDER = 0xFF
"""Goes on each side of a field's text in a name. UTF-8 never holds this byte."""
_RESERVED = byte_set(RESERVED)
_BACKSLASH = ord("\\")
_DIGITS_OF_A_FLOAT = 16


@inline
def _find(cells: Records, scopes: Records, scope: int, field: int) -> Record:
    """The decisive cell of this field in a scope, or in one around it. There is one."""
    index = scopes[np.uint64(scope)].last
    while index == DECLINED or cells[np.uint64(index)].field != field:
        if index == DECLINED:
            scope = scopes[np.uint64(scope)].parent
            index = scopes[np.uint64(scope)].last
        else:
            index = cells[np.uint64(index)].previous
    return cells[np.uint64(index)]


@inline
def _copy(source: Bytes, start: int, end: int, target: Bytes, place: int) -> int:
    for offset in range(start, end):
        target[np.uint64(place + offset - start)] = source[np.uint64(offset)]
    return place + end - start


@rarely
def _spell(
    text: Bytes,
    naming: Record,
    pieces: Records,
    fixed: Bytes,
    cells: Records,
    scopes: Records,
    scope: int,
    names: Bytes,
    place: int,
) -> tuple[int, bool]:
    """Write a name and a line end. Return their end or DECLINED, and if Python must mend it."""
    room, odd = MAX_NAME_LENGTH, False
    for index in range(naming.first_piece, naming.end_piece):
        piece, start, end = pieces[index], 0, 0
        if piece.field != DECLINED:
            cell = _find(cells, scopes, scope, piece.field)
            start, end = cell.start, cell.end
        while end > start and at(text, end - 1) == SPACE and at(text, end - 2) != _BACKSLASH:
            end -= 1
        room -= piece.text_end - piece.text_start + end - start
        for offset in range(start, end):
            byte = at(text, offset)
            reserved = naming.has_labels and _RESERVED[byte]
            # A combining accent would merge with the text that is put before it.
            accent = offset == start and byte in (0xCC, 0xCD)
            no_break = byte == 0xC2 and at(text, offset + 1) == 0xA0
            odd |= reserved or accent or no_break or byte in (_BACKSLASH, QUOTE)
            room -= reserved
        if room < 0:
            return DECLINED, False
        place = _copy(fixed, piece.text_start, piece.text_end, names, place)
        if piece.field != DECLINED:
            names[place] = BORDER
            place = _copy(text, start, end, names, place + 1) + 1
            names[place - 1] = BORDER
    names[place] = NEWLINE
    return place + 1, odd


@rarely
def _sort(
    first: int,
    end: int,
    order: Integers,
    code: NDArray[np.uint32],
    time: Floats,
    local: NDArray[np.bool_],
    value: Floats,
    label: NDArray[np.int8],
    label_key: NDArray[np.uint64],
) -> None:
    """By insertion, since the readings of a line are nearly in order."""
    for start in range(first + 1, end):
        row = start
        while row > first and order[row - 1] > order[row]:
            order[row - 1], order[row] = order[row], order[row - 1]
            code[row - 1], code[row] = code[row], code[row - 1]
            time[row - 1], time[row] = time[row], time[row - 1]
            local[row - 1], local[row] = local[row], local[row - 1]
            value[row - 1], value[row] = value[row], value[row - 1]
            label[row - 1], label[row] = label[row], label[row - 1]
            label_key[row - 1], label_key[row] = label_key[row], label_key[row - 1]
            row -= 1


@inline
def _moment(output: Record, cells: Records, scopes: Records, scope: int) -> tuple[float, bool]:
    if output.time == DECLINED:
        return np.nan, False
    clock = _find(cells, scopes, scope, output.time)
    seconds, local = clock.number, clock.local and clock.dated
    if output.day != DECLINED:
        seconds, local = seconds + _find(cells, scopes, scope, output.day).number, clock.local
    seconds += clock.fraction
    return (seconds - output.east, False) if local and output.has_east else (seconds, bool(local))


@rarely
def _read_key(text: Bytes, cell: Record, grammar: int) -> tuple[np.uint64, bool]:
    """Its hash, and whether Python would spell it as it is written."""
    start, end = int(np.int64(cell.start)), int(np.int64(cell.end))
    is_plain = end == start or at(text, end - 1) != SPACE
    if grammar >= JSON:
        digits = whole_number_end(text, start, end)
        is_plain = digits == end or (digits > 0 and end - start < _DIGITS_OF_A_FLOAT)
    for place in range(start, end):
        byte = at(text, place)
        is_plain &= SPACE <= byte < 0x80 and byte != _BACKSLASH and byte != QUOTE
    return hash_key(text, start, end), is_plain


@inline
def _past_line_end(text: Bytes, end: int) -> int:
    paired = at(text, end) == RETURN and at(text, end + 1) == NEWLINE
    return end + 1 + (paired and end + 1 < len(text) - PADDING)


@kernel
def scan(
    text: Bytes,
    ends: Integers,
    cursors: Records,
    heads: NDArray[np.int32],
    edges: Records,
    fixed: Bytes,
    classes: Bytes,
    fields: Records,
    cells: Records,
    walked: NDArray[np.int32],
    scopes: Records,
    items: Records,
    outputs: Records,
    namings: Records,
    pieces: Records,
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
    label_key: NDArray[np.uint64],
) -> None:
    """Read records from the cursor on, until the text ends or one of the results is full.

    Records are lines, unless `ends` says by their numbers where each ends. `misses` gets a row for
    each that is declined: its number, start and end, the start of the next, and the count of
    readings before it. `names` gets the new names, and `origins` the naming that made each, or its
    complement if the name needs mending.
    """
    cursor = cursors[0]
    place, number, count = cursor.place, cursor.number, 0
    while place < len(text) - PADDING and cursor.misses < len(misses) and not cursor.names_full:
        limit = ends[number] if len(ends) else DECLINED
        end, found = walk(
            text, place, limit, heads, edges, fixed, classes, fields, cells, walked, scopes, cursor
        )
        row, latest, is_sorted, fits = count, 0, True, end - place <= MAX_RECORD_BYTES
        closed = count
        for index in range(found):
            cell = cells[np.uint64(walked[np.uint64(index)])]
            edge = edges[np.uint64(cell.edge)]
            scope = scopes[np.uint64(cell.scope)]
            cell.key = scope.shape * GOLDEN + edge.salt
            if cell.key != edge.key:
                item = find_slot(items, cell.key)
                fits &= item.entry != 0
                if item.entry != 0:
                    edge.key, edge.output = cell.key, item.entry - 1
            if edge.kind == CLOSE and edge.grammar == WORD:
                fits, closed = fits and row > closed, row
            following = edge.output
            while following and fits:
                output = outputs[np.uint64(following)]
                following = output.following
                key = scope.names + output.salt
                slot = find_slot(slots, key)
                if slot.entry == 0:
                    used = cursor.name_bytes
                    if cursor.names == len(origins) or used + 3 * MAX_NAME_LENGTH >= len(names):
                        cursor.names_full, fits = True, False
                        break
                    naming = namings[output.naming]
                    used, odd = _spell(
                        text, naming, pieces, fixed, cells, scopes, cell.scope, names, used
                    )
                    if used == DECLINED:
                        fits = False
                        break
                    origins[cursor.names] = ~output.naming if odd else output.naming
                    cursor.names, cursor.name_bytes = cursor.names + 1, used
                    slot.hash, slot.entry = key, cursor.names
                if row == len(code):
                    if count:
                        cursor.place, cursor.number, cursor.readings = place, number, count
                        return
                    fits = False
                    break
                out = np.uint64(row)
                if output.is_constant:
                    value[out] = output.constant
                elif output.value == DECLINED:
                    value[out] = cell.number
                else:
                    value[out] = _find(cells, scopes, cell.scope, output.value).number
                time[out], local[out] = _moment(output, cells, scopes, cell.scope)
                code[out], label[out] = slot.entry - 1, output.label
                label_key[out] = 0
                if output.label_key != DECLINED:
                    own = _find(cells, scopes, cell.scope, output.label_key)
                    label_key[out], is_plain = _read_key(text, own, edges[own.edge].grammar)
                    fits &= is_plain
                record[out] = order = (np.int64(cell.scope) << 32) + output.rank
                is_sorted, latest, row = is_sorted and order >= latest, order, row + 1

        if end != DECLINED and fits and row > count:
            if not is_sorted:
                _sort(count, row, record, code, time, local, value, label, label_key)
            while count < row:
                record[np.uint64(count)], count = number, count + 1
        else:
            end = max(limit, place)
            while not is_line_end(at(text, end)):
                end += 1
            miss = cursor.misses
            misses[miss, 0], misses[miss, 1], misses[miss, 2] = number, place, end
            misses[miss, 3], misses[miss, 4] = _past_line_end(text, end), count
            cursor.misses += 1
        place, number = _past_line_end(text, end), number + 1
    cursor.place, cursor.number, cursor.readings = place, number, count
