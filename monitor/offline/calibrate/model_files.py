"""The model that a calibration starts from, the one that it replaces, and the copy for rollback."""

import logging
import shutil
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from monitor.config import Settings
from monitor.config.policy import Policy, same_scale
from monitor.core.errors import ConfigError
from monitor.core.files import write_atomically
from monitor.core.model import Model
from monitor.state.model_file import load_model, save_model

log = logging.getLogger(__name__)


def previous_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.previous")


def judges_alike(old: Model | None, new: Model) -> bool:
    return old is not None and replace(old, calibration=None) == replace(new, calibration=None)


class ModelFiles:
    """A `published` model has taken the place of the monitor's files, and does so here too."""

    def __init__(self, settings: Settings, output: Path | None, published: Model | None) -> None:
        self._output = output
        self._occupied = bool(output and output.is_file() and output.stat().st_size)
        self.replaced: Model | None = None
        if output and self._occupied:
            with suppress(ConfigError):
                self.replaced = load_model(output)

        start, named = self.replaced, settings.detection.model
        # A config may name the model that its first calibration is about to write.
        is_first = (
            named and output and not self._occupied and Path(named).resolve() == output.resolve()
        )
        if published and "model" not in settings.overrides:
            start = published
            log.info("Starting from the published model, whose fits are kept")
        elif named and not is_first:
            start = load_model(Path(named))
        elif start:
            log.info("Starting from %s, whose fits are kept", output)
        detector = Policy(settings, start).detector
        suits = start and same_scale(start.detector, detector)
        self.start = start if start and suits else Model(detector=detector)
        in_file = self.replaced if self.replaced and not self.objection() else self.start
        self.in_force = published or in_file

    def objection(self) -> str | None:
        if self._occupied and not self.replaced:
            return f"{self._output} is not a model file that this release reads; write to another"
        if self.replaced and self.replaced.detector != self.start.detector:
            return (
                f"{self._output} is for the detector {self.replaced.detector}, and a running "
                f"monitor cannot change to {self.start.detector}; write to another file"
            )
        return None

    def save(self, model: Model, output: Path) -> Path | None:
        """Return where the file that was replaced is kept."""
        previous = previous_path(output) if self._occupied else None
        if previous:
            write_atomically(previous, output.read_bytes())
            shutil.copymode(output, previous)
        save_model(model, output)
        return previous
