"""Installing outside the checkout, with each interpreter listed in `MONITOR_TEST_PYTHONS`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.detection import START, noise

pytestmark = pytest.mark.release

ROOT = Path(__file__).parents[1]
PYTHONS = os.environ.get("MONITOR_TEST_PYTHONS", sys.executable).split()


def call(*words, cwd):
    done = subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(request, tmp_path_factory):
    if request.param == "git":
        return f"git+{ROOT.as_uri()}"
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=folder)
    (wheel,) = folder.glob("*.whl")
    return wheel


# Each install compiles its kernels anew, so not every pair is tried.
@pytest.mark.parametrize(
    ("python", "source"),
    [(PYTHONS[0], "wheel"), *((each, "git") for each in PYTHONS[1:] or PYTHONS)],
    indirect=["source"],
)
def test_a_clean_install_runs_the_demo_a_fit_and_kafka(python, source, broker, tmp_path):
    call(python, "-m", "venv", "env", cwd=tmp_path)
    call("env/bin/pip", "install", "--no-compile", source, cwd=tmp_path)

    def monitor(*words):
        return call("env/bin/monitor", *words, cwd=tmp_path)

    demo = monitor("demo", "--duration", "8", "--listen", "127.0.0.1:0")
    assert json.loads(demo.splitlines()[0])["status"] == "firing"

    rows = (f"{START + 60 * minute},pump,{value}\n" for minute, value in enumerate(noise(500)))
    (tmp_path / "normal.csv").write_text("time,series,value\n" + "".join(rows))
    fitted = monitor("fit", "normal.csv", "-o", "model.json", "--json", "--report", "fit.html")
    assert json.loads(fitted)["series"]["pump"]["n"] == 500
    assert "pump" in (tmp_path / "fit.html").read_text()

    topic = broker.create()
    broker.produce(topic, [{"time": START + 30_000, "series": "pump", "value": 99}], key="pump")
    settings = ("--group", topic, "--until-idle", "2", "--listen", "off")
    monitor("run", broker.url(topic), "--model", "model.json", *settings)
    assert [alert["value"] for alert in broker.read(f"{topic}.alerts", at_least=1)] == [99]
