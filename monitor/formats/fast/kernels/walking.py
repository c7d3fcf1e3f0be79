"""Following one line through the graph of known lines."""

import numpy as np
from numpy.typing import NDArray

from monitor.core.jit import Record, Records, inline, rarely
from monitor.formats.cells.holes import Kind
from monitor.formats.fast.kernels.cells import NAME, read_cell
from monitor.formats.fast.kernels.tables import DECLINED
from monitor.formats.fast.kernels.words import Bytes, are_equal, at, hashed, mixed, word_at

NEWLINE, RETURN = b"\n\r"
_BRANCH, _END, _MARK, _OPEN, CLOSE = map(int, list(Kind)[: Kind.NAME])


@inline
def is_line_end(byte: int) -> bool:
    return byte in (NEWLINE, RETURN)


@inline
def _past_text(text: Bytes, place: int, fixed: Bytes, edge: Record) -> int:
    length = edge.text_end - edge.text_start
    if word_at(text, place) & edge.mask != edge.word:
        return DECLINED
    if length > 8 and not (
        place + length < len(text) - 8
        and are_equal(text, place + 8, fixed, edge.text_start + 8, length - 8)
    ):
        return DECLINED
    return place + length  # type: ignore[no-any-return]


@inline
def _begin(scope: Record, parent: int, cursor: Record) -> None:
    cursor.serial += 1
    scope.shape = scope.names = 0
    scope.serial, scope.parent, scope.last, scope.has_rows = cursor.serial, parent, DECLINED, False


@rarely
def _inherit(
    edges: Records, fields: Records, cells: Records, count: int, scopes: Records, opened: int
) -> None:
    """Rows take on what is around them. What is around them depends on the kinds of rows, too."""
    for index in range(1, opened):
        scope = scopes[index]
        scope.shape += scopes[scope.parent].shape
        scope.names += scopes[scope.parent].names
    kinds, serial = np.uint64(0), scopes[0].serial
    for index in range(count):
        edge = edges[cells[index].edge]
        if edge.decisive and fields[edge.field].line != serial:
            fields[edge.field].line = serial
            kinds += mixed(edge.salt)
    for index in range(opened):
        if scopes[index].has_rows:
            scopes[index].shape += kinds


@inline
def walk(
    text: Bytes,
    place: int,
    limit: int,
    heads: Records,
    edges: Records,
    fixed: Bytes,
    classes: Bytes,
    fields: Records,
    cells: Records,
    items: NDArray[np.int32],
    scopes: Records,
    cursor: Record,
) -> tuple[int, int]:
    """Return where the record ends, or DECLINED, and how many of its `cells` are `items`.

    It ends at `limit` or, if that is DECLINED, at a line end.
    """
    index, count, opened, current, filled = heads[0], 0, 1, 0, False
    listed = 0
    _begin(scopes[0], DECLINED, cursor)
    while index != DECLINED and count < len(cells):
        edge, cell = edges[np.uint64(index)], cells[np.uint64(count)]
        end, kind = _past_text(text, place, fixed, edge), edge.kind
        if end != DECLINED and kind >= NAME:
            end = read_cell(text, end, fixed, classes, edge, cell, cursor.run)
        elif end != DECLINED and kind == _END:
            if end == limit or (limit == DECLINED and is_line_end(at(text, end))):
                if opened > 1:
                    _inherit(edges, fields, cells, count, scopes, opened)
                cursor.cells = count
                return (end if filled else DECLINED), listed
            end = DECLINED
        if end == DECLINED or end > limit >= 0:
            index = edge.sibling
            continue
        place, cell.edge, index = end, index, heads[np.uint64(edge.node)]
        if kind == _BRANCH:
            continue
        if kind == _OPEN:
            scopes[current].has_rows, filled = True, False
            _begin(scopes[opened], current, cursor)
            current, opened = opened, opened + 1
        scope, field = scopes[np.uint64(current)], fields[np.uint64(edge.field)]
        if not filled if kind == CLOSE else field.scope == scope.serial:
            break
        field.scope, cell.scope, cell.field = scope.serial, current, edge.field
        if edge.decisive:
            scope.shape += edge.salt
            cell.previous, scope.last = scope.last, count
        if kind >= NAME:
            filled |= cell.end > cell.start
            if cell.is_pin:
                scope.shape += hashed(text, cell.start, cell.end, edge.salt)
            elif kind == NAME:
                scope.names += hashed(text, cell.start, cell.end, edge.salt)
        elif kind == CLOSE:
            current = scope.parent
        items[np.uint64(listed)] = count
        count, listed = count + 1, listed + edge.is_item
    return DECLINED, 0
