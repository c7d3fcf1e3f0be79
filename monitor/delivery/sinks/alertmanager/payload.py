"""A notification as Alertmanager's v2 API takes it."""

import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from monitor.core.alert import Alert
from monitor.delivery.sinks.alertmanager.notifications import LEASE, Notification

_DETAILS = ("id", "since", "value", "expected", "low", "high", "score", "threshold")
_END_DETAILS = ("reason", "duration", "peak", "peak_score")


def postable(notification: Notification, now: float, graph_url: str | None) -> dict[str, Any]:
    alert, end = notification.alert, notification.end
    annotations = {"summary": alert.summary, **_details(alert, _DETAILS)}
    if end and end.status == "resolved":
        annotations |= {"outcome": end.summary, **_details(end, _END_DETAILS)}
    ends = notification.resolved or now + LEASE
    body = {
        "labels": labels_of(alert),
        "annotations": annotations,
        # Not the reading's time: Alertmanager skips `group_wait` for an alert that began earlier,
        # and the first series behind a dead gateway would be a notification of its own.
        "startsAt": datetime.fromtimestamp(min(notification.started, ends), UTC),
        "endsAt": datetime.fromtimestamp(ends, UTC),
    }
    if graph_url:
        body["generatorURL"] = graph_url.strip().replace("{series}", quote(alert.series, safe=""))
    return body


def labels_of(alert: Alert) -> dict[str, str]:
    """The alert's labels under names that every Alertmanager takes. None displaces another."""
    labels = {
        "alertname": f"Series{alert.kind.title()}",
        "series": alert.series,
        "kind": alert.kind,
    }
    for name in sorted(alert.labels, key=lambda name: (_safe(name) != name, name)):
        safe = _safe(name)
        while safe in labels:
            safe = f"exported_{safe}"
        labels[safe] = alert.labels[name]
    return labels


def _safe(name: str) -> str:
    """
    >>> _safe("k8s.pod"), _safe("2nd"), _safe("")
    ('k8s_pod', '_2nd', '_')
    """
    return re.sub(r"\W|^(?=\d)|^\Z", "_", name, flags=re.ASCII)


def _details(alert: Alert, names: tuple[str, ...]) -> dict[str, str]:
    values = {name: getattr(alert, name) for name in names}
    return {
        name: f"{value:.10g}" if isinstance(value, float) else str(value)
        for name, value in values.items()
        if value is not None
    }
