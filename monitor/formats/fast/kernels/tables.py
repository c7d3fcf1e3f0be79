"""How templates and their results are laid out in memory."""

import numpy as np

# What a hole in a template must hold.
END, VALUE, MISSING, NAME, TIME, DAY, CLOCK, TEXT, NOTE, ANY = range(10)

# How a hole is written: as free text, as a bare JSON scalar, or as a bare integer.
FREE, JSON, WHOLE = range(3)

UNKNOWN_ORDER, DAY_FIRST, MONTH_FIRST = range(3)

_STOPS = '"\\,;|={} #'
CONTROL, NOT_ASCII = 1 << len(_STOPS), 2 << len(_STOPS)


def stop_mask(marks: str) -> int:
    """The bits for the bytes that end a hole: these marks, and any control character."""
    return CONTROL | sum(1 << bit for bit, mark in enumerate(_STOPS) if mark in marks)


BYTE_CLASS = np.array(
    [
        CONTROL if byte < 32 else NOT_ASCII if byte > 127 else stop_mask(chr(byte)) ^ CONTROL
        for byte in range(256)
    ],
    np.uint16,
)

_TEXT = [("text_start", "i4"), ("text_end", "i4")]

TEMPLATE = np.dtype([("first_step", "i4"), ("first_output", "i4"), ("end_output", "i4")])

STEP = np.dtype(
    [
        *_TEXT,  # the fixed text before the hole
        ("kind", "u1"),
        ("grammar", "u1"),
        ("point", "u1"),
        ("order", "u1"),
        ("stops", "i4"),
        ("per_second", "f8"),  # 0 if an epoch's size tells its unit
    ],
    align=True,
)

FOUND = np.dtype(
    [
        ("number", "f8"),
        ("fraction", "f8"),
        ("hash", "u8"),
        ("start", "i8"),
        ("end", "i8"),
        ("local", "?"),
    ],
    align=True,
)
"""What a step found in the current line. Step 0 belongs to no template, and finds zeros."""

OUTPUT = np.dtype(
    [(name, "i4") for name in ("value", "day", "time", "label", "first_piece", "end_piece")]
)
"""One reading of a line. `value`, `day` and `time` are steps."""

PIECE = np.dtype([*_TEXT, ("step", "i4")])
"""Part of a name: fixed text, then what a step found."""

SLOT = np.dtype([("hash", "u8"), ("entry", "u4")], align=True)
"""A place in the table of names. `entry` is the name's code + 1, or 0 if the place is free."""

CURSOR = np.dtype(
    [
        *((name, "i8") for name in ("place", "number", "readings", "misses", "template")),
        *((name, "i8") for name in ("names", "name_bytes", "stops")),
        ("seed", "u8"),
        ("names_full", "?"),
    ],
    align=True,
)
