"""A joint model in a model file."""

from typing import Any

import msgspec

from monitor.detect.detectors.bounds import CHANNEL_RANGES, COUNT, Bounds
from monitor.detect.detectors.hotelling.layout import (
    CHANNEL,
    DRIVEN,
    GROUP,
    MAX_CHANNELS,
    MODE_COUNT,
    SAMPLES,
    SEASONAL,
    VERSION,
)
from monitor.detect.detectors.hotelling.storage import Joint
from monitor.detect.detectors.packing import damaged, pack_state, unpack_state

_LARGEST = 8 << 20
"""Bytes. A model of `MAX_CHANNELS` has under half as many."""
_MODES = 0, MODE_COUNT - 1
_GROUP = Bounds(GROUP, {"records": COUNT, "mode": _MODES, "setting": _MODES})
_CHANNEL = Bounds(
    CHANNEL,
    CHANNEL_RANGES
    | {"kind": (SEASONAL, DRIVEN), "steps.count": (0, MODE_COUNT), "steps.size": (0, SAMPLES)},
)


def pack(joint: Joint) -> dict[str, Any]:
    names, *parts = joint.encode()
    return pack_state(msgspec.msgpack.encode(parts), VERSION, channels=list(names))


def unpack(state: dict[str, Any]) -> Joint:
    content = unpack_state(state, "hotelling", VERSION, _LARGEST)
    try:
        names = msgspec.convert(state["channels"], list[str])[: MAX_CHANNELS + 1]
        parts = msgspec.msgpack.decode(content, type=tuple[bytes, bytes, bytes])
        joint = Joint.decode((names, *parts))
        is_whole = len(names) <= MAX_CHANNELS
        is_possible = _GROUP.admit(parts[0]) and _CHANNEL.admit(parts[1])
        if not (is_whole and is_possible and 0 <= joint.group["lead"][0] <= len(names)):
            raise ValueError(names)
    except (KeyError, TypeError, ValueError, msgspec.MsgspecError) as error:
        raise damaged("hotelling") from error
    return joint
