"""From a plan to a model, where verdicts add offsets to the calibration that is in force."""

import msgspec
from msgspec.structs import replace

from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.errors import ConfigError
from monitor.core.model import Model, Offsets, SeriesFit, with_aliases
from monitor.offline.calibrate.draft import Plan, Uncalibrated
from monitor.offline.calibrate.recording import Recording

RECORD = "before_feedback"
"""The offsets of each amended series. The next amendment starts from these, so none adds up."""


class Amendment:
    """In place of a `Draft`. A few verdicts are no reason to undo what other labels have taught."""

    def __init__(self, settings: Settings, start: Model) -> None:
        try:
            before = msgspec.convert((start.calibration or {}).get(RECORD, {}), dict[str, Offsets])
        except msgspec.ValidationError as error:
            raise ConfigError(
                f"the model's `calibration` is damaged ({error}); delete it"
            ) from None
        self._settings, self._start, self._before = settings, start, before
        self._plain = {
            name: replace(fit, offsets=before.get(name, fit.offsets) or None)
            for name, fit in with_aliases(start.series).items()
        }

    def uncalibrated(self) -> Policy:
        return self.policy(replace(self._start, series=self._plain))

    def policy(self, model: Model) -> Policy:
        return Policy(self._settings, model)

    def model(self, recording: Recording, detectors: dict[int, str], plan: Plan) -> Model:
        series, before = dict(self._start.series), dict(self._before)
        for number in detectors:
            name = recording.names[number]
            fit = self._plain.get(name) or SeriesFit(detector="auto")
            if number in plan.offsets:
                before[name] = fit.offsets or {}
                series[name] = replace(fit, offsets=_sum(before[name], plan.offsets[number]))
            elif before.pop(name, None) is not None:
                series[name] = fit
        record = {"uncalibrated": Uncalibrated.of(self._start), RECORD: before}
        return replace(self._start, series=series, calibration=msgspec.to_builtins(record))


def _sum(one: Offsets, other: Offsets) -> Offsets:
    total = {side: dict(views) for side, views in one.items()}
    for side, views in other.items():
        own = total.setdefault(side, {})
        own |= {view: round(own.get(view, 0) + offset, 2) for view, offset in views.items()}
    return total
