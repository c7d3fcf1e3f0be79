"""Decoding one record of JSON."""

import json
from typing import Any

import msgspec

from monitor.formats import limits
from monitor.formats.limits import RecordError

_decode = msgspec.json.Decoder().decode


def load_json(record: bytes) -> Any:
    try:
        try:
            return _decode(record)
        except msgspec.DecodeError:
            if b"NaN" not in record and b"Infinity" not in record:
                raise
        # Python's own encoder writes these two words bare, though JSON has no such numbers.
        content = json.loads(limits.decode(record), parse_constant=str)
        return _decode(msgspec.json.encode(content))
    except RecursionError:
        raise limits.too_deep() from None
    except (ValueError, msgspec.DecodeError) as error:
        limits.decode(record)  # If the encoding is at fault, that is the better message.
        raise RecordError("syntax", f"not valid JSON: {str(error)[:200]}") from None
