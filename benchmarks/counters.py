"""Counters of rare events, under `--window 5m`: `python -m benchmarks.counters [SEED]`.

Each row has 24 counters from `tests/support/counters.py`, from that seed on, scraped each minute.
Each runs healthy for four weeks. Its rate then triples for 12 hours, in its third to eighth day.
False pages are those a week after the first two days.
"""

import sys

import numpy as np

from benchmarks.support import report
from tests.support.counters import SHAPES, counter
from tests.support.deliveries import Feed, play
from tests.support.detection import engine
from tests.support.scores import DAY, HOUR

COUNTERS, WEEKS, LASTING = 24, 4, 12 * HOUR
WEEK = 7 * DAY // 300
"""In windows."""
ROWS = [("steady", rate) for rate in (0.1, 0.25, 0.5, 1, 2, 4)]
ROWS += [(shape, 0.5) for shape in SHAPES[1:]]


def sent(times: np.ndarray, totals: np.ndarray) -> np.ndarray:
    feed = Feed("errors_total", times, totals, times)
    _, alerts = play(engine(detector="auto", window="5m"), feed, is_live=False)
    return np.array([when for when, each in alerts if each.status == "firing"])


def best_delay(rate: float) -> float:
    """The median minutes of a CUSUM that knows the rate, and pages falsely 0.05 times a week."""
    random, thresholds = np.random.default_rng(0), np.arange(6, 12, 0.25)[:, None]
    sums, pages = np.zeros((len(thresholds), 1000)), np.zeros(len(thresholds))
    for counts in random.poisson(rate, (WEEK, 1000)):
        sums = np.maximum(sums + counts * np.log(3) - 2 * rate, 0)
        pages += (sums >= thresholds).mean(axis=1)
        sums[sums >= thresholds] = 0
    steps = np.cumsum(random.poisson(3 * rate, (WEEK, 1000)) * np.log(3) - 2 * rate, axis=0)
    sums = steps - np.minimum(np.minimum.accumulate(steps), 0)
    return 5 * float(np.median(1 + np.argmax(sums >= thresholds[pages <= 0.05][0], axis=0)))


def main(first: int) -> None:
    seeds = range(first, first + COUNTERS)
    report.header(
        "Shape", "Events a window", "Caught", "Median delay", "Best", "Paged again", "False pages"
    )
    for shape, rate in ROWS:
        false = np.concatenate([sent(*counter(seed, 7 * WEEKS, rate, shape)) for seed in seeds])
        delays, again = [], 0
        for seed in seeds:
            at = np.random.default_rng([seed, 1]).uniform(2, 8) * DAY
            pages = sent(*counter(seed, at / DAY + 1, rate, shape, at, LASTING)) - at
            delays.append(pages[(pages > 0) & (pages <= LASTING)].min(initial=np.inf) / 60)
            again += np.count_nonzero(pages > 0) > 1
        caught = f"{np.isfinite(delays).sum()} of {COUNTERS}"
        weekly = f"{np.count_nonzero(false > 2 * DAY) / (WEEKS - 2 / 7) / COUNTERS:.2f}"
        best = f"{best_delay(rate):.0f} min" if shape == "steady" else ""
        report.row(shape, rate, caught, f"{np.median(delays):.0f} min", best, again, weekly)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4000)
