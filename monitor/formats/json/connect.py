"""Kafka Connect's envelope and decimals, and Debezium's change events."""

import base64
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from monitor.formats.cells.holes import Grammar, Hole, pinned, plain
from monitor.formats.cells.values import Cell
from monitor.formats.json.marking import fixed
from monitor.formats.limits import RecordError

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
_MOST_DIGITS = 400


def is_envelope(content: dict[str, Any]) -> bool:
    return "schema" in content and (
        isinstance(content["schema"], dict) or pinned(content["schema"]) is None
    )


def payload(envelope: dict[str, Any]) -> Any:
    fixed(envelope["schema"])
    try:
        return _typed(envelope["payload"], envelope["schema"])
    except (ValueError, LookupError, TypeError, ArithmeticError):
        raise RecordError("value", "a decimal does not fit its schema") from None


def _typed(content: Any, schema: Any) -> Any:
    if not isinstance(schema, dict):
        return content
    if schema.get("name") == _DECIMAL and isinstance(plain(content), str):
        return unscaled(content, plain(schema["parameters"]["scale"]))
    if schema.get("name") == _VARIABLE_DECIMAL and isinstance(content, dict):
        return unscaled(content["value"], pinned(content["scale"]))
    if isinstance(content, dict) and isinstance(fields := schema.get("fields"), list):
        schemas = {field.get("field"): field for field in fields if isinstance(field, dict)}
        return {key: _typed(item, schemas.get(key)) for key, item in content.items()}
    if isinstance(content, list) and "data.Decimal" in str(schema):
        return [_typed(item, schema.get("items")) for item in content]
    return content


def unscaled(text: Any, scale: Any) -> Cell:
    """A decimal is the base64 of a big-endian integer in two's complement.

    >>> unscaled("CGY=", "2")
    21.5
    """
    if len(text) > _MOST_DIGITS:
        raise ValueError
    digits = int.from_bytes(base64.b64decode(text, validate=True), signed=True)
    number = float(Decimal(digits).scaleb(-int(scale)))
    if not isinstance(text, Hole):
        return number
    text.cell, text.style = number, text.style._replace(grammar=Grammar.BASE64, scale=int(scale))
    return text


def is_change(content: dict[str, Any]) -> bool:
    return isinstance(content.get("source"), dict) and ("after" in content or "before" in content)


def changed_row(change: dict[str, Any]) -> tuple[Any, Sequence[Cell]]:
    """The row after a change, and when the database made it."""
    row = change.get("after")
    pinned(change["op"])
    if not isinstance(row, dict):
        row = pinned(row)
        if not isinstance(row, str):
            raise RecordError("tombstone", "the change leaves no row")
        raise RecordError(
            "syntax", "the changed row is text; unwrap it with ExtractNewDocumentState"
        )
    made = change["source"].get("ts_ms", change.get("ts_ms"))
    return row, [made] if isinstance(plain(made), int) else []
