from importlib import import_module
from pathlib import Path

import pytest

BACKENDS = sorted(
    path.stem.removesuffix("_harness") for path in Path(__file__).parent.glob("*_harness.py")
)


@pytest.fixture(params=BACKENDS)
def harness(request, tmp_path):
    module = import_module(f"tests.contract.{request.param}_harness")
    with module.make_harness(request, tmp_path) as made:
        yield made


@pytest.fixture(params=["normal", "auto", "normal in windows"])
def detector(request, monkeypatch):
    if "windows" in request.param:
        monkeypatch.setenv("MONITOR_WINDOW", "2m")
    return request.param.split()[0]
