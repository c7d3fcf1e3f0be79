"""Files laid out as loggers, historians and agents lay them out."""

import json

import pytest

from monitor.core.errors import InputError
from tests.formats.reading import read_files, read_text
from tests.support.command import monitor

NOON = 1768305600
ROWS = [(f"2026-01-13 12:{minute:02}:00", NOON + 60 * minute, minute + 0.5) for minute in range(9)]
EXPECTED = [("temp", second, value) for _, second, value in ROWS]


def table(head, row):
    return head + "".join(row.format(text, value, at) for at, (text, _, value) in enumerate(ROWS))


@pytest.mark.parametrize(
    "text",
    [
        table(
            '"LOG","Creek","X1","111","X1.3","site","22"\n"TIMESTAMP","RECORD","temp"\n'
            '"TS","RN","Deg C"\n"","","Avg"\n',
            '"{0}",{2},{1}\n',
        ),
        table('"LOG",7,12\n"TIMESTAMP","RECORD","temp"\n"TS","RN","1"\n', '"{0}",{2},{1}\n'),
        table("Start,2026-01-13 12:00\nEnd,2026-01-14 12:00\nGain,1\n\ntime,temp\n", "{0},{1}\n"),
        table("Channels\t1\t1\nSamples\t9\t9\n***End***\nwhen\ttemp\tComment\n", "{0}\t{1}\n"),
        table("Serial,Started,Interval\n77,2026-01-01,60\n\ntime,temp\n", "{0},{1}\n"),
        table("time,temp\n", "{0},{1} °C\n"),
        table("", "time,temp\n{0},{1}\n"),
    ],
)
def test_preambles_and_headers_of_several_rows(text):
    read = read_text(text)
    assert ([each for each in read.readings if each[0] == "temp"], read.rejects) == (EXPECTED, [])
    assert set(read.names) <= {"temp", "Interval"}


@pytest.mark.parametrize(
    ("head", "east"),
    [
        ('"Date Time, GMT-08:00",temp\n', -8),
        ("Time (UTC+5:30),temp\n", 5.5),
        ("(PDH-CSV 4.0) (Pacific Standard Time)(480),temp\n", -8),
        ("Time zone: UTC+02\ntime,temp\n", 2),
    ],
)
def test_an_offset_in_the_header(head, east):
    assert read_text(table(head, "{0},{1}\n")).times[0] == NOON - 3600 * east


def test_repeated_names_are_told_apart_by_the_row_above():
    read = read_text(table(",disk,,net,\ntime,in,out,in,out\n", "{0},1,2,3,4\n"))
    assert read.names[:4] == ["disk in", "disk out", "net in", "net out"]


def test_each_value_may_have_a_time_of_its_own():
    read = read_text(table("a Time;a Value;b Time;b Value\n", "{0};1;2026-01-13 13:0{2}:00;2\n"))
    assert read.readings[:2] == [("a Value", NOON, 1), ("b Value", NOON + 3600, 2)]


def test_a_second_table_has_columns_of_its_own():
    first = table("# host;time;load\n", "box;{0};1\n")
    second = table("# host;time;switches\n", "box;{0};2\n")
    nets = "".join(f"box;{text};{net};3\n" for text, *_ in ROWS for net in ("lo", "eth0"))
    read = read_text(f"{first}{second}\n# host;time;IFACE;rx\n{nets}")
    assert (dict(zip(read.names, read.values, strict=True)), read.rejects) == (
        {"box": 1, "box.switches": 2, "{IFACE=lo,host=box}.rx": 3, "{IFACE=eth0,host=box}.rx": 3},
        [],
    )


def test_a_time_with_no_year_is_refused(tmp_path):
    rows = "".join(f"13-01 12:{minute:02}:00,1\n" for minute in range(9))
    (tmp_path / "a.csv").write_text("time,usr\n" + rows)
    assert "--time-format" in monitor("score", tmp_path / "a.csv", status=1).err


