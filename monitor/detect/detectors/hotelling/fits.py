"""A joint model in a model file."""

import base64
import zlib
from typing import Any

import msgspec

from monitor.core.errors import ConfigError
from monitor.detect.detectors.hotelling.layout import MAX_CHANNELS, MODE_COUNT, VERSION
from monitor.detect.detectors.hotelling.storage import Joint

_LARGEST = 8 << 20
"""Bytes. A model of `MAX_CHANNELS` has under half as many."""


def pack(joint: Joint) -> dict[str, Any]:
    names, *parts = joint.encode()
    model = base64.b64encode(zlib.compress(msgspec.msgpack.encode(parts))).decode()
    return {"version": VERSION, "channels": list(names), "model": model}


def unpack(state: dict[str, Any]) -> Joint:
    if state.get("version") != VERSION:
        raise ConfigError(
            f"the model's `hotelling` state has version {state.get('version')!r}, "
            f"and this release reads {VERSION}; run `monitor fit` again"
        )
    try:
        names = msgspec.convert(state["channels"], list[str])[: MAX_CHANNELS + 1]
        inflater = zlib.decompressobj()
        content = inflater.decompress(base64.b64decode(state["model"]), _LARGEST)
        parts = msgspec.msgpack.decode(content, type=tuple[bytes, bytes, bytes])
        joint = Joint.decode((names, *parts))
        is_whole = inflater.eof and len(names) <= MAX_CHANNELS
        mode, lead = joint.group["mode"][0], joint.group["lead"][0]
        if not (is_whole and 0 <= mode < MODE_COUNT and 0 <= lead <= len(names)):
            raise ValueError(names)
    except (KeyError, TypeError, ValueError, zlib.error, msgspec.MsgspecError) as error:
        damaged = "the model's `hotelling` state is damaged; run `monitor fit` again"
        raise ConfigError(damaged) from error
    return joint
