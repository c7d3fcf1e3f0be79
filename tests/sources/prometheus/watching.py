"""`monitor run` in the test's process, against a server whose present the test sets."""

from dataclasses import replace

from monitor.config.policy import Policy
from monitor.config.prometheus import PrometheusSettings
from monitor.sources.prometheus.api import Server
from tests.contract.driver import Run
from tests.sources.prometheus.scene import START, time_of


class Watch:
    """Runs on one state folder, at the step of the test's choosing."""

    def __init__(self, server, folder, monkeypatch):
        self.step, self.address, self._folder = 0, server.address, folder
        monkeypatch.setattr(Server, "now", lambda _: time_of(self.step) + 30)

    def start(self, *queries, detector="normal", **flags):
        flags |= {"input": self.address, "queries": list(queries), "since": str(START)}
        return Run(flags | {"state": str(self._folder)}, detector)

    def reach(self, run, step):
        """Return what was announced on the way."""
        self.step, before = step, len(run.output.alerts)
        run.poll(0)
        run.until(lambda: (now := run.backend.status()).caught_up and not any(now.lag.values()))
        return [(alert.series, alert.kind, alert.status) for alert in run.output.alerts[before:]]


def reload(run, *queries):
    settings = replace(run.shards.policy.settings, prometheus=PrometheusSettings(queries=queries))
    run.shards.model.policy = Policy(settings)