@pytest.fixture
def rise(tmp_path):
    rows = [f"{NOON + 60 * at},{20 + at % 3 + 50 * (at >= 190)}\n" for at in range(200)]
    (tmp_path / "clean.csv").write_text("time,temp\n" + "".join(rows))
    (tmp_path / "export.csv").write_text("time,temp\n" + "".join(reversed(rows)).rstrip())
    return tmp_path


@pytest.mark.parametrize("chunk", [300, 1 << 20])
def test_a_file_saved_newest_first(rise, monkeypatch, chunk):
    monkeypatch.setattr("monitor.formats.pieces.CHUNK_BYTES", chunk)
    monkeypatch.setattr("monitor.sources.files.file.READ_BYTES", chunk)
    assert read_files(rise / "export.csv").readings == read_files(rise / "clean.csv").readings
    for flags in ([], ["--state", rise / "state"]):
        [alert] = monitor("run", rise / "export.csv", "--detector", "normal", *flags).lines
        assert (alert["value"], alert["position"]["line"]) == (71, 11)


def test_too_long_a_file_to_turn_round_is_refused(rise, monkeypatch):
    monkeypatch.setattr("monitor.sources.files.file.MAX_BACKWARD_BYTES", 100)
    result = monitor("run", rise / "export.csv", "--state", rise / "state", status=1)
    assert "newest first" in result.err


def test_values_around_an_array_are_read_once():
    record = {"device": "a", "received_at": "2026-01-13T12:00:00Z", "temp": 1}
    heard = [{"rssi": -80, "timestamp": 5}, {"rssi": -90, "timestamp": 7}]
    read = read_text((json.dumps(record | {"gateways": heard}) + "\n") * 2)
    assert read.readings[:3] == [("a.temp", NOON, 1), ("a.rssi", NOON, -80), ("a.rssi", NOON, -90)]


@pytest.mark.parametrize(
    "answer",
    [
        {"columns": ["time", "temp"], "values": [[second, value] for _, second, value in ROWS]},
        {
            "lat": 52.5,
            "hourly": {"time": [row[0] for row in ROWS], "temp": [row[2] for row in ROWS]},
        },
        {"name": "temp", "datapoints": [[value, second] for _, second, value in ROWS]},
    ],
)
def test_rows_that_an_api_gives_as_arrays(answer):
    read = read_text(json.dumps(answer))
    assert [each for each in read.readings if each[0] == "temp"] == EXPECTED


def test_a_table_with_no_numbers_names_the_flag():
    with pytest.raises(InputError, match="--value"):
        read_text(table("time,state,mode\n", "{0},up,slow\n"))


def test_a_date_written_as_a_number_under_an_unusual_name():
    with pytest.raises(InputError, match="--time-format excel"):
        read_text("when,temp\n46035.5,1\n")
    assert read_text("when,temp\n46023,1\n", time_format="excel").times == [1767225600]
    assert read_text("Read Date,temp\n20260101,1\n").times == [1767225600]


def test_values_whose_names_are_in_another_array():
    record = {"values": [1, 2], "dsnames": ["rx", "tx"], "time": NOON, "host": "h"}
    read = read_text(f"{json.dumps(record)}\n" * 3)
    assert read.readings == [("h.rx", NOON, 1), ("h.tx", NOON, 2)] * 3


def test_an_object_in_an_array_keeps_its_own_time():
    lines = (
        {"timestamp": sent, "values": [{"tag": "a", "v": 1.5, "t": sent - age} for age in (9, 4)]}
        for sent in (NOON, NOON + 10)
    )
    read = read_text("".join(f"{json.dumps(line)}\n" for line in lines))
    assert read.readings == [("a.v", NOON + after, 1.5) for after in (-9, -4, 1, 6)]


def test_a_flag_whose_name_is_one_word():
    read = read_text("time,temp,dataintegrity\n1,5,192\n2,6,0\n3,7,192\n")
    assert read.readings == [("temp", 1, 5), ("temp", 2, None), ("temp", 3, 7)]
