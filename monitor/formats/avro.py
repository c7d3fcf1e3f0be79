"""Avro: messages whose schemas are in a Confluent Schema Registry, and container files."""

import io
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from monitor.clients.http import Endpoint
from monitor.config.paging import url_fault
from monitor.core.errors import ConfigError, InputError
from monitor.delivery.base import RetryableError
from monitor.formats.limits import RecordError

try:
    import fastavro
except ImportError:
    raise ConfigError("Avro needs an extra: pip install 'anomaly-monitor[avro]'") from None

RETRY_PAUSES = (0.5, 1, 2, 4, 8, 15)
TIMEOUT = 5
_SCHEMA_NOT_FOUND = b"40403"
_NOT_WORTH_RETRYING = (401, 403, 404)
_MAX_SCHEMAS = 10_000


class _Reference(msgspec.Struct):
    subject: str
    version: int


class _Answer(msgspec.Struct, rename={"kind": "schemaType"}):
    schema: str = ""
    kind: str = "AVRO"
    references: list[_Reference] = []


class Registry:
    """A registry that fails stops the run before it commits, since the records are not at fault."""

    def __init__(self, url: str | None) -> None:
        if not url:
            raise ConfigError("Avro messages need --schema-registry http://HOST:PORT")
        if fault := url_fault(url.strip()):
            raise ConfigError(f"schema_registry {fault}")
        self._endpoint = Endpoint(url.strip().rstrip("/"))
        self._name = self._endpoint.name
        self._schemas: dict[int, Any] = {}

    def as_json(self, message: bytes) -> bytes:
        if len(message) < 5 or message[0] != 0:
            raise RecordError("syntax", "not Avro from a Schema Registry: no schema id leads it")
        schema = self._schema(int.from_bytes(message[1:5]))
        body = io.BytesIO(message[5:])
        try:
            content = msgspec.json.encode(fastavro.schemaless_reader(body, schema))
        except Exception:  # fastavro raises whatever a damaged body happens to cause
            content = b""
        if not content or body.read(1):
            raise RecordError("syntax", "the Avro body does not fit its schema")
        return content

    def _schema(self, number: int) -> Any:
        if number not in self._schemas:
            if len(self._schemas) >= _MAX_SCHEMAS:
                self._schemas.clear()
            answer = self._fetch(f"/schemas/ids/{number}")
            usable = answer.schema and answer.kind == "AVRO"
            self._schemas[number] = self._parsed(answer, {}, set()) if usable else None
        if self._schemas[number] is None:
            raise RecordError("schema", f"the registry has no Avro schema with the id {number}")
        return self._schemas[number]

    def _parsed(self, answer: _Answer, named: dict[str, Any], fetched: set[str]) -> Any:
        for reference in answer.references:
            path = f"/subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
            if path not in fetched:
                fetched.add(path)
                self._parsed(self._fetch(path), named, fetched)
        try:
            return fastavro.parse_schema(msgspec.json.decode(answer.schema), named)
        except Exception as error:
            raise InputError(f"a schema from {self._name} cannot be used: {error}") from None

    def _fetch(self, path: str) -> _Answer:
        for pause in (0, *RETRY_PAUSES):
            time.sleep(pause)
            try:
                status, body = answer = self._endpoint.ask(path, None, TIMEOUT)
            except RetryableError as error:
                problem = str(error)
                continue
            # Only the registry's own word shows that an id is unknown; a proxy's 404 does not.
            if status == 404 and _SCHEMA_NOT_FOUND in body:
                return _Answer()
            with suppress(ValueError, msgspec.DecodeError):
                if status == 200 and (found := msgspec.json.decode(body, type=_Answer)).schema:
                    return found
            problem = "it gave no schema" if status == 200 else str(answer)
            if status in _NOT_WORTH_RETRYING:
                break
        raise InputError(f"the Schema Registry at {self._name} failed: {problem}; check its URL")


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
