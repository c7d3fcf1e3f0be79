"""A fraud model's scores, request by request, and the ways in which it breaks."""

import numpy as np

START = 1_767_225_600.0
HOUR, DAY = 3600, 86400
BREAKAGES = ("tripling", "vanishing", "shift", "shape", "constant", "thinning", "stopping")


def score_stream(seed, days, breakage=None, at=None, lasting=np.inf):
    """Times and scores. The seed also chooses the traffic, its daily cycle and the distribution."""
    rng = np.random.default_rng(seed)
    rate, cycle, phase = rng.uniform(0.8, 1.3), rng.choice([0, 0.3, 0.6]), rng.uniform(0, DAY)
    flagged, low, high = (
        rng.choice([0.01, 0.02, 0.03, 0.05]),
        rng.uniform(1, 2.5),
        rng.uniform(8, 20),
    )
    times = np.sort(rng.uniform(0, days * DAY, rng.poisson(2 * rate * days * DAY)))
    busy = 1 + cycle * np.sin(2 * np.pi * (times + phase) / DAY)
    times = times[rng.uniform(0, 2, len(times)) < busy]
    count = len(times)
    broken = (times >= at) & (times < at + lasting) if breakage else np.zeros(count, bool)

    bulk, mean = rng.beta(low, high, count), low / (low + high)
    if breakage == "shift":
        bulk[broken] += 0.6 * bulk.std()
    elif breakage == "shape":
        bulk[broken] = rng.beta(4 * low, 4 * high, broken.sum())
    share = np.where(broken, {"tripling": 3, "vanishing": 0}.get(breakage, 1), 1) * flagged
    scores = np.where(rng.random(count) < share, rng.beta(9, 2, count), bulk)
    if breakage == "constant":
        scores[broken] = mean
    kept = ~broken | (rng.random(count) < {"thinning": 0.1, "stopping": 0}.get(breakage, 1))
    return START + times[kept], scores[kept].round(4)
