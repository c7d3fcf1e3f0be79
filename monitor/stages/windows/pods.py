"""Series that keep their pod's name, and the workloads that they belong to."""

import re

from monitor.config.statistic_rules import POD_LABELS
from monitor.core.batch import Identity
from monitor.core.family_names import family_name

_GENERATED = re.compile(r".+-(?:[0-9a-f]{5,10}|[0-9b-df-hj-np-tv-z]{5,10})-[0-9b-df-hj-np-tv-z]{5}")
"""As a Deployment names its pods."""


def with_pod_label(identity: Identity, series_fields: tuple[str, ...]) -> Identity:
    """A series that one field names has no labels, by which to tell that it is a pod."""
    is_named_so = len(series_fields) == 1 and series_fields[0] in POD_LABELS
    if identity.labels or not (is_named_so or _GENERATED.fullmatch(identity.entity)):
        return identity
    return identity._replace(labels={"pod": identity.entity})


def workload(name: str, identity: Identity) -> tuple[str, Identity] | None:
    """
    >>> name, labels = "p99{pod=api-7d9f8-x2k4q,site=a1}", {"pod": "api-7d9f8-x2k4q", "site": "a1"}
    >>> workload(name, Identity(labels, name, "value"))[0]
    'p99{pod=api*,site=a1}'
    """
    labels, entity, channel = identity
    if (key := next((each for each in labels if each in POD_LABELS), None)) is None:
        return None
    pod = labels[key]
    family = own if "*" in (own := family_name(pod)) else "*"
    head, brace, rest = entity.partition("{")
    rest = family_name(rest.replace(f"{key}={pod}", f"{key}={family}"))
    whole = (family if head == pod else head) + brace + rest
    if whole == entity:
        return None
    kept = {each: text for each, text in labels.items() if _is_shared(f"{each}={text}")}
    return whole + name.removeprefix(entity), Identity(kept | {key: family}, whole, channel)


def _is_shared(pair: str) -> bool:
    return family_name(pair) == pair
