"""A model file is checked whole before it takes force."""

import base64
import copy
import json
import subprocess
import zlib
from pathlib import Path

import msgspec
import numpy as np
import pytest

from monitor.config import load_settings
from monitor.core.errors import ConfigError
from monitor.state.model_file import load_policy
from tests.support.command import monitor, running, wait_for
from tests.support.detection import START

DETECTORS = ("auto", "normal", "hotelling", "river:GaussianScorer")
RELEASED = Path(__file__).parents[1] / "detect/detectors/auto-v1.json"


def rows(values, first=0):
    return "".join(f"{START + 60 * (first + at)},{a},{b}\n" for at, (a, b) in enumerate(values))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("fits") / "pump.csv"
    path.write_text("time,a,b\n" + rows(np.random.default_rng(0).normal(50, 1, (900, 2))))
    return path


@pytest.fixture(scope="module")
def fits(data):
    found, path = {}, data.with_name("model.json")
    for detector in DETECTORS:
        monitor("fit", data, "--detector", detector, "-o", path)
        found[detector] = json.loads(path.read_text())
    return found


def load(path, model, **flags):
    path.write_text(json.dumps(model))
    return load_policy(load_settings({"model": str(path), **flags}))


@pytest.mark.parametrize(
    ("whole", "series", "cause"),
    [
        ({"alpha": 5}, {}, "alpha"),
        ({}, {"n": 10**30}, "'unseen'.*damaged"),
        ({"alpha": 0}, {}, "alpha"),
        ({"detector": "prophet"}, {}, "unknown detector 'prophet'"),
        ({}, {"detector": "prophet"}, "'unseen'.*unknown detector 'prophet'"),
        ({}, {"detector": "river:Nothing"}, "'unseen'.*Nothing"),
        ({}, {"n": -1}, "'unseen'.*negative"),
        ({}, {"std": -1}, "'unseen'.*negative"),
        ({}, {"threshold": -1}, "'unseen'.*negative"),
        ({}, {"n": 10**400}, "'unseen'.*damaged"),
    ],
)
def test_a_bad_field_is_named(tmp_path, whole, series, cause):
    fit = {"detector": "normal", "n": 500, "mean": 1.0, "std": 1.0} | series
    model = {"version": 1, "detector": "normal", "series": {"unseen": fit}} | whole
    with pytest.raises(ConfigError, match=f"model.json.*{cause}"):
        load(tmp_path / "model.json", model)


@pytest.mark.parametrize("detector", [name for name in DETECTORS if name != "normal"])
def test_state_that_its_detector_cannot_use_is_refused(fits, tmp_path, detector):
    model, path = copy.deepcopy(fits[detector]), tmp_path / "model.json"
    load(path, model)
    name, fit = next((name, fit) for name, fit in model["series"].items() if "state" in fit)
    for junk in ("junk", 99, [[1, 2], [3]]):
        fit["state"] = dict.fromkeys(fit["state"], junk)
        with pytest.raises(ConfigError) as refusal:
            load(path, model)
        assert repr(name) in str(refusal.value)


def repack(model, change):
    """Change the bytes of the first packed state, and return the name of its series."""
    name, fit = next((name, fit) for name, fit in model["series"].items() if "state" in fit)
    content = zlib.decompress(base64.b64decode(fit["state"]["model"]))
    if fit["detector"] == "hotelling":
        group, channels, matrices = msgspec.msgpack.decode(content)
        content = msgspec.msgpack.encode([group, change(channels), matrices])
    else:
        content = change(content)
    fit["state"]["model"] = base64.b64encode(zlib.compress(content)).decode()
    return name


@pytest.mark.parametrize("detector", ["auto", "hotelling"])
def test_state_that_was_changed_and_compressed_again_is_refused(fits, tmp_path, detector):
    model = copy.deepcopy(fits[detector])
    name = repack(model, lambda old: old[:-99] + bytes([old[-99] ^ 1]) + old[-98:])
    with pytest.raises(ConfigError, match=f"{name!r}.*damaged"):
        load(tmp_path / "model.json", model)


@pytest.mark.parametrize("byte", [b"\xff", b"\x7f"])
@pytest.mark.parametrize("source", ["auto", "hotelling", "release 0.1.0"])
def test_impossible_state_is_refused_without_a_checksum(fits, tmp_path, source, byte):
    model = copy.deepcopy(fits.get(source)) or json.loads(RELEASED.read_text())
    for fit in model["series"].values():
        fit.get("state", {}).pop("checksum", None)
    load(path := tmp_path / "model.json", model)
    name = repack(model, lambda old: byte * len(old))
    with pytest.raises(ConfigError, match=f"model.json: series {name!r}.*damaged"):
        load(path, model)
    assert repr(name) in monitor("check", "--model", path, status=2).out


def test_a_running_monitor_outlives_a_bad_file_that_check_refuses(data, fits, tmp_path):
    feed, path, log = tmp_path / "pump.csv", tmp_path / "model.json", tmp_path / "log"
    feed.write_text(data.read_text())
    path.write_text(json.dumps(model := fits["normal"]))
    words = [feed, "--follow", "--model", path, "--listen", "off"]
    with (
        log.open("w") as stderr,
        running("run", *words, stdout=subprocess.PIPE, stderr=stderr) as run,
    ):
        wait_for(lambda: "Keeping state" in log.read_text())
        damaged = {"unseen": {"detector": "auto", "state": {"version": 99}}}
        for count, change in enumerate([{"alpha": 5}, {"series": damaged}], 1):
            path.write_text(json.dumps(model | change))
            wait_for(lambda count=count: log.read_text().count("Reload failed") >= count)
            assert str(path) in monitor("check", "--model", path, status=2).out
        with feed.open("a") as file:
            file.write(rows([(99, 50)], 900))
        assert json.loads(run.stdout.readline())["value"] == 99
    assert "Reloaded" not in log.read_text()
