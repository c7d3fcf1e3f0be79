"""Models that release 0.1.0 stored, made into today's.

Their means and covariances carry over. Seasons, modes and tails are learned from there on.
"""

from typing import Any

import msgspec
import numpy as np

from monitor.core.batch import Floats
from monitor.detect.detectors.hotelling import fits
from monitor.detect.detectors.hotelling.covariance import (
    MOST_PERSISTENCE,
    SMOOTHING,
    WARM_UP,
    WARM_UP_PER_CHANNEL,
)
from monitor.detect.detectors.hotelling.layout import COVARIANCE, LEVEL, SHIFT, SUDDEN
from monitor.detect.detectors.hotelling.storage import Joint, Stored
from monitor.detect.detectors.window import WINDOW

_WORTH = 500.0
"""Records at most. The covariances were of values, and give way to those of residuals."""
_MATRICES = ("covariance", "change_covariance")

GROUP_1 = np.dtype(
    [
        *((name, "f8") for name in ("n", "weight")),
        ("age", "i8"),
        ("smoothed", "f8"),
        ("size", "i8"),
        ("members", "i8", (64,)),
    ]
)
CHANNEL_1 = np.dtype(
    [
        *((name, "f8") for name in ("active", "mean", "step", "share", "last", "before")),
        *((name, "f8") for name in ("lagged", "smoothed", "departures")),
        ("window", "f8", (16,)),
        *((name, "f8", (64,)) for name in _MATRICES),
    ]
)


def upgrade_models(stored: bytes) -> bytes:
    models = msgspec.msgpack.decode(stored, type=list[tuple[list[str], bytes, bytes] | None])
    return msgspec.msgpack.encode([model and _upgrade(*model) for model in models])


def upgrade_fit(fit: dict[str, Any]) -> None:
    state = fit["state"]
    moments = (np.array(state[key], float) for key in ("mean", "step", *_MATRICES))
    fit["state"] = fits.pack(_from_moments(state["channels"], fit["n"], True, *moments))


def _upgrade(names: list[str], stored_group: bytes, stored_channels: bytes) -> Stored:
    group, old = np.frombuffer(stored_group, GROUP_1)[0], np.frombuffer(stored_channels, CHANNEL_1)
    if group["n"] < WINDOW:
        return Joint.blank(names).encode()
    lower = (np.tril(old[field][:, : len(names)]) for field in _MATRICES)
    matrices = (each + np.tril(each, -1).T for each in lower)
    is_warm = group["age"] >= WARM_UP + WARM_UP_PER_CHANNEL * old["active"].sum()
    joint = _from_moments(names, group["n"], is_warm, old["mean"], old["step"], *matrices)
    joint.channels["start"]["n"] *= old["active"]
    joint.channels["modes"]["smoothed"][:, 0] = old["smoothed"]
    return joint.encode()


def _from_moments(
    names: list[str],
    n: float,
    is_warm: bool,
    mean: Floats,
    step: Floats,
    covariance: Floats,
    changes: Floats,
) -> Joint:
    """Each channel is taken for an autoregression. `changes` is the covariance of its changes."""
    joint, variance = Joint.blank(names), covariance.diagonal()
    carried = 1 - changes.diagonal() / (2 * np.where(variance > 0, variance, np.inf))
    carried = np.clip(carried, 0, MOST_PERSISTENCE) * (variance > 0)
    lagged = covariance - changes / 2
    sudden = covariance * (1 + np.outer(carried, carried)) - np.add.outer(carried, carried) * lagged
    # The average of a persistent part keeps its size, and that of white noise shrinks.
    white, stds = SMOOTHING / (2 - SMOOTHING), np.sqrt(variance)
    matrices = joint.matrices[0, :, COVARIANCE]
    matrices[LEVEL], matrices[SUDDEN] = covariance, _semidefinite(sudden, stds)
    matrices[SHIFT] = white * covariance + (1 - white) * _semidefinite(lagged, stds)

    warm_up = WARM_UP - WINDOW + WARM_UP_PER_CHANNEL * len(names)
    worth = max(min(n, _WORTH), warm_up) if is_warm else max(n - WINDOW, 1)
    mode, own = joint.group["modes"][0, 0], joint.channels["modes"][:, 0]
    joint.group["records"], mode["n"], mode["weight"], mode["stale"] = n, worth, 1 / worth, True
    own["n"], own["lag_product"], own["lag_square"] = n, carried * variance, variance
    start = joint.channels["start"]
    start["n"], start["mean"], start["std"], start["step"] = min(n, _WORTH), mean, stds, step
    joint.channels["is_behind"] = True
    return joint


def _semidefinite(matrix: Floats, stds: Floats) -> Floats:
    scale = np.outer(*[np.where(stds > 0, stds, 1.0)] * 2)
    values, vectors = np.linalg.eigh(matrix / scale)
    return np.asarray((vectors * np.abs(values)) @ vectors.T * scale)
