"""Reading what one hole holds."""

import numpy as np

from monitor.core.jit import Record, inline, rarely
from monitor.formats.cells.holes import Escapes, Kind
from monitor.formats.cells.times import EARLIEST, EXCEL_EPOCH_DAYS, LATEST
from monitor.formats.cells.values import WORDS
from monitor.formats.fast.kernels import tables
from monitor.formats.fast.kernels.dates import read_time
from monitor.formats.fast.kernels.numbers import (
    BASE64,
    FREE,
    JSON,
    LOWER_E,
    NO_MARK,
    WORD,
    read_base64,
    read_digits,
    read_json_word,
    read_number,
)
from monitor.formats.fast.kernels.tables import BARRED, DECLINED, ENDING, MULTIBYTE, PLAIN
from monitor.formats.fast.kernels.words import (
    LOWER_CASE,
    MINUS,
    PLUS,
    POINT,
    SPACE,
    Bytes,
    are_equal,
    at,
    byte_set,
    is_digit,
    meaning,
    word_table,
)

NAME, TIME, EPOCH, PIN, VALUE, NUMBER, MISSING, NOTE, ANY = map(int, list(Kind)[Kind.NAME :])
_JSON_ESCAPES, _DOUBLED = int(Escapes.JSON), int(Escapes.DOUBLED)
QUOTE, BACKSLASH, _COMMA, _U, _A, _F = b'"\\,uaf'
_SHORT_ESCAPES = byte_set('"\\/bfnrt')
_WORDS = word_table({word: value for word, value in WORDS.items() if not np.isinf(value)})


@inline
def _class_at(text: Bytes, place: int, classes: Bytes, edge: Record) -> int:
    return at(classes, edge.classes + at(text, place))


@inline
def _code_unit(text: Bytes, place: int) -> int:
    r"""The number in `\uXXXX`, or DECLINED."""
    unit = 0 if at(text, place) == BACKSLASH and at(text, place + 1) == _U else DECLINED
    for offset in range(2, 6):
        byte = at(text, place + offset) | LOWER_CASE
        if unit == DECLINED or not (is_digit(at(text, place + offset)) or _A <= byte <= _F):
            return DECLINED
        unit = unit * 16 + (byte & 15) + 9 * (byte >= _A)
    return unit


@rarely
def _past_special(text: Bytes, place: int, kind: int, escapes: int) -> int:
    """Pass an escape or a character of several bytes, or return DECLINED."""
    first, second = at(text, place), at(text, place + 1)
    if kind == MULTIBYTE:
        size = 2 + (first >= 0xE0) + (first >= 0xF0)
        low = 0xA0 if first == 0xE0 else 0x90 if first == 0xF0 else 0x80
        high = 0x9F if first == 0xED else 0x8F if first == 0xF4 else 0xBF
        valid = 0xC2 <= first <= 0xF4 and low <= second <= high
        for offset in range(2, size):
            valid &= at(text, place + offset) & 0xC0 == 0x80
        return place + size if valid else DECLINED
    if escapes != _JSON_ESCAPES:
        return place + 2 if SPACE <= second < 0x80 else DECLINED
    if _SHORT_ESCAPES[second]:
        return place + 2
    unit = _code_unit(text, place)
    if 0xD800 <= unit < 0xDC00:
        return place + 12 if 0xDC00 <= _code_unit(text, place + 6) < 0xE000 else DECLINED
    return DECLINED if unit == DECLINED or 0xDC00 <= unit < 0xE000 else place + 6


@inline
def _skip(text: Bytes, place: int, classes: Bytes, edge: Record) -> int:
    """Return where a cell of text ends, or DECLINED."""
    while place != DECLINED:
        while _class_at(text, place, classes, edge) == PLAIN:
            place += 1
        kind = _class_at(text, place, classes, edge)
        if kind != ENDING:
            place = DECLINED if kind == BARRED else _past_special(text, place, kind, edge.escapes)
        elif edge.escapes == _DOUBLED and at(text, place) == QUOTE and at(text, place + 1) == QUOTE:
            place += 2
        else:
            break
    return place


@inline
def _past_spaces(text: Bytes, place: int, classes: Bytes, edge: Record) -> int:
    while at(text, place) == SPACE and _class_at(text, place, classes, edge) == PLAIN:
        place += 1
    return place


@rarely
def _starts_blank(text: Bytes, place: int, escapes: int) -> bool:
    """Whether a name might be empty once it has lost its padding."""
    first, second = at(text, place), at(text, place + 1)
    if first == BACKSLASH and escapes == _JSON_ESCAPES and second == _U:
        unit = _code_unit(text, place)
        return unit <= SPACE or unit == 0xA0
    if first == BACKSLASH:
        return escapes != 0 and second != BACKSLASH and second != QUOTE and second != ord("/")
    return first == 0xC2 and second == 0xA0


