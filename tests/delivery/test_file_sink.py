import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.core.batch import Reject
from monitor.core.errors import RetryableError
from monitor.delivery.outbox import Message
from monitor.delivery.sinks import lines
from monitor.delivery.sinks.lines import FileSink

EARLIER = b'{"id":"earlier"}\n'
PAYLOADS = [b'{"id":"%d"}' % number for number in range(4)]
TEXT = b"".join(payload + b"\n" for payload in PAYLOADS)


def messages(in_doubt):
    return [Message("pump", payload, in_doubt=in_doubt) for payload in PAYLOADS]


@given(written=st.integers(0, len(TEXT)))
def test_a_crash_at_any_byte_leaves_each_line_once(tmp_path, written):
    path = tmp_path / "alerts.jsonl"
    path.write_bytes(EARLIER + TEXT[:written])
    FileSink(path).send(messages(in_doubt=True))
    assert path.read_bytes() == EARLIER + TEXT


@given(room=st.integers(0, len(TEXT)))
def test_a_disk_that_fills_at_any_byte_leaves_each_line_once(tmp_path, room):
    def until_full(file, text):
        file.write(text[:room])
        raise OSError(28, "No space left on device")

    path = tmp_path / "alerts.jsonl"
    path.write_bytes(EARLIER)
    sink = FileSink(path)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(RetryableError, match="No space"):
        patch.setattr(lines, "_write", until_full)
        sink.send(messages(in_doubt=False))
    sink.send(messages(in_doubt=False))
    assert path.read_bytes() == EARLIER + TEXT


@given(written=st.integers(0, 15_000))
def test_a_bundle_of_rejects_that_was_cut_short_is_completed(tmp_path, written):
    rejects = [Reject("syntax", "", {"line": line}, "a\r\nb") for line in range(250)]
    whole, path = msgspec.json.Encoder().encode_lines(rejects), tmp_path / "rejects.jsonl"
    path.write_bytes(whole[:written])
    FileSink(path).send([message._replace(in_doubt=True) for message in lines.bundled(rejects)])
    assert path.read_bytes() == whole


def test_lines_are_found_behind_those_of_another_writer(tmp_path):
    path = tmp_path / "alerts.jsonl"
    path.write_bytes(TEXT + EARLIER)
    FileSink(path).send(messages(in_doubt=True))
    assert path.read_bytes() == TEXT + EARLIER


def test_a_file_without_a_last_line_end_gets_one(tmp_path):
    path = tmp_path / "alerts.jsonl"
    path.write_bytes(EARLIER.rstrip())
    FileSink(path).send(messages(in_doubt=False))
    assert path.read_bytes() == EARLIER + TEXT


def test_the_file_may_be_rotated(tmp_path):
    path = tmp_path / "alerts.jsonl"
    sink = FileSink(path)
    path.rename(tmp_path / "old")
    sink.send(messages(in_doubt=False))
    assert path.read_bytes() == TEXT
