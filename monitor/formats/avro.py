"""Avro: messages whose schemas are in a Confluent Schema Registry, and container files."""

import io
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from operator import methodcaller
from pathlib import Path
from typing import Any

import msgspec

from monitor.core.errors import ConfigError, InputError
from monitor.formats.limits import RecordError

try:
    import fastavro
except ImportError:
    raise ConfigError("Avro needs an extra: pip install 'anomaly-monitor[avro]'") from None

_MAX_SCHEMAS = 10_000
_JSON = object()
"""For a JSON Schema, which is not needed to read its messages."""


class AvroMessages:
    """A registry that fails stops the run before it commits, since the records are not at fault."""

    def __init__(self, url: str | None) -> None:
        from monitor.clients.schema_registry import SchemaRegistry

        self._registry = SchemaRegistry(url)
        self._schema = lru_cache(_MAX_SCHEMAS)(self._fetch)

    def as_json(self, message: bytes) -> bytes:
        if len(message) < 5 or message[0] != 0:
            raise RecordError("syntax", "not Avro from a Schema Registry: no schema id leads it")
        if (schema := self._schema(number := int.from_bytes(message[1:5]))) is None:
            problem = f"the registry has no Avro or JSON schema with the id {number}"
            raise RecordError("schema", problem)
        if schema is _JSON:
            return message[5:]
        body = io.BytesIO(message[5:])
        try:
            holder: Any = fastavro.schemaless_reader(body, schema)
            content = msgspec.json.encode(holder["content"])
        except Exception:  # fastavro raises whatever a damaged body happens to cause
            content = b""
        if not content or body.read(1):
            raise RecordError("syntax", "the Avro body does not fit its schema")
        return content

    def all_as_json(self, messages: Sequence[bytes | None]) -> list[bytes | None]:
        """With None for each that `as_json` refuses."""
        texts: list[bytes | None] = []
        for message in messages:
            try:
                texts.append(self.as_json(message or b""))
            except RecordError:
                texts.append(None)
        return texts

    def _fetch(self, number: int) -> Any:
        found = self._registry.ask(lambda client: client.get_schema(number))
        if found and found.schema_type == "JSON":
            return _JSON
        return self._parsed(found, {}, set()) if found and found.schema_type == "AVRO" else None

    def _parsed(self, schema: Any, named: dict[str, Any], fetched: set[tuple[str, int]]) -> Any:
        for key in ((each.subject, each.version) for each in schema.references or ()):
            if key not in fetched:
                fetched.add(key)
                if referred := self._registry.ask(methodcaller("get_version", *key)):
                    self._parsed(referred.schema, named, fetched)
        try:
            # Only a parsed record keeps the types that it refers to, and a union would lose them.
            field = {"name": "content", "type": msgspec.json.decode(schema.schema_str)}
            holder = {"type": "record", "name": f"monitor.Holder{len(named)}", "fields": [field]}
            return fastavro.parse_schema(holder, named)
        except Exception as error:
            problem = f"a schema from the Schema Registry at {self._registry.name} cannot be used"
            raise InputError(f"{problem}: {error}") from None


def avro_as_json(path: Path) -> Iterator[tuple[bytes, int]]:
    """Yield a container file's records as JSON Lines, with the bytes read, and last no text."""
    encode = msgspec.json.Encoder().encode_lines
    try:
        with path.open("rb") as file:
            records, done, text = fastavro.reader(file), 0, b"start"
            while text:
                text = encode(list(islice(records, 5000)))
                yield text, file.tell() - done
                done = file.tell()
    except Exception as error:
        raise InputError(f"cannot read {path} as Avro: {error}") from None
