"""Which series a channel's name stands for, from the view of another series of the device."""

from collections.abc import Iterable

from monitor.config.conditions import SEPARATOR, names_state
from monitor.core.batch import Identity


def state_names(name: str, identity: Identity, channel: str) -> list[str]:
    """The names that `channel` could have, the likeliest first.

    >>> state_names("flow{pump=7}", Identity({"pump": "7"}, "flow{pump=7}", "value"), "on")
    ['flow{pump=7}.on', 'on{pump=7}', 'on']
    >>> state_names("p7_flow", Identity({}, "all", "p7_flow"), "on")
    ['p7_flow.on', 'p7_on', 'on']
    """
    head, brace, rest = name.partition("{")
    own = identity.entity if name.startswith(identity.entity) else name
    names = [f"{own}.{channel}"]
    if brace and not head:
        pairs = identity.labels.items()
        names += [name.replace(f"{key}={text}", f"{key}={channel}") for key, text in pairs]
    stems = [head[: found.end()] for found in SEPARATOR.finditer(head)]
    # Where a field names the device, a part of that name is no device.
    if own == name or brace:
        names += [f"{stem}{channel}{brace}{rest}" for stem in (*reversed(stems), "")]
    return list(dict.fromkeys([*names, channel]))


def may_be_state(name: str, identity: Identity, channels: Iterable[str]) -> bool:
    """Whether `state_names` could give this name."""
    head = name.partition("{")[0]
    texts = (name, head, *(() if head else identity.labels.values()))
    return any(names_state(text, channels) for text in texts)


def may_serve_others(name: str, identity: Identity, channels: Iterable[str]) -> bool:
    """Whether a series of another `device` could take this one for its state."""
    is_field = any(name == f"{identity.entity}.{channel}" for channel in channels)
    return name in channels or not (is_field or "{" in name)


def device(name: str, identity: Identity) -> str:
    """What a series has in common with its states, short of those that serve every device."""
    head, brace, rest = identity.entity.partition("{")
    if brace:
        return brace + rest if head else ""
    if name != identity.entity and name.startswith(identity.entity):
        return identity.entity
    return name[: max(name.rfind("."), name.rfind("/"), 0)]
