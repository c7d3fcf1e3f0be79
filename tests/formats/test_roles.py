"""One inference of roles: records are read as a table and as JSON, from files, pipes and topics."""

import csv
import io
import json
import random
import uuid
from datetime import UTC, datetime

import pytest

from monitor.config.reading import ReadSettings
from monitor.formats import StreamDecoder
from tests.formats.reading import Read, read_files, read_messages, read_text

START = 1767225600


def iso(second):
    return datetime.fromtimestamp(START + second, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def as_csv(records):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def as_json(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def piped(text, lines_at_once=10**9):
    decoder, lines = StreamDecoder(ReadSettings(), "-"), text.encode().splitlines(keepends=True)
    starts = range(0, len(lines), lines_at_once)
    return Read.of(decoder.feed(b"".join(lines[at : at + lines_at_once])) for at in starts)


def read_everywhere(records):
    """Return the JSON file's readings, once every other way has given the same."""
    table, lines = as_csv(records), as_json(records)
    first, *others = (
        read_text(lines),
        piped(lines),
        read_messages(lines.splitlines()),
        read_text(table),
        piped(table),
        read_messages([as_csv([record]) for record in records], format="csv"),
    )
    for other in others:
        assert [each[1:] for each in other.identities] == [each[1:] for each in first.identities]
        assert (other.values, len(other.rejects)) == (first.values, len(first.rejects))
        assert other.times == first.times
    return first


def sensors(field, names, offset=0, level=10, rounds=40, **more):
    noise = random.Random(1)
    return [
        {"when": iso(60 * tick + offset * at), field: name, **more}
        | {"temp": round(20 + level * at + noise.random(), 2)}
        for tick in range(rounds)
        for at, name in enumerate(names)
    ]


def entities(read):
    return {identity.entity for identity in read.identities}


UUIDS = [str(uuid.UUID(int=random.Random(seed).getrandbits(128))) for seed in range(3)]


@pytest.mark.parametrize(
    ("field", "names"),
    [
        ("pump", ["p1", "p2", "p3"]),
        ("kiln", ["east", "west"]),
        ("topic", ["plant/a/temp", "plant/b/temp"]),
        ("id", [7, 8, 9]),
        ("CPU", [0, 1]),
        ("turbina", [1, 2, 3]),
        ("asset_no", [101, 102]),
        ("itemid", [23011, 23012]),
        ("uuid", UUIDS),
        ("owner", UUIDS),
    ],
)
@pytest.mark.parametrize("order", ["at once", "in turn", "one after another"])
def test_rows_that_a_field_tells_apart_are_never_merged(field, names, order):
    records = sensors(field, names, offset=7 * (order != "at once"), unit="C", site_note="x")
    if order == "one after another":
        records.sort(key=lambda record: names.index(record[field]))
    assert entities(read_everywhere(records)) == set(map(str, names))


def test_sensors_at_the_same_level_and_of_uneven_pace_are_told_apart_by_a_likely_name():
    draw = random.Random(2)
    records = [
        {
            "time": START + 9 * at + draw.randrange(9),
            "topic": draw.choice("abc"),
            "x": draw.random(),
        }
        for at in range(90)
    ]
    assert entities(read_everywhere(records)) == set("abc")


def test_several_fields_may_be_needed():
    records = [
        {"time": iso(tick), "kind": kind, "where": place, "x": tick + 0.5}
        for tick in range(30)
        for kind in ("co", "humidity")
        for place in ("in", "out")
    ]
    assert len(entities(read_everywhere(records))) == 4


def test_a_field_is_added_to_a_usual_one_that_is_not_enough():
    read = read_everywhere(sensors("Register", ["in", "out"], meter="M1"))
    assert entities(read) == {"{Register=in,meter=M1}", "{Register=out,meter=M1}"}


DRAW = random.Random(3)
NOT_SERIES = {
    "state": lambda at: ["up", "down"][at % 2],
    "activity": lambda at: ["idle", "busy"][at // 30 % 2],
    "batch": lambda at: f"B{at // 30}",
    "country": lambda at: DRAW.choice(["de", "fr", "nl"]),
    "request_id": lambda at: f"r{at}",
    "id": lambda at: at,
    "ref": lambda at: str(uuid.UUID(int=at)),
    "pump": lambda at: "p1",
    "remarks": lambda at: "" if at % 9 else "checked",
}


@pytest.mark.parametrize("field", NOT_SERIES)
def test_states_constants_and_row_ids_do_not_name_series(field):
    records = [
        {"time": iso(at), field: NOT_SERIES[field](at), "temp": DRAW.random()} for at in range(120)
    ]
    assert set(read_everywhere(records).names) == {"temp"}


@pytest.mark.parametrize("rows_at_once", [1, 2])
@pytest.mark.parametrize(
    ("field", "least", "most", "held"),
    [("pump", 0, 1, 8), ("boiler", 0, 2, 8), ("fan", 0, 3, 8), ("cpu", 5, 60, 1)],
)
def test_a_things_state_or_load_is_a_value(field, least, most, held, rows_at_once):
    draw = random.Random(4)
    levels = [level for _ in range(320 // held) for level in [draw.randint(least, most)] * held]
    records = [
        {"time": iso(at // rows_at_once), field: level, "watts": 50 * level + draw.random()}
        for at, level in enumerate(levels)
    ]
    assert set(read_everywhere(records).names) == {field, "watts"}


@pytest.mark.parametrize("held", [10, 250])
@pytest.mark.parametrize(
    ("field", "texts"), [("valve", ["open", "closed"]), ("Motor", ["RUNNING", "STOPPED"])]
)
def test_a_things_state_in_words_names_no_series(field, texts, held):
    records = [{"time": iso(at), field: texts[at // held % 2], "x": at + 0.5} for at in range(300)]
    assert set(read_everywhere(records).names) == {"x"}
    assert set(piped(as_json(records), 1).names) == {"x"}


def test_registers_that_are_polled_one_after_another():
    records = [
        {"time": iso(60 * tick + 4 * slave + at), "slave": slave, "addr": 40001 + at}
        | {"x": 100 * at + 30 * slave + DRAW.random()}
        for tick in range(40)
        for slave in (1, 2)
        for at in (0, 1)
    ]
    assert len(entities(read_everywhere(records))) == 4


def test_a_sensor_that_joins_long_after_the_start_is_kept_apart():
    read = piped(as_json(sensors("pump", ["p1"], rounds=300) + sensors("pump", ["p2"])), 300)
    assert (read.names[0], read.names[-1]) == ("temp", "p2.temp")


def test_a_long_file_that_is_sorted_by_sensor(tmp_path):
    records = sorted(sensors("kiln", ["east", "west"], rounds=5000), key=lambda row: row["kiln"])
    (tmp_path / "a.csv").write_text(as_csv(records))
    assert set(read_files(tmp_path / "a.csv").names) == {"east", "west"}


def test_files_that_each_hold_one_sensor(tmp_path):
    for name in ("east", "west"):
        (tmp_path / f"{name}.csv").write_text(as_csv(sensors("kiln", [name])))
    assert set(read_files(tmp_path).names) == {"east", "west"}
    assert set(read_files(tmp_path, series_from_file=True).names) == {"east", "west"}


def test_a_later_file_with_fewer_sensors_keeps_their_names(tmp_path):
    (tmp_path / "1.csv").write_text(as_csv(sensors("kiln", ["east", "west"])))
    (tmp_path / "2.csv").write_text(as_csv(sensors("kiln", ["east"])))
    assert set(read_files(tmp_path).names) == {"east", "west"}


@pytest.mark.parametrize("write", [as_csv, as_json])
def test_a_live_pipe_is_judged_by_its_first_line_and_then_by_those_that_follow(write):
    likely = write(sensors("pump", ["p1", "p2", "p3"], offset=7))
    assert piped(likely, 1).readings == piped(likely).readings
    unlikely = write(sensors("kiln", ["east", "west"]))
    assert piped(unlikely, 1).readings[8:] == piped(unlikely).readings[8:]


def test_numbers_under_the_name_of_a_series_or_a_row_number():
    records = [
        {"time": iso(at), "signal": DRAW.randrange(-90, -60), "NO": 30 + at % 7, "sensor": at / 7}
        | {"No.": at, "RECORD": at, "#": at, "__index_level_0__": at, "t_stamp": START * 1000 + at}
        for at in range(1, 60)
    ]
    assert set(read_everywhere(records).names) == {"signal", "NO", "sensor"}


def test_numbers_still_name_series_where_they_tell_rows_apart():
    assert entities(read_everywhere(sensors("signal", [1, 2]))) == {"1", "2"}
    assert entities(read_everywhere(sensors("channel", [1.1, 1.2]))) == {"1.1", "1.2"}


@pytest.mark.parametrize(
    "fields",
    [
        lambda at: {"t_stamp": (START + at) * 1000},
        lambda at: {"last_seen": iso(at)},
        lambda at: {"_start": iso(0), "_time": iso(at)},
        lambda at: {"installed": iso(-(10**8)), "read": iso(at)},
        lambda at: {"ts": START + at, "installed": iso(-(10**8))},
        lambda at: {"timestamp": 1_500_000_000 + at * 1_000_003, "received_at": iso(at)},
        lambda at: {"Date": iso(at)[:10], "Time": iso(at)[11:19]},
        lambda at: {
            "year": 2026,
            "month": 1,
            "day": 1,
            "hour": 0,
            "minute": at // 60,
            "second": at % 60,
        },
        lambda at: {"Time (UTC+01:00)": iso(at + 3600)[:19]},
    ],
)
def test_the_time_is_found_by_what_it_holds(fields):
    read = read_everywhere([fields(at) | {"x": at + 0.5} for at in range(90)])
    assert read.readings == [("x", START + at, at + 0.5) for at in range(90)]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("quality", "GOOD", "BAD"),
        ("Status", "Good", "Bad_NotConnected"),
        ("quality", True, False),
        ("q", True, False),
        ("valid", 1, 0),
        ("Quality", 192, 0),
        ("Quality", 192, 24),
        ("Quality", 0, 1),
        ("StatusCode", 0, 0x80310000),
        ("StatusCode", "0x00000000", "0x80000000"),
    ],
)
@pytest.mark.parametrize("first_bad", [0, 5])
def test_a_bad_reading_is_missing_and_its_flag_is_no_series(name, good, bad, first_bad):
    records = [{"time": iso(at), "x": 1.5, name: good} for at in range(30)]
    records[first_bad] |= {"x": 0, name: bad}
    records[20] |= {"x": "Comm Fail", name: bad}
    read = read_everywhere(records)
    assert read.values == [None if at in (first_bad, 20) else 1.5 for at in range(30)]
    assert (set(read.names), read.rejects) == ({"x"}, [])


def test_a_flag_may_belong_to_one_value():
    records = [{"time": iso(at), "a": 1, "a_quality": "Good", "b": 2} for at in range(9)]
    records[3]["a_quality"] = "Bad"
    assert read_everywhere(records).values[6:8] == [None, 2]


@pytest.mark.parametrize(
    ("name", "cells"), [("quality", [5, 6, 7]), ("status_code", [200, 200, 404]), ("q", [0, 0, 3])]
)
def test_a_measure_with_a_flag_s_name_is_a_series(name, cells):
    records = [{"time": iso(at), "x": 1.5, name: cells[at % 3]} for at in range(30)]
    assert read_everywhere(records).values[:6] == [each for cell in cells for each in (1.5, cell)]


@pytest.mark.parametrize("place", [0, 5])
def test_text_in_place_of_a_number_is_rejected_unless_it_says_that_there_is_none(place):
    records = [{"time": iso(at), "temp": 1.5, "rpm": 2} for at in range(12)]
    records[place]["temp"], records[8]["temp"], records[9]["temp"] = "ERR", "unavailable", "unknown"
    read = read_everywhere(records)
    assert (len(read.rejects), read.values.count(None), len(read.values)) == (1, 2, 23)


def test_a_unit_that_each_series_keeps_to_is_dropped_and_any_other_rejected():
    records = [
        {"time": iso(at), "sensor": name, "value": f"{at}.5 {unit}"}
        for at in range(10)
        for name, unit in (("a", "°C"), ("b", "%"))
    ]
    assert read_everywhere(records).values[:4] == [0.5, 0.5, 1.5, 1.5]
    mixed = [{"time": iso(at), "delay": "1.2 s" if at == 3 else "900 ms"} for at in range(9)]
    read = read_everywhere(mixed)
    assert (read.values, len(read.rejects)) == ([900] * 8, 1)


def with_column(name, cells):
    return [{"time": iso(60 * at), name: cell, "x": at % 5 + 0.5} for at, cell in enumerate(cells)]


@pytest.mark.parametrize("name", ["packet", "scan", "Record"])
def test_a_count_is_a_row_number_only_if_it_counts_up(name):
    draw = random.Random(5)
    counts = [draw.randrange(400) for _ in range(90)]
    assert set(read_everywhere(with_column(name, counts)).names) == {name, "x"}
    for numbers in (range(90), range(0, 900, 10), [at // 2 % 16 for at in range(90)]):
        assert set(read_everywhere(with_column(name, numbers)).names) == {"x"}


def test_each_device_may_number_its_own_packets():
    records = sensors("device", ["a", "b"])
    for at, record in enumerate(records):
        record["packet"] = at // 2 + 5000 * (at % 2)
    assert not any("packet" in name for name in read_everywhere(records).names)


@pytest.mark.parametrize("name", ["valid", "good", "q"])
@pytest.mark.parametrize("peak", [3, 192])
def test_a_small_count_is_no_flag(name, peak):
    read = read_everywhere(with_column(name, [0, 0, 1, 0, 2, 0, 0, 3] * 9 + [peak]))
    assert set(read.names) == {name, "x"}
    assert None not in read.values


@pytest.mark.parametrize("name", ["heater", "pump"])
def test_a_switch_that_flips_on_every_row_is_a_value(name):
    records = [
        {"time": iso(60 * at), name: at % 2, "watts": 300 * (at % 2) + at % 7 / 10}
        for at in range(90)
    ]
    assert set(read_everywhere(records).names) == {name, "watts"}


@pytest.mark.parametrize(
    ("texts", "is_rare", "step", "is_key"),
    [
        (("kitchen", "freezer"), lambda at: at % 10 == 0, -40, True),
        (("kitchen", "freezer"), lambda at: random.Random(at).random() < 0.05, -40, True),
        (("kitchen", "freezer"), lambda at: at % 10 == 0, 0, False),
        (("wash", "spin"), lambda at: at % 40 < 5, 40, False),
        (("normal", "spike"), lambda at: at % 10 == 0, 40, False),
    ],
)
def test_a_sensor_that_seldom_reports_is_kept_apart(texts, is_rare, step, is_key):
    draw = random.Random(6)
    records = [
        {"time": iso(60 * at), "loc": texts[is_rare(at)], "c": step * is_rare(at) + draw.random()}
        for at in range(600)
    ]
    assert len(set(read_everywhere(records).names)) == 1 + is_key


def test_parts_of_a_time_are_not_scored():
    zabbix = [
        {"itemid": 7 + at % 2, "clock": START + at // 2, "value": 1.5, "ns": at * 7654321}
        for at in range(60)
    ]
    assert set(read_everywhere(zabbix).values) == {1.5}
    senml = [[{"bt": START + at, "n": "a", "v": 1.5}, {"n": "b", "v": 2.5}] for at in range(30)]
    assert read_text(as_json(senml)).values == [1.5, 2.5] * 30
    assert set(read_everywhere(with_column("bt", [36, 37] * 9)).names) == {"bt", "x"}


def test_a_field_may_give_each_time_its_offset():
    records = [
        {"time": iso(60 * at + 3600 * hours)[:19], "utc_offset": f"{hours:+03}:00", "x": 1.5}
        for at in range(3000)
        for hours in [(2, 1, -5)[at // 700 % 3]]
    ]
    assert read_everywhere(records).readings == [("x", START + 60 * at, 1.5) for at in range(3000)]
