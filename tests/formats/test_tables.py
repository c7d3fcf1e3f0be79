"""CSV and TSV as people save them."""

import logging

import pytest

from monitor.core.errors import ConfigError, InputError
from tests.formats.reading import read_text

CLEAN = "time,sensor,value\n2026-01-13 00:00:00,pump é,1234.5\n2026-01-13 00:01:00,fan,-2\n"
EXPECTED = [("pump é", 1768262400.0, 1234.5), ("fan", 1768262460.0, -2.0)]
HEADER, ROWS = CLEAN.split("\n", 1)

SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "quoted decimal comma": CLEAN.replace("1234.5", '"1234,5"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "no-break space": CLEAN.replace("pump ", "pump\u00a0"),
    "title": "Line 3, 2026\n,,\n\n" + CLEAN,
    "notes": "Site,Hull,\nInterval,60,\nExported,2026-02-01,\n" + CLEAN,
    "comment": "# made by 1,2,3\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units row": f"{HEADER}\n,,kW\n{ROWS}",
    "dashes for units": f"{HEADER}\n,,-\n{ROWS}",
    "group row": "When,What,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "padded": CLEAN.replace(",", " ,  "),
    "header case": " Time Stamp (UTC),SENSOR_ID,Value\n" + ROWS,
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "index column": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "no header": ROWS,
    "unusual time name": "when,sensor,value\n" + ROWS,
    "date and time apart": "Date,Time,Tag,Value\n" + ROWS.replace(" 00", ",00"),
    "day first": CLEAN.replace("2026-01-13", "13/01/2026"),
    "minus sign": CLEAN.replace(",-2", ",−2"),
    "brackets": CLEAN.replace(",-2", ",(2)"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(way):
    read = read_text(SAVED_AS[way])
    assert (read.readings, read.rejects) == (EXPECTED, [])


def test_a_windows_encoding_must_be_named():
    assert read_text(CLEAN.encode("cp1252"), encoding="cp1252").readings == EXPECTED
    read = read_text(CLEAN.encode("cp1252"))
    assert (read.readings, read.rejects) == (EXPECTED[1:], [("encoding", 2)])
    with pytest.raises(InputError, match="--encoding"):
        read_text("time,°C\n1,2\n".encode("cp1252"))


def test_bare_numbers_are_one_series_without_times():
    assert read_text("1\n2.5\n\nnan\n").readings == [("value", None, x) for x in (1, 2.5, None)]


def test_wide_columns_are_series_but_text_ids_and_labels_are_not():
    read = read_text("id,time,temp,mode,on,label,a_id\n1,10,2.5,idle,true,0,4\n2,11,,up,OFF,1,4\n")
    assert read.readings == [("temp", 10, 2.5), ("on", 10, 1), ("temp", 11, None), ("on", 11, 0)]
    assert read.identities[0] == ({}, "all", "temp")
    assert read.places == [2, 2, 3, 3]


def test_names_join_the_series_and_the_column():
    read = read_text("time,device,temp,rpm\n1,pump-7,2,3\n")
    assert read.names == ["pump-7.temp", "pump-7.rpm"]
    assert read.identities[1] == ({}, "pump-7", "rpm")
    assert read_text("time,device,temp\n1,007,2\n").names == ["007"]
    assert read_text("time,sensor\n1,2.5\n").readings == [("sensor", 1, 2.5)]


def test_several_series_columns_become_labels():
    read = read_text('host,metric,value\n"a,b",load,1\n')
    assert read.names == ["load{host=a\\,b}"]
    assert read.identities[0].labels == {"metric": "load", "host": "a,b"}
    assert read_text("host,metric,value\na,load,1\n", series=("none",)).names == ["value"]


def test_a_column_that_starts_empty_is_not_lost():
    read = read_text("time,a,b\n" + "1,1,\n" * 50 + "2,1,7\n")
    assert read.readings[-1] == ("b", 2, 7)
    assert read.names.count("b") == 51


def test_a_column_that_starts_empty_and_then_holds_text_is_dropped():
    read = read_text("time,a,b\n1,1,\n2,1,checked\n3,1,\n4,1,12\n5,1,seen\n")
    assert set(read.names) == {"a"}


@pytest.mark.parametrize("cell", ["Bad", "<0.1", "3 kg", "approx. 3"])
def test_a_spoilt_first_value_does_not_make_a_text_column(cell):
    read = read_text(f"time,a,b\n1,1,{cell}\n2,1,2\n")
    assert (read.readings[-1], read.rejects) == (("b", 2, 2), [("value", 2)])


def test_a_column_that_starts_with_text_is_taken_up_once_it_holds_numbers():
    read = read_text("time,a,b\n1,1,warming\n" + "".join(f"{t},1,{t}\n" for t in range(2, 7)))
    assert [value for name, _, value in read.readings if name == "b"] == [2, 3, 4, 5, 6]
    assert read.rejects == [("value", 2)]


def test_a_column_that_turns_to_numbers_long_after_its_start_is_taken_up():
    rows = [f"{t},1,{'warming' if t < 2500 else t}\n" for t in range(2505)]
    read = read_text("time,a,b\n" + "".join(rows))
    assert [value for name, _, value in read.readings if name == "b"] == [2502, 2503, 2504]
    assert read.rejects == [("value", 2502), ("value", 2503)]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("2,a,3,14", "columns"),
        ("2,a", "columns"),
        ("2,a,3 kg", "value"),
        ("2,a,1_000", "value"),
        ("2,a,inf", "value"),
        ("2,a,1e999", "value"),
        ("2,,3", "series"),
        ("soon,a,3", "time"),
        (",a,3", "time"),
        ("01/02/2026,a,3", "time"),
        ('2,"a,3', "syntax"),
        ('2,"a"b,3', "syntax"),
        ("a,few,words", "value"),
    ],
)
def test_a_bad_row_costs_only_itself(row, reason):
    read = read_text(f"time,series,value\n1,a,1.5\n{row}\n3,a,2\n")
    assert (read.values, read.rejects) == ([1.5, 2], [(reason, 3)])


