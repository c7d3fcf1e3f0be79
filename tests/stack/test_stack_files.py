"""The shipped files, as far as they can be checked without a Docker engine or Grafana."""

import json
import re
import shutil
import subprocess
import sys
from urllib.request import urlopen

import pytest
import yaml

from monitor.config import load_settings
from monitor.config.section import Duration
from tests.support.command import free_port, wait_for
from tests.support.services import CONFIG, ROOT, fetch, program, succeed


def test_prometheus_takes_its_config_and_the_rules_pass_their_cases():
    succeed(program("promtool"), "check", "config", CONFIG / "prometheus/prometheus.yml")
    succeed(program("promtool"), "test", "rules", CONFIG / "prometheus/rules.test.yml")


def test_the_rules_use_documented_metrics_and_each_has_a_case():
    rules, cases = ((CONFIG / f"prometheus/rules{end}.yml").read_text() for end in ("", ".test"))
    documented = re.findall(r"monitor_\w+", (ROOT / "docs/metrics.md").read_text())
    assert set(re.findall(r"monitor_\w+", rules)) <= set(documented)
    assert set(re.findall(r"alert: (\w+)", rules)) == set(re.findall(r"Monitor\w+", cases))


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        (["kind=anomaly", "severity=warning"], "chat"),
        (["kind=anomaly", "severity=critical"], "on-call"),
        (["kind=silent", "severity=warning"], "on-call"),
    ],
)
def test_routing(labels, receiver):
    expected = f"--verify.receivers={receiver}"
    config = f"--config.file={CONFIG / 'alertmanager/alertmanager.yml'}"
    succeed(program("amtool"), "config", "routes", "test", config, expected, *labels)


def test_the_stack_fires_long_enough_for_its_own_routing():
    routing = (CONFIG / "alertmanager/alertmanager.yml").read_text()
    waits = map(Duration.parse, re.findall(r"group_(?:wait|interval): (\w+)", routing))
    assert load_settings({}, CONFIG / "stack.yaml", {}).paging.shortest_page > max(waits)


def test_the_stand_in_pager_prints_a_notification():
    port, notes = free_port(), {"summary": "pump-7 is high"}
    alert = {"status": "firing", "annotations": notes, "generatorURL": "link"}
    body = json.dumps({"receiver": "chat", "status": "firing", "alerts": [alert]}).encode()
    command = [sys.executable, CONFIG / "alertmanager/pager.py", "127.0.0.1", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as pager:
        try:
            wait_for(lambda: fetch(f"http://127.0.0.1:{port}") == "")
            urlopen(f"http://127.0.0.1:{port}", body).close()
        finally:
            pager.kill()
        assert pager.stdout.read() == "chat: firing (1)\n  pump-7 is high  link\n"


def test_the_dashboards_are_current_and_use_the_provisioned_source(tmp_path):
    succeed(sys.executable, CONFIG / "grafana/generate.py", tmp_path)
    provisioned = (CONFIG / "grafana/provisioning/datasources/prometheus.yml").read_text()
    (source,) = yaml.safe_load(provisioned)["datasources"]
    for name in ("data.json", "health.json", "source.json"):
        text = (CONFIG / "grafana/dashboards" / name).read_text()
        assert text == (tmp_path / name).read_text(), "run python config/grafana/generate.py"
        panels = json.loads(text)["panels"]
        assert {panel["datasource"]["uid"] for panel in panels} == {source["uid"]}
        assert all(panel["gridPos"]["x"] + panel["gridPos"]["w"] <= 24 for panel in panels)


def compose():
    if shutil.which("docker"):
        plugin = subprocess.run(["docker", "compose", "version"], capture_output=True)
        if plugin.returncode == 0:
            return ["docker", "compose"]
    return [program("docker-compose")]


def test_compose_takes_the_file_and_it_is_pinned_private_and_scalable():
    services = json.loads(succeed(*compose(), "config", "--format", "json", cwd=ROOT))["services"]
    for name, service in services.items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert "healthcheck" in service or name in ("feed", "topic")
        mounted = [each["source"] for each in service.get("volumes", []) if each["type"] == "bind"]
        assert all((ROOT / source).is_dir() for source in mounted)
    assert not any(port.get("published") for port in services["monitor"]["ports"])
