"""Going through everything that the settings name."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from monitor.cli.check import files, kafka, prometheus, services, windows
from monitor.cli.check.findings import Finding, attempt
from monitor.cli.check.sample import Sample
from monitor.clients.kafka.address import SCHEME
from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.files import url_scheme
from monitor.core.text import counted
from monitor.delivery.outbox import PAGERS, setting_of, targets
from monitor.delivery.sinks import sink_kind
from monitor.sources import read_all, source_kind
from monitor.state.model_file import load_policy
from monitor.state.sqlite.folder import state_folder

Probe = tuple[str, Callable[[], str]]


class Checklist:
    def __init__(self, settings: Settings, sample_size: int) -> None:
        self._settings = settings
        self._targets = targets(settings)
        self._on_kafka = url_scheme(settings.running.input or "") == SCHEME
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
        self.policy = policy = load_policy(self._settings)
        self.sample.rehearse(policy)
        found = f"detector {policy.detector}, {counted(len(policy.detection.rules), 'rule')}"
        if policy.model:
            found += f", {counted(len(policy.model.series), 'series')} in {policy.detection.model}"
        return found

    def _services(self) -> Iterator[Probe]:
        paging, observing = self._settings.paging, self._settings.observing
        for url in paging.peers:
            yield "alertmanager", partial(services.check_alertmanager, url, paging)
        for hook in paging.webhooks:
            yield "webhook", partial(services.check_webhook, hook.url)
        if observing.listen:
            yield "listen", partial(services.check_listen, observing)

    def _data(self) -> Iterator[Finding]:
        settings, running, decodable = self._settings, self._settings.running, True
        if url := settings.reading.schema_registry:
            yield (registry := attempt("registry", partial(services.check_registry, url)))
            decodable = not registry.status
        if not running.input:
            yield Finding("input", "none is named, so no sample was read", warning=True)
        else:
            yield (source := attempt("input", partial(self._input, running.input, decodable)))
            if source.status and self._on_kafka:
                yield Finding("state", "not checked, and nor were the targets", warning=True)
                return
        if self.sample.was_read:
            yield attempt("sample", self.sample.summary)
        if self.policy:
            yield from windows.findings(self.sample.windowed(self.policy))
            yield from self.sample.mismatches(self.policy)
            yield from self._state(self.policy)
        for queue, target in self._targets.items():
            if setting_of(queue) not in PAGERS:
                yield attempt(setting_of(queue), partial(self._target, target))

    def _input(self, address: str, decodable: bool) -> str:
        if (kind := source_kind(address)) == "file":
            return files.check_input(self._settings, self.sample)
        if self._on_kafka:
            self._targets = kafka.routes(self._settings).targets
            return kafka.check_input(self._settings, self.sample if decodable else None)
        if kind.startswith("prometheus"):
            return prometheus.check_input(self._settings, self.sample)
        self.sample.take(read_all([address], self._settings))
        return f"{kind} was read"

    def _state(self, policy: Policy) -> Iterator[Finding]:
        if self._on_kafka:
            yield attempt("state", partial(kafka.check_state, policy))
        elif folder := state_folder(self._settings.running):
            yield attempt("state", partial(files.check_state, folder, policy))

    def _target(self, target: str) -> str:
        if (kind := sink_kind(target)) == SCHEME:
            return kafka.check_target(target, self._settings)
        return f"{kind} was not tried" if "://" in kind else files.check_target(target)
