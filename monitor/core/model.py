"""The model file: what `fit` and `calibrate` write, and `run` and `score` start from."""

from pathlib import Path
from typing import Any

import msgspec

from monitor.core.errors import ConfigError
from monitor.core.files import write_atomically

VERSION = 1


class SeriesFit(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """One series' model. With `n` at 0 it holds a choice of detector or threshold alone."""

    detector: str
    n: int = 0
    mean: float | None = None
    std: float | None = None
    """The maximum-likelihood deviation."""
    step: float | None = None
    """The smallest non-zero change between two readings in a row."""
    threshold: float | None = None
    state: dict[str, Any] | None = None
    """What a detector keeps besides the above, in its own terms."""
    alias: str | None = None
    """What the series is called in another shape of input: `pump` in CSV is `pump.temp` in JSON."""


class Model(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    version: int = VERSION
    detector: str
    alpha: float | None = None
    threshold: float | None = None
    """With `alpha`, the choice for series that have no threshold of their own."""
    calibration: dict[str, Any] | None = None
    series: dict[str, SeriesFit] = {}


def with_aliases(series: dict[str, SeriesFit]) -> dict[str, SeriesFit]:
    aliased = {fit.alias: fit for fit in series.values() if fit.alias}
    return aliased | series if aliased else series


class _Stamp(msgspec.Struct):
    version: int


def load_model(path: Path) -> Model:
    try:
        text = path.read_text(encoding="utf-8-sig")
        version = msgspec.json.decode(text, type=_Stamp).version
        if version > VERSION:
            raise ConfigError(
                f"model {path} has format {version}, and this release reads up to {VERSION}; "
                "upgrade monitor, or fit again"
            )
        return msgspec.json.decode(text, type=Model)
    except OSError as error:
        raise ConfigError(f"cannot read model {path}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ConfigError(f"{path} is not a model file ({error}); run `monitor fit`") from error


def save_model(model: Model, path: Path) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(model), indent=0) + b"\n")