def test_rows_are_rejected_once_every_column_has_turned_out_to_be_text():
    read = read_text("time,a,b\n" + "1,,\n" * 2500 + "2,up,on hold\n3,up,x\n")
    assert read.rejects == [("value", 2502), ("value", 2503)]


def test_a_ragged_first_row_costs_only_itself():
    read = read_text("time,series,value\n1,a,3,14\n3,a,2\n")
    assert (read.values, read.rejects) == ([2], [("columns", 2)])


def test_a_bad_cell_costs_only_its_own_reading():
    read = read_text("time,a,b\n1,1,2\n2,oops,3\n")
    assert (read.values, read.rejects) == ([1, 2, 3], [("value", 3)])


def test_quoted_cells_may_hold_line_breaks():
    read = read_text('time,"flow\n(l/s)",note\n1,2,"two\n\nlines"\n3,4,x\n')
    assert read.readings == [("flow (l/s)", 1, 2), ("flow (l/s)", 3, 4)]
    assert read.places == [3, 6]


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        ("time,value\n01/02/2026,1\n", "--date-order"),
        ("time,value\n01/01/2026,1\n02/01/2026,1\n", "--date-order"),
        ("time\tvalue\n1\t1,234\n", "--decimal"),
        ("21,5\n22,5\n", "--decimal"),
        ("date,value\n46035.5,1\n", "--time-format"),
        ("time,a,a\n1,2,3\n", "rename"),
        ("time,state,mode\n1,up,slow\n", "--value"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_remedy(text, setting):
    with pytest.raises(InputError, match=setting):
        read_text(text)


def test_later_rows_of_a_file_settle_what_the_first_leaves_open():
    read = read_text("time;value\n01/02/2026;1.234\n01/13/2026;2,5\n")
    assert read.readings == [("value", 1767312000, 1234), ("value", 1768262400, 2.5)]


def test_a_flag_that_names_no_column_is_a_usage_error():
    with pytest.raises(ConfigError, match="did you mean 'temperature'"):
        read_text("time,temperature\n1,2\n", value=("temprature",))


def test_flags_choose_columns_by_name_or_number():
    assert read_text("a,B c,d\n1,2,3\n", time="a", value=("b_c",)).readings == [("B c", 1, 2)]
    assert read_text("1,2,3\n", time="column1", value=("column3",)).readings == [("column3", 1, 3)]


def test_the_choice_of_columns_is_logged_once(caplog):
    from monitor.config.reading import ReadSettings
    from monitor.formats import StreamDecoder

    with caplog.at_level(logging.INFO):
        decoder = StreamDecoder(ReadSettings(), "a.csv")
        for line in CLEAN.splitlines(keepends=True):
            decoder.feed(line.encode())
    assert caplog.messages == ["reading a.csv: time 'time'; series 'sensor'; value 'value'"]


@pytest.mark.parametrize(
    ("cells", "anomalous", "labels"),
    [
        (["0", "1", "", "1.0"], None, [0, 1, -1, 1]),
        (["OK", "ng", "Normal", "anomaly", "TRUE"], None, [0, 1, 0, 1, 1]),
        (["0", "1", "0.0"], "0", [1, 0, 1]),
        (["1", "-1"], "-1", [0, 1]),
        (["1", "-1"], "1", [1, 0]),
        (["B", "M", "b"], "m", [0, 1, 0]),
    ],
)
def test_labels(cells, anomalous, labels):
    text = "value,class\n" + "".join(f"1,{cell}\n" for cell in cells)
    assert read_text(text, label="auto", anomaly_label=anomalous).labels == labels


def test_a_label_of_neither_class_is_rejected():
    assert read_text("value,label\n1,0\n1,2\n1,maybe\n", label="label").rejects == [
        ("label", 3),
        ("label", 4),
    ]
    assert read_text("value,y\n1,B\n1,X\n", label="y", anomaly_label="M").rejects == [("label", 3)]
    assert read_text("value,y\n1,1\n1,2\n", label="y", anomaly_label="0").rejects == [("label", 3)]
    with pytest.raises(InputError, match="--label"):
        read_text("time,value\n1,2\n", label="auto")
