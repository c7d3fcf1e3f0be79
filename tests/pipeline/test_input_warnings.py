import io
import json

import polars as pl
import pytest

from tests.support.command import monitor
from tests.support.detection import START, noise


def save(path, values, first=0, field="value", **fixed):
    times = [START + 60 * (first + index) for index in range(len(values))]
    table = pl.DataFrame({"time": times, **fixed, field: values})
    table.write_csv(path) if path.suffix == ".csv" else table.write_ndjson(path)
    return path


def fit(source):
    monitor("fit", source, "-o", source.with_name("model.json"))
    return source.with_name("model.json")


@pytest.mark.parametrize(("past", "live"), [("a.csv", "b.jsonl"), ("a.jsonl", "b.csv")])
def test_a_fit_serves_the_same_fields_in_another_format(tmp_path, past, live):
    model = fit(save(tmp_path / past, noise(200), field="temp", device="pump"))
    data = save(tmp_path / live, [999.0], 200, field="temp", device="pump")
    result = monitor("run", data, "--model", model)
    assert [alert["value"] for alert in result.lines] == [999]
    assert "warning" not in result.err


def test_a_fit_of_one_column_serves_bare_numbers(tmp_path):
    model = fit(save(tmp_path / "past.csv", noise(200), field="temp"))
    (tmp_path / "live.txt").write_text("999\n")
    assert len(monitor("run", tmp_path / "live.txt", "--model", model).lines) == 1


def test_calibrating_in_another_format_keeps_the_fit(tmp_path):
    model = fit(save(tmp_path / "past.csv", noise(200), field="temp", device="pump"))
    values, labels = noise(600), [int(index % 50 == 49) for index in range(600)]
    values[49::50] += 30
    data = save(tmp_path / "live.jsonl", values, 200, field="temp", device="pump", label=labels)
    monitor("calibrate", data, "--model", model, "-o", model, "--force")
    assert json.loads(model.read_text())["series"]["pump.temp"]["n"] == 200


def test_another_field_gets_no_fit_and_a_warning(tmp_path):
    model = fit(save(tmp_path / "past.csv", noise(200), field="temp", device="pump"))
    data = save(tmp_path / "live.jsonl", [999.0], 200, field="rpm", device="pump")
    result = monitor("score", data, "--model", model)
    assert pl.read_csv(io.StringIO(result.out))["score"].to_list() == [None]
    assert "no fit for 'pump.rpm'" in result.err
    assert "1 reading (1 not scored)" in result.err


def test_a_joint_fit_lacks_no_channel(tmp_path):
    data = save(tmp_path / "data.csv", noise(200), other=noise(200, seed=1))
    monitor("fit", data, "--detector", "hotelling", "-o", tmp_path / "model.json")
    assert "warning" not in monitor("run", data, "--model", tmp_path / "model.json").err


@pytest.mark.parametrize("command", ["fit", "score", "run"])
def test_sensors_that_are_read_as_one_are_pointed_out(tmp_path, command):
    data = tmp_path / "data.jsonl"
    rows = (f'{{"time":{START + at // 2},"id":{at % 2},"value":{at}}}\n' for at in range(40))
    data.write_text("".join(rows))
    assert "several readings at each time" in monitor(command, data, "--series", "none").err
    assert "warning" not in monitor(command, data).err


def test_files_that_overlap_in_time_are_pointed_out(tmp_path):
    one, twin, next_one = (
        save(tmp_path / name, noise(50), first)
        for name, first in [("a.csv", 0), ("b.csv", 0), ("c.csv", 50)]
    )
    assert "--series-from-file" in monitor("fit", one, twin).err
    assert "warning" not in monitor("fit", one, twin, "--series-from-file").err
    assert "warning" not in monitor("fit", one, next_one).err


def test_a_rule_on_labels_that_no_series_has_is_pointed_out(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("rules: [{where: {host: a}, max: 1}]")
    plain = save(tmp_path / "plain.csv", [5.0], host="a")
    assert "Use `match`, with names such as 'a'" in monitor("run", plain, "-c", config).err
    result = monitor("run", save(tmp_path / "more.csv", [5.0], host="a", metric="m"), "-c", config)
    assert (len(result.lines), "warning" in result.err) == (1, False)


@pytest.mark.parametrize(("label", "warnings"), [("service", 0), ("servce", 1)])
def test_a_misspelt_label_to_merge_by_is_pointed_out(tmp_path, label, warnings):
    config = tmp_path / "config.yaml"
    config.write_text(f"detector: normal\nrules: [{{window: 5m, by: [{label}]}}]")
    data = save(tmp_path / "data.jsonl", noise(20), metric="latency", host="a", service="api")
    assert monitor("run", data, "-c", config).err.count(f"`by` has {label!r}") == warnings
