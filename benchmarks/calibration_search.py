"""The exact row search against scikit-learn's `precision_recall_curve`, on the same scores."""

import argparse
import time
from collections.abc import Callable

import numpy as np
from sklearn.metrics import precision_recall_curve

from monitor.offline.calibrate.curve import row_curve

ANOMALOUS_SHARES = (0.001, 0.09, 0.5)


def ours(anomalous: np.ndarray, scores: np.ndarray) -> float:
    return row_curve(scores[anomalous], scores[~anomalous]).best().f1


def theirs(anomalous: np.ndarray, scores: np.ndarray) -> float:
    precision, recall, _ = precision_recall_curve(anomalous, scores)
    return float(np.max(2 * precision * recall / np.maximum(precision + recall, 1e-300)))


def timed(search: Callable[..., float], *data: np.ndarray) -> tuple[float, float]:
    started = time.process_time()
    return search(*data), time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scores", type=int, default=10_000_000)
    count, random = parser.parse_args().scores, np.random.default_rng(0)
    print("| Anomalous | Best F1 | monitor, CPU s | scikit-learn, CPU s | Times faster |")
    print("|---|---|---|---|---|")
    for share in ANOMALOUS_SHARES:
        anomalous = random.random(count) < share
        scores = np.where(anomalous, random.normal(4, 0.8, count), random.normal(2, 0.5, count))
        (f1, fast), (their_f1, slow) = (timed(each, anomalous, scores) for each in (ours, theirs))
        if not np.isclose(f1, their_f1, rtol=1e-12):
            raise SystemExit(f"the best F1s differ: {f1} and {their_f1}")
        print(f"| {share:.1%} | {f1:.4f} | {fast:.2f} | {slow:.2f} | {slow / fast:.1f} |")


if __name__ == "__main__":
    main()
