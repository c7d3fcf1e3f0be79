import gzip
import json

import pytest

from monitor.state.sqlite.folder import DATABASE, VERSION
from tests.contract.driver import SERIES, Run
from tests.state.sqlite.sample import FLAGS, TEXT, sample_path


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_state_saved_by_an_earlier_run_elsewhere_is_resumed(version, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "state").mkdir()
    (tmp_path / "state" / DATABASE).write_bytes(gzip.decompress(sample_path(version).read_bytes()))
    (tmp_path / "feed.jsonl").write_bytes(TEXT)
    with Run(FLAGS, "auto") as run:
        run.finish()
        found = [run.engine.explain(name) for name in SERIES]
    assert (run.replayed, run.read) == (2 * 3, 47 * 3)
    assert [each["detector"] for each in found] == ["auto", "normal", "auto"]
    assert [each["readings"] for each in found] == [900] * 3
    assert [each["model"]["mean"] for each in found] == pytest.approx([50] * 3, abs=0.5)
    firing, resolved = map(json.loads, (tmp_path / "alerts.jsonl").read_text().splitlines())
    assert (firing["status"], resolved["status"]) == ("firing", "resolved")
    assert firing["id"] == resolved["id"]
