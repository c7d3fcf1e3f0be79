"""A detector's model as the `state` of a fit: versioned, checksummed, compressed and in Base64."""

import base64
import zlib
from typing import Any

from monitor.core.errors import ConfigError


def pack_state(content: bytes, version: int, **fields: Any) -> dict[str, Any]:
    model = base64.b64encode(zlib.compress(content)).decode()
    return {"version": version, **fields, "model": model, "checksum": zlib.crc32(content)}


def unpack_state(state: dict[str, Any], detector: str, version: int, largest: int) -> bytes:
    if state.get("version") != version:
        raise ConfigError(
            f"the model's `{detector}` state has version {state.get('version')!r}, "
            f"and this release reads {version}; run `monitor fit` again"
        )
    inflater = zlib.decompressobj()
    try:
        content = inflater.decompress(base64.b64decode(state["model"]), largest)
    except (KeyError, TypeError, ValueError, zlib.error) as error:
        raise damaged(detector) from error
    # zlib's own checksum would pass what was changed and compressed again. Older files have none.
    if not inflater.eof or state.get("checksum") not in (None, zlib.crc32(content)):
        raise damaged(detector)
    return content


def damaged(detector: str) -> ConfigError:
    return ConfigError(f"the model's `{detector}` state is damaged; run `monitor fit` again")
