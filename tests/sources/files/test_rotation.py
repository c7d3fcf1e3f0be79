import gzip
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from monitor.sources.files import file, tail, throttle
from tests.sources.files.scene import HEADER

either_way = pytest.mark.parametrize("stopped", [False, True], ids=["running", "stopped"])


def begin(scene, stopped, count=5):
    scene.write(count)
    scene.read()
    if stopped:
        scene.stop()


@either_way
def test_a_renamed_file_is_followed_while_its_writer_still_appends(scene, stopped):
    begin(scene, stopped)
    scene.rename()
    scene.write(3, scene.rotated(1))
    scene.write(3)
    scene.read()
    scene.write(3, scene.rotated(1))
    scene.assert_read_once()


@either_way
@pytest.mark.parametrize("name", ["app.csv-20260101", "app-2026-01-01.csv", "yesterday"])
def test_a_renamed_file_is_found_under_any_name(scene, stopped, name):
    begin(scene, stopped)
    scene.write(3)
    scene.log.rename(scene.folder / name)
    scene.write(3)
    scene.assert_read_once()


def test_a_file_moved_to_another_folder_is_followed_there(scene, tmp_path):
    begin(scene, stopped=False)
    moved = scene.log.rename(tmp_path / "archived.csv")
    scene.read()
    scene.write(3, moved)
    scene.write(3)
    scene.assert_read_once()


@either_way
@pytest.mark.parametrize("rotate", ["rename", "copytruncate"])
@pytest.mark.parametrize("header", [True, False], ids=["header", "no header"])
def test_several_rotations_between_two_looks_are_read_in_order(scene, stopped, rotate, header):
    begin(scene, stopped)
    for _ in range(3):
        scene.write(20, header=header)
        getattr(scene, rotate)()
    scene.write(50, header=header)
    scene.compress(3)
    scene.compress(2)
    scene.assert_read_once()


@either_way
@pytest.mark.parametrize("first", [0, 5], ids=["header alone", "rows"])
def test_copytruncate_with_regrowth_past_the_old_offset(scene, stopped, first):
    begin(scene, stopped, first)
    scene.write(2)
    scene.copytruncate()
    scene.write(500)
    scene.assert_read_once()


@pytest.mark.parametrize("pattern", ["app.csv", "app.csv*"])
def test_a_copy_is_not_read_again_even_if_we_read_past_its_end(scene, pattern):
    scene.flags["input"] = str(scene.folder / pattern)
    begin(scene, stopped=False)
    shutil.copyfile(scene.log, scene.rotated(1))
    scene.write(2)
    scene.read()
    os.truncate(scene.log, 0)
    scene.write(3)
    scene.assert_read_once()


@either_way
def test_truncation_without_a_copy_is_counted_and_the_new_lines_are_read(scene, stopped, caplog):
    begin(scene, stopped)
    scene.log.write_bytes(HEADER + scene.lines(50))
    scene.read()
    assert scene.values == list(range(55))
    assert scene.run.backend.status().losses == {"file_truncated": 1}
    assert "truncated" in caplog.text


def test_a_writer_that_keeps_its_offset_after_truncation_leaves_a_hole(scene):
    with scene.log.open("wb", buffering=0) as writer:
        writer.write(HEADER + scene.lines(5))
        for _ in range(2):
            scene.read()
            scene.copytruncate()
            writer.write(scene.lines(5))
    scene.assert_read_once()


def test_half_a_line_before_a_truncation_is_not_a_reading(scene):
    begin(scene, stopped=False)
    scene.append(b"pump,12")
    scene.copytruncate()
    scene.write(2)
    scene.read()
    assert scene.values == list(range(7))
    assert [(each.reason, each.record) for each in scene.rejects] == [("unfinished", "pump,12")]


def test_a_renamed_file_s_last_line_needs_no_line_end(scene, monkeypatch):
    begin(scene, stopped=False)
    scene.append(scene.lines(1).rstrip())
    scene.rename()
    scene.read()
    assert len(scene.values) == 5
    monkeypatch.setattr(tail, "QUIET_NS", -(10**9))
    scene.write(2)
    scene.assert_read_once()


