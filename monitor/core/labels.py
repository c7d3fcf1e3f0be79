"""Label names that Prometheus and Alertmanager take."""

import re
from collections.abc import Mapping


def with_safe_labels(fixed: Mapping[str, str], labels: Mapping[str, str]) -> dict[str, str]:
    """`fixed`, and then `labels` under valid names. None displaces another.

    >>> with_safe_labels({"kind": "limit"}, {"k8s.pod": "a", "2nd": "b", "": "c", "kind": "d"})
    {'kind': 'limit', 'exported_kind': 'd', '_': 'c', '_2nd': 'b', 'k8s_pod': 'a'}
    """
    merged = dict(fixed)
    for name in sorted(labels, key=lambda name: (_safe(name) != name, name)):
        safe = _safe(name)
        while safe in merged:
            safe = f"exported_{safe}"
        merged[safe] = labels[name]
    return merged


def _safe(name: str) -> str:
    return re.sub(r"\W|^(?=\d)|^\Z", "_", name, flags=re.ASCII)
