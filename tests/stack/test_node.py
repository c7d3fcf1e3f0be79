"""A real node exporter, Prometheus and the monitor, from the shipped config files."""

import json
import re
import time
from contextlib import ExitStack

import pytest

from monitor.config import load_settings
from tests.support.command import free_port, running, wait_for
from tests.support.prometheus_history import History, backfill
from tests.support.services import CONFIG, ask, fetch, node_exporter, program, prometheus, succeed


def test_each_query_gives_series_and_their_bands_join_the_source_metric(tmp_path):
    port, listen, now = free_port(), f"127.0.0.1:{free_port()}", int(time.time())
    host, folder = f"127.0.0.1:{port}", tmp_path / "prometheus"
    folder.mkdir()
    made = History(now - 100, 1, 100)  # So that one series has a band from the start.
    for metric, level in (("MemAvailable", 500), ("MemTotal", 1000)):
        made.add(f"node_memory_{metric}_bytes", level, instance=host, job="node")
    backfill(folder, made.exposition())
    board = json.loads((CONFIG / "grafana/dashboards/source.json").read_text())
    *boxes, picker = board["templating"]["list"]
    chosen = {box["name"]: box["query"] for box in boxes} | {"value": host}

    def interpolated(text):
        return re.sub(r"\$\{(\w+):raw\}", lambda variable: chosen[variable[1]], text)

    def results(expression):
        return ask(url, "query", query=interpolated(expression))["result"]

    with ExitStack() as stack:
        stack.enter_context(node_exporter(tmp_path, port))
        jobs = {"node": [host], "monitor-node": [listen]}
        url = stack.enter_context(prometheus(folder, jobs, f"http://127.0.0.1:{free_port()}", 5))
        words = ["-c", CONFIG / "node.yaml", "--step", "1s", "--delay", "1s", "--since", "10m"]
        words += ["--listen", listen, "--detector", "normal"]
        stack.enter_context(running("run", url.replace("http", "prometheus"), *words))

        def watched():
            infos = results(f'monitor_series_info{{job="node", instance="{host}"}}')
            return {info["metric"]["series"].partition("{")[0] for info in infos}

        # A container may have no disk or network device of its own.
        names = set(load_settings({}, CONFIG / "node.yaml", {}).prometheus.queries)
        sources = {"disk_percent": 'node_filesystem_readonly{fstype=~"ext4|xfs|btrfs"} == 0'}
        sources["disk_busy_percent"] = "node_disk_io_time_seconds_total"
        sources["network_in_mbit"] = 'node_network_receive_bytes_total{device=~"e.*"}'
        sources["network_out_mbit"] = sources["network_in_mbit"]
        wait_for(lambda: results("node_load5"))
        names -= {name for name, source in sources.items() if not results(source)}
        wait_for(lambda: watched() >= names)

        for target in (target for panel in board["panels"] for target in panel["targets"]):
            (line,) = wait_for(lambda target=target: results(target["expr"]))
            assert line["metric"].items() >= {"job": "node", "instance": host}.items()
        selector, label = re.fullmatch(r"label_values\((.*), (.*)\)", picker["query"]).groups()
        offered = ask(
            url, f"label/{interpolated(label)}/values", **{"match[]": interpolated(selector)}
        )
        assert offered == [host]
        (gap,) = results(
            "${source:raw} - on (job, instance) (monitor_series_value * on (series) group_right "
            'monitor_series_info{series=~"memory_percent.*"})'
        )
        assert float(gap["value"][1]) == pytest.approx(0, abs=50)
        assert results('monitor_lag_seconds{query="memory_percent"}')
        metrics = fetch(f"http://{listen}/metrics")
        assert succeed(program("promtool"), "check", "metrics", input=metrics) == ""
