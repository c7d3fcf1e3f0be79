"""The kinds of input, by the scheme of their address."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pkgutil import resolve_name

from monitor.config import Settings
from monitor.core.batch import Batch
from monitor.core.errors import ConfigError
from monitor.core.files import url_scheme
from monitor.sources.base import Advance, Source

SOURCES = {
    "file": "monitor.sources.local:Local",
    "kafka://": "monitor.sources.kafka:KafkaSource",
    "prometheus://": "monitor.sources.prometheus.source:Prometheus",
    "prometheus+https://": "monitor.sources.prometheus.source:Prometheus",
}
"""Imported on first use. The keys are stored."""


def source_kind(address: str) -> str:
    kind = url_scheme(address) or "file"
    if kind not in SOURCES:
        # The rest of the address is not quoted, since it may hold a password.
        known = " or ".join(each for each in SOURCES if "://" in each)
        raise ConfigError(f"unknown scheme {kind}; an input is a file, - or begins with {known}")
    return kind


def source_class(kind: str) -> type[Source]:
    found: type[Source] = resolve_name(SOURCES[kind])
    return found


def read_all(
    addresses: Sequence[str], settings: Settings, advance: Advance = lambda *_: None
) -> Iterator[Batch]:
    """Read inputs of any kinds to their ends, in order."""
    for kind, group in [(kind, list(group)) for kind, group in groupby(addresses, source_kind)]:
        yield from source_class(kind).read_all(group, settings, advance)
