"""Trying every fit of a model file, so that none can fail when its series turns up."""

from monitor.config.policy import Policy
from monitor.core.batch import Identity
from monitor.core.errors import ConfigError
from monitor.core.model import SeriesFit
from monitor.detect.scorer import SCORERS, scorer_class
from monitor.detect.series.catalog import Catalog


def check_model(policy: Policy) -> None:
    """Raise `ConfigError` unless each detector that could be given a fit can start from it."""
    if not (model := policy.model):
        return
    if model.alpha is not None and not 0 < model.alpha < 1:
        raise ConfigError(f"alpha is {model.alpha:g}, but must be above 0 and below 1")
    trial = _Trial(policy)
    trial.require(model.detector)
    for name, fit in model.series.items():
        if fit.window and policy.detection.windows and fit.window not in policy.detection.windows:
            span = f"{fit.window:g}s"
            raise ConfigError(f"it was fitted with window: {span}; give that, or fit again")
        try:
            trial.seed(fit)
        except ConfigError as error:
            raise ConfigError(f"series {name!r}: {error}") from None
        except Exception:  # `seed` is given any JSON at all.
            raise ConfigError(f"series {name!r}: its fit is damaged; run `monitor fit`") from None


class _Trial:
    """One series, whose model is made and released again for each fit."""

    def __init__(self, policy: Policy) -> None:
        self._catalog = Catalog(policy)
        self._slots = self._catalog.place(["trial"], [Identity({}, "trial", "value")], [True])
        levels = (policy.detection, *policy.detection.rules)
        # `normal` stands in for `auto` where the input has no times.
        self._named = {"normal", policy.detector, *(each.detector or "normal" for each in levels)}
        self._frozen = {False, *(bool(each.frozen) for each in levels)}

    def require(self, detector: str) -> None:
        if detector not in self._catalog.scorers:
            if not detector.startswith("river:") and detector not in SCORERS.keys() - {"river"}:
                raise ConfigError(f"unknown detector {detector!r}; upgrade monitor, or fit again")
            scorer_class(detector).check(detector)
            self._catalog.scorer(detector)

    def seed(self, fit: SeriesFit) -> None:
        self.require(fit.detector)
        threshold = 0 if fit.detector == "score" else fit.threshold
        if min(fit.n, fit.std or 0, fit.step or 0, threshold or 0) < 0:
            raise ConfigError("n, std, step and threshold cannot be negative")
        if fit.n > 2**53:
            raise ConfigError("n is damaged: no series has so many readings")
        for scorer in map(self._catalog.scorer, {fit.detector, *self._named}):
            for frozen in self._frozen:
                places = scorer.enrol(self._slots)
                scorer.seed(int(places[0]), fit, frozen)
                scorer.set_offsets(int(places[0]), fit.offsets)
                scorer.release(places)
