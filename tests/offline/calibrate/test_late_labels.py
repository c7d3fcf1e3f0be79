"""Labels that are joined to readings by a key."""

import polars as pl
import pytest

from tests.support.command import monitor
from tests.support.labelled import calibrate, requests, save

BY_ID = ("--detector", "score", "--label-key", "request_id")
FRAME = requests()


@pytest.fixture
def data(tmp_path):
    return save(tmp_path / "scores.csv", FRAME.drop("label"))


@pytest.fixture
def labels(tmp_path):
    return save(tmp_path / "labels.csv", FRAME.select("request_id", "label").reverse())


def figures(summary):
    return {key: summary[key] for key in ("threshold", "by", "rows", "all_data", "held_out")}


def test_joined_labels_give_what_a_column_would_by_row(tmp_path, data, labels):
    whole = save(tmp_path / "whole.csv", FRAME.drop("request_id"))
    joined = calibrate(data, *BY_ID, "--labels", labels)
    assert figures(joined) == figures(calibrate(whole, "--detector", "score", "--by", "row"))
    assert list(joined["series"]) == ["score"]
    assert "ncident" not in monitor("calibrate", data, *BY_ID, "--labels", labels).out


def test_ids_may_be_numbers_and_labels_words_in_another_format(tmp_path, data, labels):
    wanted = figures(calibrate(data, *BY_ID, "--labels", labels))
    numbered = FRAME.with_columns(request_id=pl.int_range(len(FRAME)) + 10**15)
    save(data, numbered.drop("label"))
    outcome = pl.when(pl.col("label") == 1).then(pl.lit("fraud")).otherwise(pl.lit("genuine"))
    worded = numbered.select(pl.col("request_id").cast(str), amount=5.5, outcome=outcome)
    worded.write_ndjson(other := tmp_path / "outcomes.jsonl")
    flags = ("--labels", other, "--label", "outcome", "--anomaly-label", "fraud")
    assert figures(calibrate(data, *BY_ID, *flags)) == wanted


def test_labels_that_come_twice_never_or_match_nothing_are_counted(data, labels):
    given = FRAME.select("request_id", "label")
    corrected = given[:30].with_columns(label=1 - pl.col("label"))
    strays = requests(70, seed=100).select("request_id", "label")
    empty = given[5000:5005].with_columns(label=pl.lit(None, int))
    save(labels, corrected, given[:5000], given[100:120], strays, empty)
    result = monitor("calibrate", data, *BY_ID, "--labels", labels, "--json")
    assert "70 match no reading; 50 came again (30 changed" in result.err
    summary = calibrate(data, *BY_ID, "--labels", labels)
    assert summary["joined"] == {
        "labels": 5070,
        "repeated": 50,
        "changed": 30,
        "unmatched": 70,
        "unusable": 5,
        "readings_without_label": 1000,
        "readings_without_key": 0,
    }
    assert summary["rows"]["unlabelled"] == 1000
    assert summary["rows"]["anomalous"] == given[:5000]["label"].sum()


def test_where_only_frauds_are_listed_the_rest_is_normal(data, labels):
    wanted = figures(calibrate(data, *BY_ID, "--labels", labels))
    save(labels, FRAME.filter(label=1).select("request_id", "label"))
    assert "taken as normal" in monitor("calibrate", data, *BY_ID, "--labels", labels).err
    assert figures(calibrate(data, *BY_ID, "--labels", labels)) == wanted


def test_the_period_cuts_the_readings_and_not_the_labels(data, labels):
    save(labels, FRAME.select("request_id", "label", time=pl.col("time") + 86400))
    summary = calibrate(data, *BY_ID, "--labels", labels, "--until", FRAME["time"][2999])
    assert summary["rows"]["anomalous"] + summary["rows"]["normal"] == 3000


@pytest.mark.parametrize(
    ("readings", "given", "message"),
    [
        (FRAME.drop("request_id"), FRAME, "--label-key request_id: no reading has"),
        (FRAME, FRAME.rename({"request_id": "ref"}), "--label-key request_id: no label in"),
        (FRAME, FRAME.drop("label"), "name it with --label"),
        (FRAME, requests(seed=1), "none of the 6,000 labels"),
        (FRAME, FRAME.with_columns(label=pl.lit("fraud")), "--anomaly-label"),
        (FRAME, FRAME[:0], "holds no labels"),
    ],
)
def test_a_join_that_cannot_work_says_why(data, labels, readings, given, message):
    words = (save(data, readings), *BY_ID, "--labels", save(labels, given))
    assert message in monitor("calibrate", *words, status=1).err
