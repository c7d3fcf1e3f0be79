import gzip
import io

import polars as pl
import pytest

from monitor.core.errors import MonitorError
from monitor.formats.limits import MAX_RECORD_BYTES
from monitor.sources.files import file, tail
from monitor.state.sqlite import backend
from tests.sources.files.scene import HEADER


def as_parquet(text):
    file = io.BytesIO()
    pl.read_csv(text).write_parquet(file)
    return file.getvalue()


packings = pytest.mark.parametrize(
    ("name", "pack"), [("a.csv.gz", gzip.compress), ("a.parquet", as_parquet)]
)


def test_a_file_that_is_missing_and_then_empty_is_waited_for(scene):
    scene.read()
    scene.log.touch()
    scene.read()
    scene.stop()
    scene.write(3)
    scene.assert_read_once()


@pytest.mark.parametrize("pattern", ["*.csv", ""], ids=["glob", "folder"])
def test_files_that_appear_later_are_read_from_their_start(scene, pattern):
    scene.flags["input"] = str(scene.folder / pattern)
    for name in ("b.csv", "c.csv", "a.csv", "b.csv"):
        scene.write(3, scene.folder / name)
        scene.read()
    scene.assert_read_once()


def test_a_replay_keeps_the_order_in_which_files_were_first_read(scene):
    scene.flags["input"] = str(scene.folder / "*.csv")
    for name in "babcab":
        scene.write(30, scene.folder / f"{name}.csv")
        scene.read()
    before = scene.run.engine.explain("pump")
    scene.stop()
    scene.read()
    assert scene.run.replayed
    assert scene.run.engine.explain("pump") == before


def test_more_files_than_are_kept_open(scene, monkeypatch):
    monkeypatch.setattr(tail, "KEPT_OPEN", 2)
    scene.flags["input"] = str(scene.folder / "*.csv")
    for _ in range(2):
        for number in range(6):
            scene.write(2, scene.folder / f"{number}.csv")
        scene.read()
    scene.assert_read_once()


def test_equal_files_of_different_sensors_are_both_read(scene):
    scene.flags |= {"input": str(scene.folder), "series_from_file": True}
    for name in ("sensor-1.csv", "sensor-2.csv"):
        scene.append(b"value\n1\n2\n", scene.folder / name)
    scene.read()
    assert scene.values == [1, 2, 1, 2]
    assert len(scene.run.engine) == 2


def test_the_monitor_s_own_output_in_a_followed_folder_is_not_input(scene):
    own = scene.folder / "alerts.jsonl"
    scene.flags |= {"input": str(scene.folder), "alerts": str(own)}
    for path in (own, scene.folder / "alerts.jsonl.1"):
        path.write_text('{"series": "pump", "value": -1}\n')
    scene.write(3)
    scene.assert_read_once()


def test_a_line_split_inside_a_character_survives_a_restart(scene):
    line = "pümp,7\n".encode()
    scene.append(HEADER + line + line[:2])
    scene.read()
    scene.stop()
    scene.append(line[2:])
    scene.read()
    assert (scene.values, scene.rejects, scene.run.engine.names[:]) == ([7, 7], [], ["pümp"])


def test_an_oversized_line_costs_only_itself_even_across_a_restart(scene):
    scene.write(2)
    scene.append(b"x" * (2 * MAX_RECORD_BYTES))
    scene.read()
    scene.stop()
    scene.append(b"xxx\n")
    scene.write(2)
    scene.read()
    assert scene.values == [0, 1, 2, 3]
    assert [reject.position["line"] for reject in scene.rejects] == [4]


def test_live_readings_are_replayed_even_if_their_file_is_gone(scene):
    for _ in range(3):
        scene.write(5)
        scene.read()
    scene.stop()
    scene.log.unlink()
    scene.read()
    assert scene.run.engine.explain("pump")["readings"] == 15


@pytest.fixture
def small_journal(monkeypatch):
    monkeypatch.setattr(file, "READ_BYTES", 5000)
    monkeypatch.setattr(backend, "LEAST_ROOM", 20_000)
    monkeypatch.setattr(backend, "ROOM_PER_CHECKPOINT_BYTE", 0)


@pytest.mark.parametrize(("count", "replayed"), [(1000, 1000), (3000, 0)], ids=["burst", "backlog"])
def test_a_burst_is_copied_and_a_backlog_checkpointed(scene, small_journal, count, replayed):
    for lines in (2, count):
        scene.write(lines)
        scene.read()
    scene.stop()
    scene.log.unlink()
    scene.read()
    assert scene.run.replayed == replayed
    assert scene.run.engine.explain("pump")["readings"] == scene.written


def test_a_backlog_that_cannot_be_replayed_is_counted(scene, small_journal):
    scene.write(5000)
    for _ in range(3):
        scene.step()
        scene.commit()
    scene.stop()
    scene.log.unlink()
    scene.read()
    assert scene.run.backend.status().losses == {"file_deleted": 1, "replay_gap": 1}


def test_a_backlog_may_be_rotated_in_the_middle_of_its_replay(scene, small_journal):
    scene.write(5000)
    for _ in range(4):
        scene.step()
        scene.commit()
    scene.stop()
    scene.step()
    scene.copytruncate()
    scene.write(5000)
    scene.assert_read_once()


def test_a_backlog_is_replayed_from_its_compressed_copy(scene, small_journal):
    scene.write(5000)
    for _ in range(3):
        scene.step()
        scene.commit()
    scene.stop()
    scene.copytruncate()
    scene.compress(1)
    scene.assert_read_once()


@packings
def test_a_packed_file_is_resumed_in_its_middle(scene, monkeypatch, name, pack):
    monkeypatch.setattr(file, "READ_BYTES", 100)
    scene.flags |= {"input": str(scene.folder / name), "follow": False}
    scene.append(pack(HEADER + scene.lines(100)), scene.folder / name)
    for _ in range(3):
        scene.step()
        scene.commit()
    assert 0 < len(scene.values) < 100
    scene.stop()
    scene.assert_read_once()


@packings
def test_a_packed_file_that_is_still_being_written_is_waited_for(scene, name, pack):
    scene.flags["input"] = str(scene.folder)
    whole = pack(HEADER + scene.lines(1000))
    scene.append(whole[:900], scene.folder / name)
    scene.read()
    assert name in scene.run.backend.status().problems[0]
    scene.append(whole[900:], scene.folder / name)
    scene.read()
    assert not scene.run.backend.status().problems
    scene.assert_read_once()


def test_one_unreadable_file_does_not_stop_the_others(scene):
    scene.flags["input"] = str(scene.folder)
    scene.append(b"PK\x03\x04 a workbook\n", scene.folder / "addresses.csv")
    scene.write(3)
    scene.read()
    assert "addresses.csv" in scene.run.backend.status().problems[0]
    scene.assert_read_once()


def test_the_only_file_being_unreadable_is_an_error(scene):
    scene.flags["value"] = "temperature"
    scene.write(3)
    with pytest.raises(MonitorError, match="temperature"):
        scene.read()


def test_lag_is_the_unread_bytes(scene, monkeypatch):
    monkeypatch.setattr(file, "READ_BYTES", 100)
    scene.write(100)
    scene.step()
    assert scene.run.backend.status().lag == {str(scene.log): scene.log.stat().st_size - 100}
    scene.read()
    assert scene.run.backend.status().lag == {str(scene.log): 0}
