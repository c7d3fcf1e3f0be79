"""The field that joins labels is no series or value, and is the same however it is written."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.config.reading import LABELS_ALONE
from monitor.formats.cells.label_keys import key_of
from monitor.formats.fast.scanner import Scanner
from tests.formats.reading import kernel, read_files, read_messages, read_text

ids = st.lists(
    st.integers(-5, 10**22) | st.uuids().map(str) | st.text('ab07 .,"\\é/', min_size=1),
    min_size=5,
    max_size=20,
)


def spelt(keys):
    return [key_of(str(key).strip()) for key in keys]


@given(ids)
def test_a_key_is_the_same_in_every_format(keys):
    objects = [json.dumps({"ts": 1767225600, "id": key, "score": 0.5}) for key in keys]
    cells = ['"' + str(key).replace('"', '""') + '"' for key in keys]
    table = "ts,id,score\n" + "".join(f"1767225600,{cell},0.5\n" for cell in cells)
    for read in (
        read_text("\n".join(objects), label_key="id"),
        read_messages(objects, label_key="id"),
        read_text(table, label_key="id", delimiter=","),
    ):
        assert read.label_keys == spelt(keys)
        assert len(set(read.names)) == 1 and set(read.values) == {0.5}


def test_a_whole_number_may_have_decimals_and_a_record_may_have_no_key():
    written = ["17", "17.0", '"17"', '"17.00"', "1.7e1", '"017"', "null", '""']
    lines = [f'{{"id":{key},"value":1}}' for key in written * 2] + ['{"value":1}']
    wanted = [key_of("17")] * 5 + [key_of("017"), 0, 0]
    assert read_text("\n".join(lines), label_key="id").label_keys == [*wanted * 2, 0]


def test_each_reading_of_a_record_has_its_key():
    rows = [{"id": f"r{n}", "ts": 1767225600 + n, "a": 1, "b": 2} for n in range(6)]
    nested = "\n".join(json.dumps({"batch": "x", "items": rows[n : n + 2]}) for n in (0, 2, 4))
    wanted = spelt(row["id"] for row in rows for _ in "ab")
    assert read_text(nested, label_key="id").label_keys == wanted


@pytest.mark.parametrize("line", ['{{"id":"r-{}","label":"{}"}}\n', "r-{},{}\n"])
def test_labels_alone_are_read_by_the_kernel(line, tmp_path, monkeypatch):
    header = "" if line[0] == "{" else "id,label\n"
    (path := tmp_path / "labels").write_text(
        header + "".join(line.format(n, ("ok", "bad")[n % 2]) for n in range(1000))
    )
    slow, usual = [], Scanner._read
    monkeypatch.setattr(Scanner, "_read", lambda *given: slow.append(1) or usual(*given))
    how = {"value": LABELS_ALONE, "label": "auto", "label_key": "id", "series": ("none",)}
    with kernel(used=True):
        read = read_files(path, **how, time="none", header=True)
    assert read.labels == [0, 1] * 500
    assert read.label_keys == spelt(f"r-{n}" for n in range(1000))
    assert len(slow) < 20


def test_a_message_key_that_is_the_label_key_names_no_series():
    messages = [json.dumps({"id": number, "score": 0.5}) for number in range(30)]
    by_id = read_messages(messages, [b"%d" % number for number in range(30)], label_key="id")
    by_model = read_messages(messages, [b"new", b"old"] * 15, label_key="id")
    assert (set(by_id.names), set(by_model.names)) == ({"score"}, {"new.score", "old.score"})
