"""A message's key as the name of a series, however it was serialised."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from monitor.formats.json import connect
from monitor.formats.json.text import load_json
from monitor.formats.limits import FRAME, RecordError
from monitor.formats.records.rows import name_text

_MOST_KEYS = 1 << 20
_STRUCT = re.compile(r"Struct\{(.*)\}")


def is_framed(content: bytes) -> bool:
    return len(content) > FRAME and content[0] == 0 and any(content[1:FRAME])


def key_text(key: bytes, as_json: Callable[[bytes], bytes] | None = None) -> str:
    """
    >>> key_text(b"pump-7"), key_text(b'{"id":7}'), key_text((7).to_bytes(8))
    ('pump-7', '7', '7')
    """
    if is_framed(key):
        with suppress(RecordError):
            if as_json:
                return _spelt(load_json(as_json(key)))
            if key[FRAME] in b'{"':
                return _spelt(load_json(key[FRAME:]))
    try:
        text = key.decode()
    except UnicodeError:
        text = "\0"
    if re.search(r"[\x00-\x08\x0e-\x1f]", text):
        return str(int.from_bytes(key, signed=True)) if len(key) in (2, 4, 8) else key.hex()
    if text[:1] in ("{", '"'):
        with suppress(RecordError):
            return _spelt(load_json(key))
    if struct := _STRUCT.fullmatch(text):  # as Connect's StringConverter writes one
        return _spelt(dict(pair.partition("=")[::2] for pair in struct[1].split(",")))
    return text


def _spelt(content: Any) -> str:
    if isinstance(content, dict) and "payload" in content and connect.is_envelope(content):
        content = connect.payload(content)
    if not isinstance(content, dict):
        return name_text(content)
    if len(content) == 1:
        return _spelt(*content.values())
    return "{" + ",".join(f"{key}={_spelt(content[key])}" for key in sorted(content)) + "}"


class KeyLines(dict[bytes | None, bytes]):
    """Each key as a line for the kernel, which declines one that holds a control character."""

    def __init__(self, text_of: Callable[[bytes], str]) -> None:
        self._text_of = text_of

    def __missing__(self, key: bytes | None) -> bytes:
        if len(self) >= _MOST_KEYS:
            self.clear()
        line = self[key] = self._text_of(key).encode().replace(b"\n", b"\1") if key else b""
        return line
