"""Avro: messages whose schemas are in a Confluent Schema Registry, and container files."""

import base64
import io
import time
import urllib.request
from collections.abc import Iterator
from http.client import HTTPException
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit

import msgspec

from monitor.errors import ConfigError, InputError
from monitor.formats import limits
from monitor.formats.limits import RecordError

try:
    import fastavro
except ImportError:
    raise ConfigError("Avro needs an extra: pip install 'anomaly-monitor[avro]'") from None

RETRY_PAUSES = (0.5, 1, 2, 4, 8, 15)
TIMEOUT = 5
_SCHEMA_NOT_FOUND = 40403
_MAX_SCHEMAS = 10_000


class _Reference(msgspec.Struct):
    subject: str
    version: int


class _Answer(msgspec.Struct, rename={"kind": "schemaType"}):
    schema: str = ""
    kind: str = "AVRO"
    references: list[_Reference] = []
    error_code: int = 0


class Registry:
    """A registry that fails stops the run before it commits, since the records are not at fault."""

    def __init__(self, url: str | None) -> None:
        try:
            self._url = urlsplit(url or "")
        except ValueError:
            self._url = urlsplit("")
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ConfigError("Avro messages need --schema-registry http://HOST:PORT")
        self._host = self._url.netloc.rpartition("@")[2]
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
            answer = self._fetch(f"schemas/ids/{number}")
            usable = answer.schema and answer.kind == "AVRO"
            self._schemas[number] = self._parsed(answer, {}, set()) if usable else None
        if self._schemas[number] is None:
            raise RecordError("schema", f"the registry has no Avro schema with the id {number}")
        return self._schemas[number]

    def _parsed(self, answer: _Answer, named: dict[str, Any], fetched: set[str]) -> Any:
        for reference in answer.references:
            path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
            if path not in fetched:
                fetched.add(path)
                self._parsed(self._fetch(path), named, fetched)
        try:
            return fastavro.parse_schema(msgspec.json.decode(answer.schema), named)
        except Exception as error:
            raise InputError(f"a schema from {self._host} cannot be used: {error}") from None

    def _fetch(self, path: str) -> _Answer:
        for pause in (*RETRY_PAUSES, None):
            try:
                return self._get(path)
            except (OSError, HTTPException, ValueError, msgspec.DecodeError) as error:
                problem = str(getattr(error, "reason", "it gave no schema"))
                if pause is None or (
                    isinstance(error, HTTPError) and error.code in (401, 403, 404)
                ):
                    break
                time.sleep(pause)
        raise InputError(f"the Schema Registry at {self._host} failed: {problem}; check its URL")

    def _get(self, path: str) -> _Answer:
        url = self._url
        request = urllib.request.Request(
            f"{url.scheme}://{self._host}{url.path.rstrip('/')}/{path}"
        )
        if url.username:
            login = base64.b64encode(unquote(f"{url.username}:{url.password or ''}").encode())
            request.add_unredirected_header("Authorization", f"Basic {login.decode()}")
        try:
            with urllib.request.urlopen(request, timeout=TIMEOUT) as response:
                answer = msgspec.json.decode(response.read(limits.MAX_RECORD_BYTES), type=_Answer)
        except HTTPError as error:
            # Only the registry's own word shows that an id is unknown; a proxy's 404 does not.
            with error:
                if error.code == 404 and str(_SCHEMA_NOT_FOUND).encode() in error.read(1000):
                    return _Answer()
            raise
        if not answer.schema:
            raise ValueError
        return answer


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