@rarely
def _may_be_number(text: Bytes, start: int, end: int) -> bool:
    """True of all that `is_plain_number` takes, and of little else."""
    digits = marks = 0
    for place in range(start, end):
        byte = at(text, place)
        digits += is_digit(byte)
        marks += byte in (POINT, _COMMA)
        signed = byte in (PLUS, MINUS) and (
            place == start or at(text, place - 1) | LOWER_CASE == LOWER_E
        )
        if byte == BACKSLASH and 0 <= _code_unit(text, place) < 0x80:
            return True
        if not (is_digit(byte) or signed or byte | LOWER_CASE in (POINT, _COMMA, SPACE, LOWER_E)):
            return False
    return digits > 0 and marks <= 1


@inline
def _read_epoch(text: Bytes, start: int, edge: Record) -> int:
    end, count = read_number(text, start, edge.grammar, edge.point, NO_MARK)
    size, per_second = abs(count), edge.per_second
    edge.fraction, edge.local, edge.dated = 0.0, per_second == tables.EXCEL_DAYS, True
    if per_second == tables.EXCEL_DAYS:
        count, per_second = np.rint((count - EXCEL_EPOCH_DAYS) * 86400 * 1000), 1e3
    elif per_second == 0:
        per_second = 1.0 if size < 1e11 else 1e3 if size < 1e14 else 1e6 if size < 1e17 else 1e9
    edge.seconds = count / per_second
    return end if EARLIEST * per_second < count < LATEST * per_second else DECLINED


@inline
def _read_moment(
    text: Bytes, start: int, fixed: Bytes, edge: Record, cell: Record, run: int
) -> int:
    # The rows of many series share a time.
    end = start + edge.last_length
    if edge.last_run != run or not are_equal(text, start, text, edge.last_start, end + 1 - start):
        if edge.kind == EPOCH:
            end = _read_epoch(text, start, edge)
        else:
            end = read_time(text, start, fixed, edge, edge.last_run == run)
        edge.last_run = run if end != DECLINED else DECLINED
        edge.last_start, edge.last_length = start, end - start
    cell.number, cell.fraction = edge.seconds, edge.fraction
    cell.local, cell.dated = edge.local, edge.dated
    return end  # type: ignore[no-any-return]


@rarely
def _read_word(text: Bytes, start: int, classes: Bytes, edge: Record, cell: Record) -> int:
    """A word that stands for a value, such as `null`."""
    end = DECLINED
    if edge.grammar == JSON:
        end, cell.number = read_json_word(text, start)
    elif edge.grammar == FREE:
        end = _skip(text, start, classes, edge)
        cell.number = meaning(text, start, end, _WORDS)
        end = DECLINED if cell.number == DECLINED else end
    return end


@inline
def _read_scalar(
    text: Bytes, start: int, fixed: Bytes, classes: Bytes, edge: Record, cell: Record
) -> int:
    kind = edge.kind
    end, cell.number = read_number(text, start, edge.grammar, edge.point, edge.group)
    if end == DECLINED:
        end = DECLINED if kind == NUMBER else _read_word(text, start, classes, edge, cell)
    elif edge.pattern_end:
        length = edge.pattern_end - edge.pattern_start
        end = end + length if are_equal(text, end, fixed, edge.pattern_start, length) else DECLINED
    if kind == VALUE:
        return end
    if kind == NAME:
        # Python would spell anything but digits in its own way.
        cell.is_pin = read_digits(text, start, np.uint64(0))[0] != end
    return DECLINED if MISSING <= kind <= NOTE and not np.isnan(cell.number) else end


@inline
def _read_text(text: Bytes, start: int, classes: Bytes, edge: Record, cell: Record) -> int:
    end, kind = _skip(text, start, classes, edge), edge.kind
    if end <= start:
        cell.is_pin |= kind == NAME
        return DECLINED if edge.grammar == WORD else end
    if kind == NAME:
        blank = at(text, start) in (BACKSLASH, 0xC2) and _starts_blank(text, start, edge.escapes)
        return DECLINED if blank else end
    return DECLINED if kind == NOTE and _may_be_number(text, start, end) else end


@inline
def read_cell(
    text: Bytes, start: int, fixed: Bytes, classes: Bytes, edge: Record, cell: Record, run: int
) -> int:
    """Return where the hole ends, or DECLINED."""
    kind = edge.kind
    if at(text, start) == SPACE and kind != NUMBER and edge.grammar != BASE64:
        start = _past_spaces(text, start, classes, edge)
    cell.is_pin = kind == PIN
    if TIME <= kind <= EPOCH:
        end = _read_moment(text, start, fixed, edge, cell, run)
    elif edge.grammar == BASE64:
        end, cell.number = read_base64(text, start, edge.scale)
        end = DECLINED if MISSING <= kind <= NOTE else end
    elif VALUE <= kind <= MISSING or edge.grammar >= JSON:
        end = _read_scalar(text, start, fixed, classes, edge, cell)
    else:
        end = _read_text(text, start, classes, edge, cell)
    cell.start, cell.end = start, end
    if end == DECLINED or _class_at(text, end, classes, edge) == ENDING:
        return end
    end = end if edge.grammar == BASE64 else _past_spaces(text, end, classes, edge)
    return end if _class_at(text, end, classes, edge) == ENDING else DECLINED
