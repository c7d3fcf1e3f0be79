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


@pytest.fixture(params=["normal", "auto", "normal after a stage"])
def detector(request):
    if "stage" in request.param:
        request.getfixturevalue("mean_stage")
    return request.param.split()[0]
