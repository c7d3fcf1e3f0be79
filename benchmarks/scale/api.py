"""`monitor.Detector`, on arrays and one reading at a time."""

import time
from collections.abc import Callable
from pathlib import Path

from river.anomaly import GaussianScorer

from benchmarks.support import report
from benchmarks.support.feed import Feed
from monitor import Detector

READINGS, SINGLE_READINGS = 3_000_000, 100_000


def one_by_one(detector: Detector, values: list[float]) -> None:
    for value in values:
        detector.score_one(value)
        detector.learn_one(value)


def one_by_one_in_river(values: list[float]) -> None:
    scorer = GaussianScorer()
    for value in values:
        scorer.score_one(None, value)
        scorer.learn_one(None, value)


def calls(folder: Path) -> None:
    one, many = (Feed(series, READINGS).frame(0, READINGS) for series in (1, 1000))
    values, times = one["value"].to_numpy(), one["time"].to_numpy()
    columns = many["value"].to_numpy(), many["time"].to_numpy(), many["series"]
    listed = values[:SINGLE_READINGS].tolist()
    report.header("Call", "Readings per CPU second")

    def measure(title: str, call: Callable[[int], object], readings: int = READINGS) -> None:
        call(5000)
        began = time.process_time()
        call(readings)
        report.row(title, report.rate(readings / (time.process_time() - began)))

    measure("`fit`, `normal`", lambda n: Detector("normal").fit(values[:n]))
    measure("`score`, `normal`", lambda n: Detector("normal").score(values[:n]))
    measure("`score`, `auto`", lambda n: Detector("auto").score(values[:n], times[:n]))
    measure(
        "`process`, `normal`, 1,000 series",
        lambda n: Detector("normal").process(*(column[:n] for column in columns)),
    )
    measure(
        "`score_one` and `learn_one`, `normal`",
        lambda n: one_by_one(Detector("normal"), listed[:n]),
        SINGLE_READINGS,
    )
    measure("The same in river", lambda n: one_by_one_in_river(listed[:n]), SINGLE_READINGS)
