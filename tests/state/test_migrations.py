"""What a later release does to the pages and model files that version 1 saved."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.recfunctions import require_fields

from monitor.core.errors import ConfigError
from monitor.detect.detectors import normal
from monitor.detect.records import SERIES
from monitor.detect.snapshot import HEADER
from monitor.state.migrations import MODEL_FILE, PAGES
from monitor.state.model_file import load_model
from monitor.state.pages import restore_engine, take_pages
from monitor.state.sqlite.folder import DATABASE
from monitor.state.sqlite.last_commit import open_saved
from tests.state.sqlite.sample import sample_path
from tests.support.detection import policy

MODEL = Path(__file__).parents[1] / "detect/detectors/auto-v1.json"


def add_step(monkeypatch, stored_format, step):
    monkeypatch.setattr(stored_format, "steps", (*stored_format.steps, step))
    monkeypatch.setattr(stored_format, "version", stored_format.version + 1)


@pytest.fixture
def pages(tmp_path):
    (tmp_path / DATABASE).write_bytes(gzip.decompress(sample_path(1).read_bytes()))
    with open_saved(tmp_path) as saved:
        return dict(saved.pages)


def test_steps_run_in_order_and_once_and_every_page_is_then_stored_anew(pages, monkeypatch):
    def count_twice(page, header):
        if header:
            series = np.frombuffer(page["series"], SERIES).copy()
            series["count"] *= 2
            page["series"] = series.tobytes()

    def count_more_and_raise_the_mean(page, header):
        if not header:
            page["usual_pause"] = 7.0
            return
        series = require_fields(np.frombuffer(page["series"], SERIES), SERIES)
        models = require_fields(np.frombuffer(page["models"]["normal"], normal.MODEL), normal.MODEL)
        series["count"] += int(header.usual_pause)
        models["mean"] += 100
        page["series"], page["models"]["normal"] = series.tobytes(), models.tobytes()

    add_step(monkeypatch, PAGES, count_twice)
    add_step(monkeypatch, PAGES, count_more_and_raise_the_mean)
    for stored_anew in ([HEADER, 0], [HEADER]):
        engine = restore_engine(policy(detector="auto"), pages)
        fan = engine.explain("fan")
        assert (fan["readings"], round(fan["model"]["mean"])) == (2 * 851 + 7, 150)
        assert len(engine.open_alerts()) == 1
        pages |= (taken := dict(take_pages(engine)))
        assert sorted(taken) == stored_anew


def test_a_step_can_replace_what_a_detector_keeps_in_a_model_file(monkeypatch):
    def forget_the_state(model):
        for fit in model["series"].values():
            fit["state"] = {"level": fit["mean"]}

    add_step(monkeypatch, MODEL_FILE, forget_the_state)
    model = load_model(MODEL)
    assert model.version == MODEL_FILE.version
    assert [fit.state for fit in model.series.values()] == [{"level": model.series["pump"].mean}]


@pytest.mark.parametrize("version", [0, MODEL_FILE.version + 1])
def test_a_model_of_an_unknown_version_is_refused(tmp_path, version):
    (path := tmp_path / "model.json").write_text(json.dumps({"version": version, "other": 1}))
    with pytest.raises(ConfigError, match=f"has format {version}.*upgrade monitor"):
        load_model(path)
