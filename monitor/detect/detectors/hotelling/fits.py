"""A joint model in a model file."""

from typing import Any

import msgspec

from monitor.detect.detectors.hotelling.layout import MAX_CHANNELS, MODE_COUNT, VERSION
from monitor.detect.detectors.hotelling.storage import Joint
from monitor.detect.detectors.packing import damaged, pack_state, unpack_state

_LARGEST = 8 << 20
"""Bytes. A model of `MAX_CHANNELS` has under half as many."""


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
        mode, lead = joint.group["mode"][0], joint.group["lead"][0]
        if not (is_whole and 0 <= mode < MODE_COUNT and 0 <= lead <= len(names)):
            raise ValueError(names)
    except (KeyError, TypeError, ValueError, msgspec.MsgspecError) as error:
        raise damaged("hotelling") from error
    return joint
