import gzip
from datetime import UTC, datetime

import polars as pl
import pytest

from monitor.config.reading import ReadSettings
from monitor.core.errors import InputError
from monitor.formats import expand, is_sealed, read_batches, read_table
from tests.formats.reading import read_files

TEXT = b"time,value\n1,2\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "east").mkdir()
    (tmp_path / "east/pump.v2.CSV").write_bytes(TEXT)
    (tmp_path / "fan.csv.gz").write_bytes(gzip.compress(TEXT))
    (tmp_path / "README.txt").write_text("Two series.")
    (tmp_path / ".hidden.csv").write_bytes(TEXT)
    return tmp_path


def test_folders_and_globs(folder):
    files = [folder / "east/pump.v2.CSV", folder / "fan.csv.gz"]
    assert expand([str(folder), str(folder / "*.gz")]) == files
    assert expand([str(folder / "**/*.CSV")]) == files[:1]
    assert [is_sealed(file) for file in files] == [False, True]
    with pytest.raises(InputError, match="no such file"):
        expand([str(folder / "*.tsv")])


def test_series_may_be_named_after_their_files(folder):
    assert read_files(folder, series_from_file=True).names == ["east/pump.v2", "fan"]


def test_progress_adds_up_to_the_stored_size(folder):
    steps = []
    list(read_batches(ReadSettings(), [str(folder)], steps.append))
    assert steps[-1] == sum(file.stat().st_size for file in expand([str(folder)]))


def test_parquet(tmp_path):
    columns = {
        "time": [datetime(1970, 1, 1, 0, 0, second, 500000, UTC) for second in (1, 2)],
        "device": ['a,"b"', "c"],
        "motor": [{"rpm": 0.1 + 0.2}, {"rpm": None}],
        "on": [True, False],
        "samples": [[1], [2]],
    }
    pl.DataFrame(columns).write_parquet(tmp_path / "a.parquet")
    read = read_files(tmp_path / "a.parquet")
    assert read.readings == [
        ('a,"b".motor.rpm', 1.5, 0.1 + 0.2),
        ('a,"b".on', 1.5, 1),
        ("c.motor.rpm", 2.5, None),
        ("c.on", 2.5, 0),
    ]


def test_parquet_columns_may_have_numbers_for_names(tmp_path):
    pl.DataFrame({"0": [1.5], "1": [2.5]}).write_parquet(tmp_path / "a.parquet")
    assert read_files(tmp_path / "a.parquet").readings == [("0", None, 1.5), ("1", None, 2.5)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv.gz", gzip.compress(TEXT)[:-9], "unfinished gzip"),
        ("a.parquet", b"PAR1 and no more", "as Parquet"),
        ("a.xlsx", b"PK\x03\x04...", "save it as CSV"),
    ],
    ids=["gzip", "parquet", "workbook"],
)
def test_an_unreadable_file_names_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_files(tmp_path / name)


def test_a_hand_made_table(tmp_path):
    text = 'Faults\n\nStart; End ;Note\n13.01.2026;14.01.2026;"a;\nb"\n;;\n15.01.2026\n'
    (tmp_path / "a.csv").write_bytes(text.encode("utf-16"))
    rows = [["13.01.2026", "14.01.2026", "a;\nb"], ["15.01.2026", "", ""]]
    assert read_table(tmp_path / "a.csv", ReadSettings()) == (
        ["Start", "End", "Note"],
        rows,
        [4, 7],
    )
