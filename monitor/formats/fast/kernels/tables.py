"""How the graph of known lines, and what a walk through it finds, are laid out in memory."""

import numpy as np

DECLINED = -1
PADDING = 16
"""Line ends after any text, so that it can be read a word at a time."""

# What a byte is to a cell.
PLAIN, ENDING, ESCAPE, MULTIBYTE, BARRED = range(5)

EXCEL_DAYS = -1.0


def _struct(**kinds: str) -> np.dtype[np.void]:
    fields = [(name, kind) for kind, names in kinds.items() for name in names.split()]
    return np.dtype(fields, align=True)


EDGE = _struct(
    u8="word mask salt key",
    f8="per_second seconds fraction",
    i8="last_run",
    i4="text_start text_end pattern_start pattern_end sibling node field classes output "
    "last_start last_length day_length day_index days",
    i1="scale",
    u1="kind grammar escapes point group decisive is_item local dated",
)
"""Fixed text and then a hole, which leads to `node`. If they do not fit, `sibling` is tried.

`word` and `mask` are the text's first 8 bytes. `pattern` is a time's, or what follows a number.
`per_second` is 0 if an epoch's size tells its unit. `key` and `output` remember the last look-up
of an item, and `last_run` to `dated` the last time that was read.
"""

CELL = _struct(
    f8="number fraction",
    u8="key",
    i4="edge field scope previous start end",
    u1="local dated is_pin",
)
"""What was found in a hole. `previous` is the last decisive cell before it in its scope."""

SCOPE = _struct(u8="shape names", i8="serial", i4="parent last", u1="has_rows")
"""A line, or a row within it. `shape` and `names` hash its decisive cells and its names."""

FIELD = _struct(i8="scope line")
"""The serial numbers of those in which a field was last met."""

OUTPUT = _struct(
    u8="salt",
    f8="constant east",
    i4="naming value day time label_key rank following",
    i1="label",
    u1="is_constant has_east",
)
"""A reading that an item gives. `value`, `day`, `time` and `label_key` are fields, or -1; with no
`value`, it is the item's own. `following` is the item's next output, or 0."""

NAMING = _struct(i4="first_piece end_piece", u1="has_labels")

PIECE = _struct(i4="text_start text_end field")
"""Part of a name: fixed text, and then a field's cell unless that is -1."""

SLOT = _struct(u8="hash", u4="entry")
"""A place in a hash table. `entry` is a name's code or an output + 1, or 0 if the place is free."""

CURSOR = _struct(
    i8="place number readings misses cells names name_bytes serial run", u1="names_full"
)
