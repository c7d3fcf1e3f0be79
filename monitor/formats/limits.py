"""The limits on one record, and the error that turns a record into a reject."""

MAX_RECORD_BYTES = 4 << 20
MAX_DEPTH = 32
MAX_FIELDS = 10_000
MAX_NAME_LENGTH = 1_000
MAX_CELLS = 500_000
"""The fields of all the objects in one record, with those that they inherit."""
FRAME = 5
"""The bytes that a Schema Registry's serialisers put first: a zero, and the schema's id."""


class RecordError(Exception):
    """One record or reading cannot be used. The arguments are the reject's reason and detail."""


def too_large() -> RecordError:
    return RecordError("size", f"the record is over the limit of {MAX_RECORD_BYTES >> 20} MB")


def too_deep() -> RecordError:
    return RecordError("nesting", f"the record is nested past the limit of {MAX_DEPTH} levels")


def too_many_fields() -> RecordError:
    return RecordError("fields", f"the record is over the limit of {MAX_FIELDS:,} fields")


def too_many_cells() -> RecordError:
    return RecordError("fields", f"the record is over the limit of {MAX_CELLS:,} fields in all")


def name_too_long() -> RecordError:
    return RecordError("name", f"a name is over the limit of {MAX_NAME_LENGTH:,} characters")


def quoted(cell: object) -> str:
    """A user's text, made safe and short for a message."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:60] + "...")


def decode(record: bytes, encoding: str = "UTF-8") -> str:
    try:
        return record.decode(encoding)
    except UnicodeError:
        raise RecordError(
            "encoding", f"the text is not {encoding}; name its encoding, such as --encoding cp1252"
        ) from None
