import csv

import pytest

from tests.support.command import monitor
from tests.support.detection import START


def series_read(tmp_path, header, name_of, *flags, sharing=2):
    rows = (f"{START + index // sharing},{name_of(index)},{index}\n" for index in range(40))
    (tmp_path / "data.csv").write_text(f"time,{header},value\n" + "".join(rows))
    scores = monitor("score", tmp_path / "data.csv", *flags).out.splitlines()
    return {row["series"] for row in csv.DictReader(scores)}


@pytest.mark.parametrize(("header", "names"), [("pump", ["east", "west"]), ("id", ["7", "8"])])
def test_a_column_that_tells_apart_rows_of_one_time_names_the_series(tmp_path, header, names):
    assert series_read(tmp_path, header, lambda index: names[index % 2]) == set(names)
    assert series_read(tmp_path, header, lambda i: names[i % 2], "--series", "none") == {"value"}


def test_row_ids_and_states_do_not_name_series(tmp_path):
    assert series_read(tmp_path, "id", lambda index: index) == {"value"}
    assert series_read(tmp_path, "state", lambda index: "up" if index < 30 else "down") == {"value"}
    assert series_read(tmp_path, "state", lambda i: ["up", "down"][i % 2], sharing=1) == {"value"}
