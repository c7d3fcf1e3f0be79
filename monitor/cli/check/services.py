"""Checking what speaks HTTP, with no request that could page anyone."""

import re

import msgspec

from monitor.cli.check.findings import CheckWarning
from monitor.clients.http import Endpoint
from monitor.config.paging import PagingSettings, url_fault
from monitor.config.running import ObserveSettings
from monitor.config.section import Duration
from monitor.core.errors import DeliveryError, MonitorError
from monitor.observe.server import Response, host_and_port, serving

_ALERTMANAGER_DEFAULTS = {"group_wait": "30s", "group_interval": "5m"}


class _Status(msgspec.Struct, rename="camel"):
    version_info: dict[str, str]
    config: dict[str, str]


def check_alertmanager(url: str, settings: PagingSettings) -> str:
    peer = Endpoint(url)
    try:
        status = msgspec.json.decode(peer.request("/api/v2/status"), type=_Status)
    except DeliveryError as error:
        raise _unreachable(peer, error) from None
    except msgspec.DecodeError:
        raise MonitorError(f"{peer.name} answers, but not as Alertmanager; check the URL") from None
    found = f"{peer.name} (version {status.version_info.get('version')})"
    wait = _longest_wait(status.config.get("original", ""))
    if wait >= settings.shortest_page:
        raise CheckWarning(
            f"{found} may wait {wait:g} s to notify, and so miss a short incident; "
            f"raise shortest_page from {settings.shortest_page:g} s to more than that"
        )
    return found


def _longest_wait(config: str) -> float:
    """Alertmanager prints its config with two spaces to a level, and without its defaults."""
    waits = re.findall(r"^ +(?:- )?group_(?:wait|interval): ([\dsmhdw]+)$", config, re.MULTILINE)
    waits += [wait for key, wait in _ALERTMANAGER_DEFAULTS.items() if f"\n  {key}:" not in config]
    return max(map(Duration.parse, waits), default=0.0)


def check_webhook(url: str) -> str:
    hook = Endpoint(url)
    if hook.proxy:
        raise CheckWarning(f"{hook.name} is behind a proxy, and was not tried")
    try:
        hook.connect()
    except DeliveryError as error:
        raise _unreachable(hook, error) from None
    return f"{hook.name} takes connections; nothing was sent, so its path and login are untried"


def check_registry(url: str) -> str:
    from monitor.clients.schema_registry import SchemaRegistry

    registry = SchemaRegistry(url, retries=0)
    if not isinstance(registry.ask(lambda client: client.get_subjects()), list):
        raise MonitorError(f"{registry.name} answers, but not as a Schema Registry; check the URL")
    return registry.name


def check_listen(settings: ObserveSettings) -> str:
    try:
        with serving(settings, lambda _: Response(b"")) as url:
            return f"{url} is free" if url else "off"
    except MonitorError:
        if _is_a_monitor(settings):
            raise CheckWarning(f"{settings.listen} is in use by a running monitor") from None
        raise


def _is_a_monitor(settings: ObserveSettings) -> bool:
    host, port = settings.address() or ("", 0)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://{host_and_port(host, port)}"
    try:
        return not url_fault(url) and b"monitor_readings_total" in Endpoint(url).request("/metrics")
    except DeliveryError:
        return False


def _unreachable(endpoint: Endpoint, error: DeliveryError) -> MonitorError:
    return MonitorError(f"cannot reach {endpoint.name}: {error}; check the URL and its login")
