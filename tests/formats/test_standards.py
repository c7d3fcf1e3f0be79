"""Formats that have a specification."""

import json

import polars as pl
import pytest

from monitor.formats import limits
from tests.formats.reading import read_files, read_messages, read_text

T = 1767225600


def both(record):
    read = read_text((json.dumps(record) + "\n") * 3)
    assert read_messages([json.dumps(record)] * 3).readings == read.readings
    assert read_text(json.dumps(record, indent=1) * 3).readings == read.readings
    return read.readings[: len(read.readings) // 3]


def answer(kind, result):
    return {"status": "success", "data": {"resultType": kind, "result": result}, "warnings": ["w"]}


def test_prometheus_answers():
    metric = {"__name__": "load", "host": "a", "name": "sda", "sensor": "s", "empty": ""}
    name = "load{host=a,labels.name=sda,sensor=s}"
    matrix = answer("matrix", [{"metric": metric, "values": [[T, "1.5"], [T + 0.5, "NaN"]]}])
    assert both(matrix) == [(name, T, 1.5), (name, T + 0.5, None)]
    assert both(answer("vector", [{"metric": metric, "value": [T, "2"]}])) == [(name, T, 2)]
    assert both(answer("scalar", [T, "3"])) == [("value", T, 3)]
    failure = {"status": "error", "errorType": "bad_data", "error": "parse error"}
    assert "parse error" in read_text(json.dumps(failure)).details[0]


def test_a_range_answer_may_be_longer_than_a_record(tmp_path):
    values = [[T + at, "1.25"] for at in range(3000)]
    series = [{"metric": {"__name__": "x", "n": str(at)}, "values": values} for at in range(80)]
    (path := tmp_path / "range.json").write_text(json.dumps(answer("matrix", series)))
    assert path.stat().st_size > limits.MAX_RECORD_BYTES
    read = read_files(path)
    assert (len(read.readings), len(set(read.names)), read.rejects) == (240_000, 80, [])


EXPOSITION = f"""# HELP requests_total How many, by "code".
# TYPE requests_total counter
requests_total{{method="post",code="200",}} 1027 {T}000
requests_total{{ path="C:\\\\a \\"b\\"" , code="" }}  3e0\t{T}000
up 1 {T}.5 # {{trace_id="a"}} 1
{{"a.b",host="h"}} NaN {T}
# EOF
"""


def test_prometheus_text():
    expected = [
        ("requests_total{code=200,method=post}", T, 1027),
        ('requests_total{path=C:\\\\a "b"}', T, 3),
        ("up", T + 0.5, 1),
        ("a.b{host=h}", T, None),
    ]
    assert read_text(EXPOSITION * 3).readings == expected * 3
    assert read_messages([EXPOSITION] * 3, format="prometheus").readings == expected * 3


def test_otlp():
    def attributes(**pairs):
        return [{"key": key, "value": value} for key, value in pairs.items()]

    times = {"startTimeUnixNano": "1", "timeUnixNano": f"{T}000000000"}
    core = {"attributes": attributes(core={"intValue": "3"})}
    quantiles = [{"quantile": 0.5, "value": 4}, {"value": 1}]
    metrics = [
        {"name": "load", "gauge": {"dataPoints": [times | core | {"asDouble": 0.5}]}},
        {"name": "jobs", "sum": {"isMonotonic": True, "dataPoints": [times | {"asInt": "7"}]}},
        {"name": "gone", "gauge": {"dataPoints": [times | {"asDouble": 0, "flags": 1}]}},
        {
            "name": "delay",
            "histogram": {"dataPoints": [times | {"count": "2", "sum": 9, "bucketCounts": ["2"]}]},
        },
        {"name": "size", "summary": {"dataPoints": [times | {"quantileValues": quantiles}]}},
    ]
    resource = {"attributes": attributes(host={"stringValue": "a"})}
    scopes = [{"scope": {"name": "lib", "version": "1"}, "metrics": metrics}]
    readings = both({"resourceMetrics": [{"resource": resource, "scopeMetrics": scopes}]})
    assert {time for _, time, _ in readings} == {T}
    assert {name: value for name, _, value in readings} == {
        "load{core=3,host=a}": 0.5,
        "jobs{host=a}": 7,
        "gone{host=a}": None,
        "delay{host=a}.count": 2,
        "delay{host=a}.sum": 9,
        "size{host=a}.count": 0,
        "size{host=a,quantile=0.5}": 4,
        "size{host=a,quantile=0}": 1,
    }


def test_annotated_csv_names_its_series_as_line_protocol_does():
    head = "#group,false,false,true,false,false,true,true,true\n"
    head += "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,double,string,string,string\n"
    head += "#default,_result,,,,,,,\n,result,table,_start,_time,_value,_field,_measurement,{}\n"
    row = ",,0,2025-01-01T00:00:00Z,2026-01-01T00:00:00Z,{},{},air,{}\r\n"
    text = (
        head.format("id")
        + row.format(1, "co", "A")
        + row.format(2, "co", "B")
        + row.format(3, "rh", "A")
    )
    text += "\r\n" + head.format("room") + row.format(4, "co", "hall")
    lines = ["air,id=A co=1", "air,id=B co=2", "air,id=A rh=3", "air,room=hall co=4"]
    read = read_text(text)
    assert (read.readings, read.rejects) == (read_text(f" {T}\n".join([*lines, ""])).readings, [])


def test_annotated_csv_for_writing():
    text = (
        f"#datatype measurement,tag,double,ignored,dateTime:number\nm,id,co,x,at\nair,A,1,5,{T}\n"
    )
    assert read_text(text).readings == [("air{id=A}.co", T, 1)]


@pytest.mark.parametrize("in_file", [False, True])
def test_hive_partitions(tmp_path, in_file):
    for device in ("a", "b%2F1"):
        for month in (2, 10):
            (folder := tmp_path / f"device={device}/month={month}").mkdir(parents=True)
            own = {"device": device.replace("%2F", "/")} if in_file else {}
            pl.DataFrame({"time": [T + month], "temp": 1.5, **own}).write_parquet(
                folder / "0.parquet"
            )
    expected = [(name, T + month, 1.5) for name in ("a", "b/1") for month in (2, 10)]
    assert read_files(tmp_path).readings == expected
    assert read_files(tmp_path / "**/*.parquet", series=("device",)).readings == expected


def test_debezium_and_connect_decimals():
    decimal = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    variable = {"name": "io.debezium.data.VariableScaleDecimal"}
    columns = [{"field": "temp", **decimal}, {"field": "flow", **variable}]
    row = {"id": 5, "sensor": "a", "temp": "95o=", "flow": {"scale": 1, "value": "Dw=="}}
    source = {"name": "db", "ts_ms": T * 1000, "lsn": 9}
    change = {"before": None, "after": row, "source": source, "op": "c", "ts_ms": 1}
    schema = {"type": "struct", "fields": [{"field": "after", "fields": columns}]}
    assert both({"schema": schema, "payload": change}) == [("a.temp", T, -21.5), ("a.flow", T, 1.5)]
    update = change | {"before": {"value": 1}, "after": {"sensor": "a", "value": 2, "ts": T + 5}}
    assert both(update) == [("a", T + 5, 2)]
    deletion = json.dumps(update | {"after": None, "op": "d"})
    assert read_messages([deletion]).rejects == [("tombstone", 0)]


@pytest.mark.parametrize("schema_id", [1, 10, 200])
def test_json_behind_a_schema_id_needs_no_registry(schema_id):
    frame = b"\0" + schema_id.to_bytes(4)
    read = read_messages([frame + b'{"sensor":"a","value":1}'] * 3 + [frame + b"\2a"])
    assert (read.readings, read.rejects) == ([("a", 5, 1)] * 3, [("schema", 3)])
    assert "--schema-registry" in read.details[0]


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ((10).to_bytes(4), "10"),
        ((200).to_bytes(8), "200"),
        ((-2).to_bytes(4, signed=True), "-2"),
        (b"7", "7"),
        (b'"pump"', "pump"),
        (b'{"id":7}', "7"),
        (b'{"schema":{"type":"string"},"payload":"pump"}', "pump"),
        (b'{"schema":{"type":"struct"},"payload":{"site":"x","id":7}}', "{id=7,site=x}"),
        (b"Struct{id=7}", "7"),
        (b'\0\0\0\0\3"pump"', "pump"),
        (bytes(range(240, 256)), "f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff"),
    ],
)
def test_keys(key, name):
    assert read_messages(["1.5"] * 3, [key] * 3).names == [name] * 3
