"""Avro: messages whose schemas are in a Confluent Schema Registry, and container files."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from operator import methodcaller
from pathlib import Path
from typing import Any, cast

import msgspec
import polars as pl

from monitor.core.errors import ConfigError, InputError
from monitor.formats.limits import FRAME, RecordError

try:
    import fastavro
except ImportError:
    raise ConfigError("Avro needs an extra: pip install 'anomaly-monitor[avro]'") from None

_MAX_SCHEMAS = 10_000
_PARTS = 64
"""Messages with a damaged one among them are tried again in this many parts."""
_as_lines = msgspec.json.Encoder().encode_lines
_PLAIN_TYPES = ("boolean", "int", "long", "float", "double", "string")
_WORTH_A_CALL = 100
_JSON = object()
"""For a JSON Schema, which is not needed to read its messages."""


class AvroMessages:
    """A registry that fails stops the run before it commits, since the records are not at fault."""

    def __init__(self, url: str | None) -> None:
        from monitor.clients.schema_registry import SchemaRegistry

        self._registry = SchemaRegistry(url)
        self._schema = lru_cache(_MAX_SCHEMAS)(self._fetch)

    def as_json(self, message: bytes) -> bytes:
        return self._like_messages([message])[0]

    def all_as_json(self, messages: Sequence[bytes | None]) -> list[bytes | None]:
        """With None for each that `as_json` refuses."""
        by_schema, texts = defaultdict(list), dict[bytes | None, bytes]()
        for message in filter(None, messages):
            by_schema[message[:FRAME]].append(message)
        groups = list(by_schema.values())
        for group in groups:
            try:
                texts.update(zip(group, self._like_messages(group), strict=True))
            except RecordError:
                size = len(group) // _PARTS + 1
                groups += [group[at : at + size] for at in range(0, len(group), size) if group[1:]]
        return list(map(texts.get, messages))

    def _like_messages(self, messages: list[bytes]) -> list[bytes]:
        """Read as one array, since a call costs as much as a record. All have the same frame."""
        if len(frame := messages[0][:FRAME]) < FRAME or frame[0] != 0:
            raise RecordError("syntax", "not Avro from a Schema Registry: no schema id leads it")
        if (schema := self._schema(number := int.from_bytes(frame))) is None:
            problem = f"the registry has no Avro or JSON schema with the id {number}"
            raise RecordError("schema", problem)
        if schema is _JSON:
            return [message[FRAME:] for message in messages]
        array = io.BytesIO(b"".join([_long(len(messages)), *messages, _long(0)]))
        with suppress(Exception):  # fastavro raises whatever a damaged body happens to cause
            items = cast(Any, fastavro.schemaless_reader(array, schema))["items"]
            # A body of the wrong length displaces the frames after it.
            if not array.read(1) and [item["frame"] for item in items] == [frame] * len(messages):
                return _as_lines([item["content"] for item in items]).splitlines()
        raise RecordError("syntax", "the Avro body does not fit its schema")

    def _fetch(self, number: int) -> Any:
        found = self._registry.ask(lambda client: client.get_schema(number))
        if found and found.schema_type == "JSON":
            return _JSON
        if not found or found.schema_type != "AVRO":
            return None
        named: dict[str, Any] = {}
        self._learn_references(found, named, set())
        return self._parsed(found, named, _array_of_messages)

    def _learn_references(self, schema: Any, named: dict[str, Any], seen: set[object]) -> None:
        for key in ((each.subject, each.version) for each in schema.references or ()):
            if key not in seen:
                seen.add(key)
                if referred := self._registry.ask(methodcaller("get_version", *key)):
                    self._learn_references(referred.schema, named, seen)
                    self._parsed(referred.schema, named, lambda content: content)

    def _parsed(self, schema: Any, named: dict[str, Any], wrap: Callable[[Any], Any]) -> Any:
        try:
            return fastavro.parse_schema(wrap(msgspec.json.decode(schema.schema_str)), named)
        except Exception as error:
            problem = f"a schema from the Schema Registry at {self._registry.name} cannot be used"
            raise InputError(f"{problem}: {error}") from None


def _array_of_messages(content: Any) -> dict[str, Any]:
    """Within a record, which keeps the types that it refers to once it is parsed."""

    def record(name: str, **fields: Any) -> dict[str, Any]:
        listed = [{"name": field, "type": kind} for field, kind in fields.items()]
        return {"type": "record", "name": name, "fields": listed}

    frame = {"type": "fixed", "name": "_Frame", "size": FRAME}
    message = record("_Message", frame=frame, content=content)
    return record("_Messages", items={"type": "array", "items": message})


@lru_cache(16)
def _long(number: int) -> bytes:
    fastavro.schemaless_writer(encoded := io.BytesIO(), "long", number)
    return encoded.getvalue()


def avro_as_json(path: Path) -> Iterator[tuple[bytes, int]]:
    """Yield a container file's records as JSON Lines, with the bytes read, and last no text."""
    try:
        with path.open("rb") as file:
            records, done, text = _records(fastavro.block_reader(file)), 0, b"start"
            while text:
                text = _as_lines(list(islice(records, 5000)))
                yield text, file.tell() - done
                done = file.tell()
    except (Exception, pl.exceptions.PanicException) as error:
        raise InputError(f"cannot read {path} as Avro: {error}") from None


def _records(blocks: Any) -> Iterator[Any]:
    """polars is several times as fast as fastavro, but knows fewer types and codecs."""
    schema = blocks.writer_schema
    fields = schema.get("fields") if isinstance(schema, dict) else None
    if not (fields and all(_is_plain(field["type"]) for field in fields)):
        return chain.from_iterable(blocks)
    fastavro.writer(empty := io.BytesIO(), schema, [], sync_marker=(marker := bytes(range(16))))
    names = {f"field{at}": field["name"] for at, field in enumerate(fields)}
    record = msgspec.defstruct("Record", list(names), rename=names, gc=False)

    def decoded(block: Any) -> Iterator[Any]:
        data = block.bytes_.read()
        alone = [empty.getvalue(), _long(block.num_records), _long(len(data)), data, marker]
        return map(record, *map(pl.Series.to_list, pl.read_avro(io.BytesIO(b"".join(alone)))))

    return chain.from_iterable(
        decoded(block) if block.num_records >= _WORTH_A_CALL else block for block in blocks
    )


def _is_plain(kind: Any) -> bool:
    if isinstance(kind, list):
        return len(kind) == 2 and "null" in kind and _is_plain(kind[kind[0] == "null"])
    if isinstance(kind, dict):
        return kind.get("logicalType") in ("timestamp-millis", "timestamp-micros")
    return kind in _PLAIN_TYPES
