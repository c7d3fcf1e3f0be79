"""Going through everything that the settings name."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from monitor.cli.check import files, services
from monitor.cli.check.findings import Finding, attempt
from monitor.cli.check.sample import Sample
from monitor.clients.kafka.address import is_kafka
from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.text import counted
from monitor.state.sqlite.folder import state_folder

Probe = tuple[str, Callable[[], str]]


class Checklist:
    def __init__(self, settings: Settings, sample_size: int) -> None:
        self._settings = settings
        self._alerts = settings.running.alerts or "-"
        self.sample = Sample(sample_size)
        self.policy: Policy | None = None

    def findings(self) -> Iterator[Finding]:
        # Side by side, so that several dead services cost one timeout.
        with ThreadPoolExecutor(8) as pool:
            pending = [pool.submit(attempt, *probe) for probe in self._services()]
            yield attempt("detection", self._load_policy)
            yield from self._data()
            yield from (future.result() for future in pending)

    def _load_policy(self) -> str:
        self.policy = policy = Policy.load(self._settings)
        found = f"detector {policy.detector}, {counted(len(policy.detection.rules), 'rule')}"
        if policy.model:
            found += f", {counted(len(policy.model.series), 'series')} in {policy.detection.model}"
        return found

    def _services(self) -> Iterator[Probe]:
        paging, observing = self._settings.paging, self._settings.observing
        for url in paging.peers:
            yield "alertmanager", partial(services.check_alertmanager, url, paging)
        if paging.webhook:
            yield "webhook", partial(services.check_webhook, paging)
        if observing.listen:
            yield "listen", partial(services.check_listen, observing)

    def _data(self) -> Iterator[Finding]:
        settings, running, decodable = self._settings, self._settings.running, True
        if url := settings.reading.schema_registry:
            yield (registry := attempt("registry", partial(services.check_registry, url)))
            decodable = not registry.status
        if not running.input:
            yield Finding("input", "none is named, so no sample was read", warning=True)
        elif is_kafka(running.input):
            yield (source := attempt("input", partial(self._topic, decodable)))
            if source.status:
                yield Finding("state", "not checked, and nor were the targets", warning=True)
                return
        else:
            yield attempt("input", partial(files.check_input, settings, self.sample))
        if self.sample.was_read:
            yield attempt("sample", self.sample.summary)
        if self.policy:
            yield from self.sample.mismatches(self.policy)
            yield from self._state(self.policy)
        for route, target in (("alerts", self._alerts), ("rejects", running.rejects)):
            if target:
                yield attempt(route, partial(self._target, target))

    def _topic(self, decodable: bool) -> str:
        from monitor.cli.check import kafka

        self._alerts = kafka.alerts_target(self._settings)
        return kafka.check_input(self._settings, self.sample if decodable else None)

    def _state(self, policy: Policy) -> Iterator[Finding]:
        if is_kafka(self._settings.running.input):
            from monitor.cli.check import kafka

            yield attempt("state", partial(kafka.check_state, policy))
        elif folder := state_folder(self._settings.running):
            yield attempt("state", partial(files.check_state, folder, policy))

    def _target(self, target: str) -> str:
        if is_kafka(target):
            from monitor.cli.check import kafka

            return kafka.check_target(target, self._settings)
        return files.check_target(target)
