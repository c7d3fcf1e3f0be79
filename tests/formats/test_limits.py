import json
import tracemalloc

import pytest

from monitor.config.reading import ReadSettings
from monitor.core.errors import InputError
from monitor.formats import StreamDecoder, limits
from tests.formats.reading import Read, kernel, read_messages, read_text

GOOD = '{"series":"a","value":1}'
OVERSIZED = {
    "size": json.dumps({"series": "a", "value": 1, "note": "x" * limits.MAX_RECORD_BYTES}),
    "nesting": '{"a":' * 100_000 + "1" + "}" * 100_000,
    "fields": json.dumps({f"f{index}": 1 for index in range(limits.MAX_FIELDS + 1)}),
    "name": json.dumps({"series": "a" * (limits.MAX_NAME_LENGTH + 1), "value": 1}),
}


@pytest.mark.parametrize("reason", OVERSIZED)
def test_a_record_past_a_limit_costs_only_itself(reason):
    records = [GOOD, GOOD, OVERSIZED[reason], GOOD]
    for read, place in (read_text("\n".join(records)), 3), (read_messages(records), 2):
        assert (read.values, read.rejects) == ([1, 1, 1], [(reason, place)])
        assert "limit of" in read.details[0]


def test_fields_that_an_array_inherits_count_towards_the_limit():
    record = {**{f"k{index}": "text" for index in range(900)}, "rows": [{"value": 1}] * 900}
    assert read_messages([json.dumps(record)]).rejects == [("fields", 0)]


def test_many_declined_lines_take_little_memory():
    with kernel(used=True):
        decoder = StreamDecoder(ReadSettings(), "-")
        decoder.feed(b"value\n1\n1\n1\n")
        tracemalloc.start()
        batch = decoder.feed((b"1\n" + b" " * 20 + b"\n") * 40_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(batch) == 40_000
    assert peak < 50 << 20


def test_an_endless_line_is_rejected_once_and_not_kept():
    decoder, piece = StreamDecoder(ReadSettings(), "-"), b"9" * (1 << 20)
    batches = [decoder.feed(b"value\n1\n")]
    tracemalloc.start()
    batches += [decoder.feed(piece) for _ in range(60)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    read = Read.of([*batches, decoder.feed(b"\n2\n")])
    assert (read.values, read.rejects, read.places) == ([1, 2], [("size", 3)], [2, 4])
    assert peak < 8 * limits.MAX_RECORD_BYTES


@pytest.mark.parametrize(
    "header", ["x" * (limits.MAX_RECORD_BYTES + 1), "a," * 10_001, "a" * 1001], ids=len
)
def test_a_header_past_a_limit_refuses_the_file(header):
    with pytest.raises(InputError, match="limit of"):
        read_text(header + "\n1\n")


def test_an_array_on_one_line_may_be_longer_than_a_record():
    text = json.dumps([{"value": index, "note": "x" * 5000} for index in range(1000)])
    read = read_text(text, cuts=range(0, len(text), 700_000))
    assert read.values == list(range(1000))
