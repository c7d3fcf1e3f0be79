"""JSON and line protocol, from files and from topics."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.config.reading import ReadSettings
from monitor.formats import MessageDecoder
from tests.formats.reading import Message, Read, read_messages, read_text

NEW_YEAR = 1767225600
TELEGRAF = {"name": "pump", "tags": {"id": "7"}, "fields": {"temp": 21.5}, "timestamp": NEW_YEAR}
SHAPES = {
    "long": ({"ts": NEW_YEAR * 1000, "sensor": "a", "value": 21.5, "quality": 192}, ["a"]),
    "wide": ({"time": NEW_YEAR, "a": 21.5, "b": "21.5", "c": "up", "id": 9}, ["a", "b"]),
    "nested": ({"meta": {"device": 7, "ts": NEW_YEAR}, "data": {"t1": 21.5}}, ["7.data.t1"]),
    "array": ([{"time": NEW_YEAR, "series": name, "value": 21.5} for name in "ab"], ["a", "b"]),
    "inner array": (
        {"site": "x", "time": NEW_YEAR, "readings": [{"sensor": s, "value": 21.5} for s in "ab"]},
        ["a{site=x}", "b{site=x}"],
    ),
    "telegraf": (TELEGRAF, ["pump{id=7}.temp"]),
    "telegraf batch": ({"metrics": [TELEGRAF, TELEGRAF]}, ["pump{id=7}.temp"] * 2),
    "prometheus": (
        {
            "timestamp": "2026-01-01T00:00:00Z",
            "value": "21.5",
            "name": "temp",
            "labels": {"__name__": "temp", "id": "7"},
        },
        ["temp{id=7}"],
    ),
    "connect": (
        {"schema": {"fields": [{"field": "temp"}]}, "payload": {"ts": NEW_YEAR, "temp": 21.5}},
        ["temp"],
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_well_known_shapes_need_no_settings(shape):
    record, names = SHAPES[shape]
    expected = [(name, NEW_YEAR, 21.5) for name in names] * 3
    assert read_text((json.dumps(record) + "\n") * 3).readings == expected
    assert read_messages([json.dumps(record)] * 3).readings == expected
    assert read_messages([json.dumps(record, indent=2)] * 3).readings == expected
    assert read_text(json.dumps(record, indent=2) * 3).readings == expected


@pytest.mark.parametrize("indent", [None, 1])
def test_a_file_may_be_one_array(indent):
    records = [{"time": time, "series": "a}", "value": time} for time in range(5)]
    read = read_text(json.dumps(records, indent=indent))
    assert read.readings == [("a}", time, time) for time in range(5)]
    assert read.places == ([2, 7, 12, 17, 22] if indent else [1] * 5)


def test_fields_are_chosen_by_path():
    record = '{"at":5,"m":{"line":"L1","cell":2},"r":{"x":1,"y":2}}\n'
    read = read_text(record * 2, time="at", series=("m.line", "m.cell"), value=("r.y",))
    assert read.readings == [("{cell=2,line=L1}", 5, 2)] * 2
    assert read.identities[0].labels == {"cell": "2", "line": "L1"}


def test_fields_that_come_in_separate_records_stay_separate_series():
    assert read_text('{"device":"a","temp":1}\n{"device":"a","rpm":2}\n').names == [
        "a.temp",
        "a.rpm",
    ]


words = st.text("ab\\,={}. ", min_size=1, max_size=4).map(str.strip).filter(bool)
tag_sets = st.dictionaries(words, words, min_size=1, max_size=3)


@given(tag_sets, tag_sets)
def test_a_name_depends_on_the_tags_and_not_on_their_order(first, second):
    tags = [first, dict(reversed(first.items())), second]
    read = read_messages([json.dumps({"name": "m", "tags": each, "value": 1}) for each in tags])
    assert read.names[0] == read.names[1]
    assert (read.names[0] == read.names[2]) == (first == second)
    assert [identity.labels for identity in read.identities] == [{"name": "m"} | t for t in tags]


def test_values_in_json():
    cells = ["1", '" 2.5 "', "true", "null", '"NaN"', "NaN", '"n/a"', "1e3"]
    read = read_text("".join(f'{{"series":"a","value":{cell}}}\n' for cell in cells))
    assert read.values == [1, 2.5, 1, None, None, None, None, 1000]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"time":2,"series":"a","value":', "syntax"),
        ('{"time":2,"series":"a","value":01}', "syntax"),
        ('{"time":2,"series":"a","value":1}{"time":2,"series":"a","value":1}', "syntax"),
        ('{"time":2,"series":"a","value":"high"}', "value"),
        ('{"time":2,"series":"a","value":Infinity}', "value"),
        ('{"time":2,"series":"a","value":[1]}', "value"),
        ('{"time":2,"series":"a"}', "value"),
        ('{"time":2,"series":null,"value":1}', "series"),
        ('{"time":2,"value":1}', "series"),
        ('{"series":"a","value":1}', "time"),
        ('{"time":true,"series":"a","value":1}', "time"),
        ('{"time":2,"series":"\\ud800","value":NaN}', "syntax"),
        ("[1,2]", "syntax"),
    ],
)
def test_a_bad_record_costs_only_itself(line, reason):
    good = '{"time":1,"series":"a","value":5}\n'
    read = read_text(f"{good}{line}\n{good}")
    assert (read.values, read.rejects) == ([5, 5], [(reason, 2)])


def test_a_torn_first_line_does_not_hide_the_format():
    read = read_text('e":"a","value":4}\n{"series":"a","value":5}\n')
    assert (read.values, read.rejects) == ([5], [("syntax", 1)])


def test_line_protocol():
    line = f'my\\ pump,site=a\\,b,id=7 temp=21.5,rpm=900i,on=t,state="a b" {NEW_YEAR}000000000\n'
    read = read_text(f"# comment\n{line}")
    name = "my pump{id=7,site=a\\,b}"
    fields = {"temp": 21.5, "rpm": 900, "on": 1}
    assert read.readings == [(f"{name}.{field}", NEW_YEAR, fields[field]) for field in fields]
    assert read.identities[0] == ({"name": "my pump", "id": "7", "site": "a,b"}, name, "temp")


def test_a_message_may_hold_several_lines_of_line_protocol():
    read = read_messages(["a value=1\nb x=2i 7\n", "a value=1.5i", "a value=3"], format="influx")
    assert read.readings == [("a", 5, 1), ("b.x", 7, 2), ("a", 5, 3)]
    assert (read.places, read.rejects) == ([0, 0, 2], [("syntax", 1)])


def test_the_key_and_timestamp_stand_in_for_series_and_time():
    values = ["21.5", "ON", '{"temp":1}', '{"series":"own","value":2,"time":9}', "3"]
    read = read_messages(values, [b"pump-7", b"valve", b"pump-7", b"\xff\n"])
    expected = [("pump-7", 5, 21.5), ("valve", 5, 1), ("pump-7.temp", 5, 1), ("own", 9, 2)]
    assert read.readings == [*expected, ("value", 5, 3)]


def test_unusable_messages_are_rejected():
    read = read_messages([None, "", b"\xff", "1\n2", '{"time":"01/02/2026","value":1}', "4"])
    assert [reason for reason, _ in read.rejects] == [
        "tombstone",
        "syntax",
        "encoding",
        "syntax",
        "time",
    ]
    assert read.places == [5]


def test_csv_messages():
    read = read_messages([f"{NEW_YEAR},a,1.5", "time;value\n3;2,5\n"], [None, b"k"], format="csv")
    assert read.readings == [("a", NEW_YEAR, 1.5), ("k", 3, 2.5)]


def test_a_message_without_a_timestamp_has_no_time():
    batch = MessageDecoder(ReadSettings(), "t", 3).decode([Message(b"1", None, 40, -1)])
    assert Read.of([batch]).times == [None]
    assert batch.locate(0) == {"topic": "t", "partition": 3, "offset": 40}
