"""From a plan to the model file that carries it out."""

from dataclasses import replace as replace_settings
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.errors import ConfigError
from monitor.core.model import Model, SeriesFit, with_aliases
from monitor.offline.calibrate.recording import Recording


class Plan(NamedTuple):
    pooled: dict[str, float]
    """By detector."""
    own: dict[int, float] = {}
    """By the number of the series, as is `switched`."""
    switched: dict[int, str] = {}

    def without(self, series: set[int]) -> "Plan":
        return self._replace(own={n: self.own[n] for n in self.own if n not in series})


class Uncalibrated(msgspec.Struct):
    """What calibration replaced. Each one starts from here, so the same labels give one result."""

    alpha: float | None = None
    threshold: float | None = None
    detectors: dict[str, str] = {}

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
                fit, threshold=None, detector=self._before.detectors.get(name, fit.detector)
            )
            for name, fit in with_aliases(start.series).items()
        }

    def uncalibrated(self, detectors: dict[str, str] = {}) -> Policy:  # noqa: B006
        """The policy with no calibrated threshold, and other detectors for some series."""
        series = self._plain | {name: self._fit(name, detectors[name]) for name in detectors}
        model = replace(
            self._start, alpha=self._before.alpha, threshold=self._before.threshold, series=series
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
            if number in plan.switched:
                switched[name] = detector
            threshold = plan.own.get(number, None if detector == usual else plan.pooled[detector])
            fit = self._fit(name, plan.switched.get(number, detector), threshold)
            if fit.n or fit.state or threshold is not None:
                series[name] = fit
            else:
                series.pop(name, None)
        record = {"uncalibrated": msgspec.to_builtins(replace(before, detectors=switched))}
        model = replace(start, series=series, calibration=record)
        if usual not in plan.pooled:
            return model
        return replace(model, alpha=None, threshold=plan.pooled[usual])

    def _fit(self, name: str, detector: str, threshold: float | None = None) -> SeriesFit:
        fit = self._plain.get(name) or SeriesFit(detector=detector)
        return replace(fit, detector=detector, threshold=threshold)