def test_a_reused_inode_with_an_equal_header_is_a_new_file(scene):
    begin(scene, stopped=True)
    with scene.log.open("r+b") as same_inode:
        same_inode.write(HEADER + scene.lines(5))
    scene.read()
    assert scene.values == list(range(10))


def test_files_that_share_a_long_header_are_told_apart(scene):
    notes = b",".join(b"note_%d" % number for number in range(1000))
    for count in (9, 1, 1):
        rows = scene.lines(count).replace(b"\n", b"," * 1000 + b"\n")
        scene.append(HEADER.rstrip() + b"," + notes + b"\n" + rows)
        scene.flags["value"] = "value"
        scene.read()
        scene.log.unlink()
        scene.read()
    scene.assert_read_once()


@either_way
def test_a_file_replaced_by_a_longer_copy_goes_on_where_it_was(scene, stopped):
    begin(scene, stopped)
    draft = shutil.copyfile(scene.log, scene.folder / "draft")
    scene.write(3, draft)
    draft.replace(scene.log)
    scene.assert_read_once()


def test_a_deleted_file_is_read_to_its_end(scene):
    begin(scene, stopped=False)
    scene.write(3)
    scene.log.unlink()
    scene.write(3)
    scene.assert_read_once()


def test_a_file_deleted_while_stopped_is_counted_with_what_was_unread(scene, caplog, monkeypatch):
    monkeypatch.setattr(file, "READ_BYTES", 100)
    scene.write(50)
    scene.step()
    scene.commit(checkpoint=True)
    scene.stop()
    unread = scene.log.stat().st_size - 100
    scene.log.unlink()
    scene.read()
    assert scene.run.backend.status().losses == {"file_deleted": 1}
    assert f"at least {unread} unread bytes" in caplog.text


def test_a_folder_that_goes_away_and_comes_back_is_not_read_again(scene):
    begin(scene, stopped=True)
    away = scene.folder.rename(scene.folder.with_name("unmounted"))
    scene.read()
    away.rename(scene.folder)
    scene.write(3)
    scene.read()
    assert scene.values == list(range(8))


def test_rotations_from_before_the_first_start_are_left_alone(scene):
    scene.append(HEADER + b"pump,-1\n", scene.rotated(1))
    begin(scene, stopped=True)
    scene.rename()
    scene.compress(2)
    scene.write(3)
    scene.assert_read_once()


def test_a_link_to_the_current_file_may_be_pointed_elsewhere(scene):
    monday, tuesday = scene.folder / "monday.csv", scene.folder / "tuesday.csv"
    scene.write(5, monday)
    scene.log.symlink_to(monday)
    scene.read()
    scene.write(2, monday)
    scene.write(2, tuesday)
    scene.log.unlink()
    scene.log.symlink_to(tuesday)
    scene.assert_read_once()


def test_rotation_is_seen_between_scans(scene, monkeypatch):
    monkeypatch.setattr(throttle, "LONGEST_PAUSE", 3600)
    monkeypatch.setattr(throttle, "SHORTEST_PAUSE", 3600)
    begin(scene, stopped=False)
    for rotate in (scene.rename, scene.copytruncate, scene.rename):
        scene.write(2)
        rotate()
        scene.write(30)
        scene.read()
    scene.assert_read_once()


def test_history_is_left_alone_while_it_is_being_compressed(scene):
    scene.append(HEADER + b"pump,-1\n", scene.rotated(1))
    begin(scene, stopped=False)
    scene.rotated(1, ".gz").write_bytes(gzip.compress(scene.rotated(1).read_bytes()))
    scene.assert_read_once()


def test_a_writer_that_rotates_while_we_read(scene):
    def write():
        for _ in range(25):
            for _ in range(20):
                scene.write(3)
                time.sleep(0.0005)
            scene.rename()

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        while not writing.done():
            scene.step()
        writing.result()
    scene.assert_read_once()
