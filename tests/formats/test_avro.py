"""Avro, against a small server that answers as a Schema Registry does."""

import io
import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import fastavro
import pytest

from monitor.config.reading import ReadSettings
from monitor.core.errors import ConfigError, InputError
from monitor.formats import MessageDecoder
from monitor.formats.avro import avro_as_json
from tests.formats.reading import Message, Read, read_files, read_messages

MOTOR = {"type": "record", "name": "Motor", "fields": [{"name": "rpm", "type": ["null", "int"]}]}
TIME = {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}}
RECORD = {"time": datetime.fromtimestamp(1767225600.5, UTC), "device": "a", "motor": {"rpm": 9}}
READING = ("a.motor.rpm", 1767225600.5, 9)


def schema(motor):
    fields = [TIME, {"name": "device", "type": "string"}, {"name": "motor", "type": motor}]
    return {"type": "record", "name": "Reading", "fields": fields}


ANSWERS = {
    "/schemas/ids/7": {
        "schema": json.dumps(schema("Motor")),
        "references": [{"name": "Motor", "subject": "motor", "version": 1}],
    },
    "/schemas/ids/9": {
        "schema": json.dumps(["Motor", "Reading"]),
        "references": [
            {"name": "Motor", "subject": "motor", "version": 1},
            {"name": "Reading", "subject": "reading", "version": 1},
        ],
    },
    "/schemas/ids/10": {"schema": json.dumps({"type": "object"}), "schemaType": "JSON"},
    "/schemas/ids/11": {"schema": json.dumps("string")},
    "/subjects/reading/versions/1": {
        "subject": "reading",
        "version": 1,
        "id": 7,
        "schema": json.dumps(schema("Motor")),
        "references": [{"name": "Motor", "subject": "motor", "version": 1}],
    },
    "/subjects/motor/versions/1": {
        "subject": "motor",
        "version": 1,
        "id": 3,
        "schema": json.dumps(MOTOR),
    },
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.logins.append(self.headers["Authorization"])
        path = self.path.partition("?")[0]
        self.send_response(self.server.failure or (200 if path in ANSWERS else 404))
        self.end_headers()
        answer = {} if self.server.failure else ANSWERS.get(path, {"error_code": 40403})
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr("monitor.clients.schema_registry.RETRIES", 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.failure, server.logins = None, []
        server.url = f"http://me:hunter2@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def framed(schema_id):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema(MOTOR), RECORD)
    return b"\0" + schema_id.to_bytes(4) + body.getvalue()


def test_messages(registry):
    values = [framed(7), framed(8), framed(7)[:-1], framed(7) + b"x", b"{}", None, framed(7)]
    read = read_messages(values, schema_registry=registry.url)
    assert read.readings == [READING] * 2
    assert [reason for reason, _ in read.rejects] == ["schema", *["syntax"] * 3, "tombstone"]
    assert set(registry.logins) == {"Basic bWU6aHVudGVyMg=="}


def test_a_union_of_references(registry):
    second_branch = b"\0\0\0\0\x09\x02" + framed(7)[5:]
    assert read_messages([second_branch], schema_registry=registry.url).readings == [READING]


def test_a_json_schema_and_an_avro_key(registry):
    value, key = b'\0\0\0\0\x0a{"value":3}', b"\0\0\0\0\x0b\x08pump"
    assert read_messages([value], [key], schema_registry=registry.url).readings == [("pump", 5, 3)]


@pytest.mark.parametrize("status", [503, 404, 401, 200])
def test_a_failing_registry_stops_the_run_and_rejects_nothing(registry, status):
    decoder = MessageDecoder(ReadSettings(schema_registry=registry.url), "t", 0)
    registry.failure = status
    with pytest.raises(InputError, match="Schema Registry") as caught:
        decoder.decode([Message(framed(7))])
    assert "hunter2" not in str(caught.value)
    registry.failure = None
    assert Read.of([decoder.decode([Message(framed(7))])]).readings == [READING]


@pytest.mark.parametrize("password", ["hunter/2", "hunter#2", "hunter?2", "hunter 2"])
def test_a_password_that_needs_escaping_is_refused_and_not_shown(password):
    settings = ReadSettings(schema_registry=f"http://me:{password}@127.0.0.1:8081")
    with pytest.raises(ConfigError, match="%2") as caught:
        MessageDecoder(settings, "t", 0)
    assert "hunter" not in str(caught.value)


def test_damaged_messages_among_many_cost_only_themselves(registry):
    values = [framed(7)] * 500
    values[100], values[101], values[499] = framed(7)[:-2], framed(7) + b"\2\2", framed(7) * 2
    read = read_messages(values, schema_registry=registry.url)
    assert read.readings == [READING] * 497
    assert read.rejects == [("syntax", 100), ("syntax", 101), ("syntax", 499)]


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard"])
def test_a_container_file(tmp_path, codec):
    with (tmp_path / "a.avro").open("wb") as file:
        fastavro.writer(file, schema(MOTOR), [RECORD] * 3, codec)
    assert read_files(tmp_path / "a.avro").readings == [READING] * 3


def test_flat_records_give_the_same_text_by_either_library(tmp_path):
    kinds = {"a": "float", "b": ["null", "double"], "c": ["string", "null"], "d": "boolean"}
    fields = [TIME, *({"name": name, "type": kind} for name, kind in kinds.items())]
    records = [
        {"time": RECORD["time"], "a": 0.1 * at, "b": at % 2 or None, "c": "é", "d": at > 9}
        for at in range(300)
    ]
    texts = set()
    for block_bytes in (100, 100_000):
        with (tmp_path / "a.avro").open("wb") as file:
            flat = {"type": "record", "name": "Flat", "fields": fields}
            fastavro.writer(file, flat, records, sync_interval=block_bytes)
        texts.add(b"".join(text for text, _ in avro_as_json(tmp_path / "a.avro")))
    assert [text.count(b"\n") for text in texts] == [300]
