"""Breakages of a model's scores under `--window 5m` alone: `python -m benchmarks.scores [SEED]`.

Thirty streams from `tests/support/scores.py`, from that seed on. Each runs healthy for two weeks.
Each breakage then begins at a random time from its 12th hour to its fourth day, and lasts 6 hours.
"""

import sys

import numpy as np

from benchmarks.support import report
from tests.support.deliveries import Feed, play
from tests.support.detection import engine
from tests.support.scores import BREAKAGES, DAY, HOUR, START, score_stream

STREAMS, WEEKS = 30, 2


def pages(times: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """When each would be sent from a live feed, on which the stream is alone."""
    feed = Feed("score", times - START, scores, times - START)
    _, sent = play(engine(detector="auto", window="5m"), feed)
    return np.array([when for when, each in sent if each.status == "firing"])


def main(first: int) -> None:
    seeds = range(first, first + STREAMS)
    false = [len(pages(*score_stream(seed, 7 * WEEKS))) / WEEKS for seed in seeds]
    print(f"Healthy streams page {np.mean(false):.2f} times a week, and the worst {max(false)}.")
    report.header("Breakage", "Paged within an hour", "Median delay", "Longest", "Paged again")
    for breakage in BREAKAGES:
        delays, again = [], 0
        for seed in seeds:
            at = np.random.default_rng([seed, 1]).uniform(0.5, 4) * DAY
            sent = pages(*score_stream(seed, at / DAY + 0.5, breakage, at, 6 * HOUR)) - at
            delays.append(sent[sent > 0].min(initial=np.inf) / 60)
            again += np.count_nonzero(sent > 0) > 1
        timely = f"{np.count_nonzero(np.array(delays) <= 60)} of {STREAMS}"
        report.row(
            breakage, timely, f"{np.median(delays):.0f} min", f"{max(delays):.0f} min", again
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
