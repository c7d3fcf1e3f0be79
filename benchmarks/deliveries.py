"""Readings that come late, under `--window`: `python -m benchmarks.deliveries [SEED]`.

Each row has ten live feeds, from that seed on. Hold-ups are of the streams of `benchmarks.scores`.
"""

import sys

import numpy as np

from benchmarks.support import report
from tests.support.deliveries import Feed, held_up, play, pods_in_batches
from tests.support.detection import engine
from tests.support.scores import DAY, HOUR, START, score_stream

FEEDS = 10
BATCHES = (("5m", 4, 4, 2), ("5m", 4, 4, 5), ("5m", 4, 4, 15), ("1m", 4, 4, 10), ("5m", 50, 60, 10))
"""The window, the pods, the seconds between a pod's readings, and the minutes between batches."""


def hold_up(seed: int, lasting: float, is_alone: bool) -> tuple[float, float, int]:
    """The minutes until it pages, those from its end until that resolves, and the pages."""
    at = np.random.default_rng([seed, 1]).uniform(0.5, 2) * DAY
    times, scores = score_stream(seed, (at + lasting + 6 * HOUR) / DAY)
    feeds = [Feed("score", times - START, scores, held_up(times - START, at, lasting))]
    if not is_alone:
        beside = np.arange(0, times[-1] - START, 10)
        feeds.append(Feed("other", beside, np.ones(len(beside)), beside))
    _, sent = play(engine(detector="auto", window="5m"), *feeds)
    fired = [when - at for when, each in sent if when > at and each.status == "firing"]
    if not fired:
        return np.nan, np.nan, 0
    return fired[0] / 60, (sent[-1][0] - at - lasting) / 60, len(fired)


def minutes(values: np.ndarray) -> str:
    known = values[~np.isnan(values)]
    return f"{np.median(known):.0f} min, at most {known.max():.0f}" if len(known) else ""


def main(first: int) -> None:
    seeds = range(first, first + FEEDS)
    report.header("Hold-up", "Feed", "Pages", "Paged after", "Resolved after its end")
    for lasting in (3, 6, 9, 12, 30, 120):
        for feed in ("alone", "shared"):
            found = np.array([hold_up(seed, 60 * lasting, feed == "alone") for seed in seeds])
            paged, resolved, pages = found.T
            report.row(f"{lasting} min", feed, int(pages.sum()), minutes(paged), minutes(resolved))
    report.header("Window", "Pods", "Batches", "Rejected in the first hour", "Later", "Pages")
    for window, pods, gap, every in BATCHES:
        early = later = total = pages = 0
        for seed in seeds:
            feed = pods_in_batches(seed, DAY, pods, gap, 60 * every, staggered=seed % 2)
            monitor = engine(detector="auto", window=window)
            rejects = []
            for part in (feed.arrivals < HOUR, feed.arrivals >= HOUR):
                own = Feed(feed.name, *(column[part] for column in feed[1:]))
                outcomes, sent = play(monitor, own, is_live=False)
                rejects.append(sum(len(each.rejects) for each in outcomes))
                pages += sum(each.status == "firing" for _, each in sent)
            early, later, total = early + rejects[0], later + rejects[1], total + len(feed.times)
        shares = f"{24 * early / total:.1%}", f"{later / total:.3%}"
        report.row(window, pods, f"{every} min", *shares, pages)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3000)
