"""The kernel, the split of the bytes and restarts change nothing; `read_text` checks each."""

import base64
import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.config.reading import ReadSettings
from monitor.core.errors import MonitorError, StateError
from monitor.formats import StreamDecoder
from monitor.formats.decoders import line_reader
from monitor.formats.fast import matcher
from tests.formats.reading import Read, kernel, read_messages, read_text

LINES = {
    "long": ("time,sensor,value\n", '2026-01-13T10:00:00.5+01:00,"pump 7",-1.5e2\n'),
    "wide": ("Date;Time;a;b;state\n", "13.01.2026;10:00;1,5;;idle\r\n"),
    "json": ("", '{"ts":1767225600,"tags":{"a":"é","b":7},"x":"1.5","y":true,"s":"up"}\n'),
    "influx": ("", 'pump,id=7 a=1.5,b=2i,s="up" 1767225600000000000\n'),
}
cuts = st.lists(st.integers(0, 999), max_size=6)
edits = st.tuples(
    st.integers(0, 80),
    st.integers(0, 3),
    st.sampled_from([*'0123456789.,;:-+eE "\\{}=#\n\r\tTZé\u00a0', "", "nan", "null", "true"]),
)


@pytest.mark.parametrize("form", LINES)
@settings(max_examples=40)
@given(st.lists(edits, min_size=10, max_size=30), cuts)
def test_damaged_lines_are_all_read_or_rejected(form, changes, cuts):
    header, good = LINES[form]
    lines = [good[:at] + text + good[at + gone :] for at, gone, text in changes]
    text = header + good * 3 + "".join(lines)
    read = read_text(text, cuts=cuts)
    if form in ("json", "influx"):
        filled = [
            n
            for n, line in enumerate(text.encode().splitlines(), 1)
            if line.strip()[:1] not in b"#"
        ]
        assert {*read.places, *(line for _, line in read.rejects)} >= set(filled)
        read_messages([good, *lines], [b"k", None] * 9, format=form)


@given(st.binary(max_size=60) | st.text('a1,;"\n\r{}[]:. =', max_size=60).map(str.encode), cuts)
def test_any_bytes_give_readings_or_a_refusal_whatever_the_split(data, cuts):
    with suppress(MonitorError):
        read_text(data, cuts=cuts)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=5, max_size=40))
def test_numbers_are_rounded_as_python_rounds_them(numbers):
    texts = [form % number for number in numbers for form in ("%r", "%.18e", "%.6f", "%.12g")]
    assert read_text("value\n0.5\n" + "\n".join(texts)).values[1:] == list(map(float, texts))


def test_no_byte_passes_for_a_decimal_mark_before_one_is_known():
    rows = b"".join(b"9%c5\n" % byte for byte in range(256) if byte not in b"0123456789.,eE\r\n")
    assert read_text(b"value\n1\n1\n" + rows, delimiter=";").values == [1, 1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_one_byte_at_a_time(encoding):
    data = 'Title\r\ntime,series,value\r\n1,"é\r\nb",2\r\n3,c,4'.encode(encoding)
    assert read_text(data, cuts=range(len(data))).readings == [("é\nb", 1, 2), ("c", 3, 4)]


@pytest.mark.parametrize("form", LINES)
def test_like_lines_are_left_to_the_kernel(form, monkeypatch):
    header, line = LINES[form]
    calls, read = [], line_reader.LineReader.read
    monkeypatch.setattr(line_reader.LineReader, "read", lambda *args: calls.append(read(*args)))
    with kernel(used=True):
        batch = StreamDecoder(ReadSettings(), "-").feed((header + line * 1000).encode())
    assert len(set(batch.record)) == 1000
    assert len(calls) < 5


def test_more_names_and_shapes_than_the_kernel_holds(monkeypatch):
    for limit, size in {"FEWEST_NAMES": 4, "MOST_NAMES": 16, "MOST_EDGES": 8}.items():
        monkeypatch.setattr(matcher, limit, size)
    monkeypatch.setattr(matcher, "_BYTES_FOR_A_NAME", 500)
    records = [{"device": f"d{index % 50}", f"f{index // 60}": index} for index in range(300)]
    read = read_text("\n".join(map(json.dumps, records)))
    assert read.names == [f"d{index % 50}.f{index // 60}" for index in range(300)]


@pytest.mark.parametrize("start", ["time,value\n1,2\n", "2\n", '{"value":2}\n', "a value=2\n"])
def test_the_first_reading_comes_out_as_soon_as_its_line_ends(start):
    decoder = StreamDecoder(ReadSettings(), "-")
    assert len(decoder.feed(start[:-1].encode())) == 0
    assert decoder.feed(b"\n").value.tolist() == [2]


@pytest.mark.parametrize(
    ("following", "place"), [("3,4,5\n", 1), ("time,a,b\n3,4,5\n", 2), ("a,time,b\n4,3,5\n", 2)]
)
def test_a_rotated_file_may_or_may_not_repeat_the_header(following, place):
    decoder = StreamDecoder(ReadSettings(), "a.csv")
    decoder.feed(b"time,a,b\n1,2,3\n", final=True)
    decoder.next_file()
    decoder = StreamDecoder(ReadSettings(), "a.csv", decoder.snapshot())
    read = Read.of([decoder.feed(following.encode())])
    assert (read.readings, read.places) == ([("a", 3, 4), ("b", 3, 5)], [place] * 2)


def test_a_stored_snapshot_is_still_understood():
    snapshot = (Path(__file__).parent / "samples/snapshot-1.msgpack").read_bytes()
    read = Read.of([StreamDecoder(ReadSettings(), "a.csv", snapshot).feed(b"5\n")])
    assert (read.readings, read.places) == ([("pump", 1769904000, 2.5)], [3])


@pytest.mark.parametrize("snapshot", [b"junk", b"\x81\xa7version\x63", b"\x81\xa7version\x01"])
def test_an_unfit_snapshot_is_refused(snapshot):
    with pytest.raises(StateError):
        StreamDecoder(ReadSettings(), "a.csv", snapshot)


def decimal_line(unscaled, scale):
    size = unscaled.bit_length() // 8 + 1
    text = base64.b64encode(unscaled.to_bytes(size, signed=True)).decode()
    kind = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": str(scale)}}
    schema = {"fields": [{"field": "value", **kind}]}
    return json.dumps({"schema": schema, "payload": {"value": text}}) + "\n"


@given(st.lists(st.tuples(st.integers(-(2**60), 2**60), st.sampled_from([2, 2, 2, 0, 30, -1]))))
def test_connect_decimals(numbers):
    read = read_text("".join(decimal_line(*each) for each in [(2150, 2), *numbers]))
    assert read.values == [21.5, *(float(f"{digits}e{-scale}") for digits, scale in numbers)]


@pytest.mark.parametrize("text", ["CGY", "CGY==", " CGY=", "CGY= ", "C===", "CG=Y", "", "CGZ="])
def test_decimals_that_are_written_oddly(text):
    line = decimal_line(2150, 2)
    assert read_text(line * 2 + line.replace("CGY=", text)).values[:2] == [21.5] * 2


def test_an_empty_object_is_not_taken_for_one_with_fields():
    records = [{"a": 1, "fields": {"b": 2}}, {"a": 3, "fields": {}}] * 3
    assert read_text("".join(json.dumps(each) + "\n" for each in records)).values == [2, 3] * 3


def test_a_row_that_starts_empty_after_an_empty_one_is_no_header():
    assert read_text("value;host\n1;a\n;\n;a\n2;a\n").values == [1, None, 2]
