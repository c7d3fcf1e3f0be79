"""Reading and writing the model file."""

from pathlib import Path

import msgspec

from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.errors import ConfigError, StateError
from monitor.core.files import write_atomically
from monitor.core.model import Model
from monitor.detect.model_check import check_model
from monitor.detect.scorer import check_detectors
from monitor.state.migrations import MODEL_FILE


def load_model(path: Path) -> Model:
    try:
        return MODEL_FILE.decode(path.read_text("utf-8-sig"), Model, codec=msgspec.json)
    except StateError as error:
        raise ConfigError(f"{path}: {error}, or fit again") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    except OSError as error:
        raise ConfigError(f"cannot read model {path}: {error.strerror}") from error
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise ConfigError(f"{path} is not a model file ({error}); run `monitor fit`") from error


def save_model(model: Model, path: Path) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(model), indent=0) + b"\n")


def load_policy(settings: Settings) -> Policy:
    """Read the model file that the settings name, and check that detection can start."""
    path = settings.detection.model
    policy = Policy(settings, load_model(Path(path)) if path else None)
    check_detectors(Policy(settings))
    try:
        check_model(policy)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    policy.check_thresholds()
    return policy
