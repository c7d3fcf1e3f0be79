"""From a plan to the model file that carries it out."""

from dataclasses import replace as replace_settings
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.errors import ConfigError
from monitor.core.model import Model, Offsets, SeriesFit, with_aliases
from monitor.offline.calibrate.recording import Recording


class Plan(NamedTuple):
    pooled: dict[str, float]
    """By detector."""
    own: dict[int, float] = {}
    """By the number of the series, as are `offsets`."""
    offsets: dict[int, Offsets] = {}

    def without(self, series: set[int]) -> "Plan":
        return self._replace(own={n: self.own[n] for n in self.own if n not in series})


class Uncalibrated(msgspec.Struct):
    """What calibration replaced. Each one starts from here, so the same labels give one result."""

    alpha: float | None = None
    threshold: float | None = None
    detectors: dict[str, str] = {}
    """Release 0.1.0 gave some series another detector, which a new calibration takes back."""

    @classmethod
    def of(cls, model: Model) -> "Uncalibrated":
        recorded = (model.calibration or {}).get("uncalibrated")
        try:
            return msgspec.convert(recorded, cls) if recorded else cls(model.alpha, model.threshold)
        except msgspec.ValidationError as error:
            raise ConfigError(
                f"the model's `calibration` is damaged ({error}); delete it"
            ) from None


class Draft:
    """Keeps the starting model's fits, and all of a series that the labels say nothing about."""

    def __init__(self, settings: Settings, start: Model) -> None:
        self._start, self._before = start, Uncalibrated.of(start)
        rules = tuple(
            replace(rule, alpha=None, threshold=None) for rule in settings.detection.rules
        )
        self._settings = replace_settings(
            settings, detection=replace(settings.detection, rules=rules)
        )
        self._plain = {
            name: replace(
                fit,
                threshold=None,
                offsets=None,
                detector=self._before.detectors.get(name, fit.detector),
            )
            for name, fit in with_aliases(start.series).items()
        }

    def uncalibrated(self) -> Policy:
        """The policy with no calibrated threshold or offset."""
        before = self._before
        model = replace(
            self._start, alpha=before.alpha, threshold=before.threshold, series=self._plain
        )
        return Policy(self._settings, model)

    def policy(self, model: Model) -> Policy:
        """The policy in which nothing overrides a model's thresholds."""
        overrides = self._settings.overrides - {"alpha", "threshold"}
        return Policy(replace_settings(self._settings, overrides=overrides), model)

    def model(self, recording: Recording, detectors: dict[int, str], plan: Plan) -> Model:
        start, before = self._start, self._before
        usual = (
            "normal" if start.detector == "auto" and not recording.truth.timed else start.detector
        )
        series, switched = dict(start.series), dict(before.detectors)
        for number, detector in detectors.items():
            name = recording.names[number]
            switched.pop(name, None)
            threshold = plan.own.get(number, None if detector == usual else plan.pooled[detector])
            fit = self._plain.get(name) or SeriesFit(detector=detector)
            fit = replace(
                fit, detector=detector, threshold=threshold, offsets=plan.offsets.get(number)
            )
            if fit.n or fit.state or fit.offsets or threshold is not None:
                series[name] = fit
            else:
                series.pop(name, None)
        record = {"uncalibrated": msgspec.to_builtins(replace(before, detectors=switched))}
        model = replace(start, series=series, calibration=record)
        if usual not in plan.pooled:
            return model
        return replace(model, alpha=None, threshold=plan.pooled[usual])
