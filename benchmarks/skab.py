"""`hotelling` on SKAB through the command line: fit on each file's first 400 rows, score the rest.

    python -m benchmarks.skab DATA/skab/series [--frozen]

The measure is that of SKAB's outlier leaderboard: one confusion matrix over all scored rows.
The constants were chosen on the even-numbered files and the fault-free one.
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl

from tests.support.command import monitor

TRAINING_ROWS = 400


def predict(file, folder, flags):
    header, *rows = file.read_text().splitlines(keepends=True)
    train, test, model = folder / "train.csv", folder / "test.csv", folder / "model.json"
    train.write_text(header + "".join(rows[:TRAINING_ROWS]))
    test.write_text(header + "".join(rows[TRAINING_ROWS:]))
    monitor("fit", train, "--detector", "hotelling", "-o", model)
    scores = pl.read_csv(monitor("score", test, "--model", model, *flags).out.encode())
    labels = pl.read_csv(test, separator=";", infer_schema=False)
    truth = labels["anomaly"].cast(float) > 0 if "anomaly" in labels.columns else False
    return pl.DataFrame({"truth": truth, "flagged": scores["anomaly"] > 0})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", type=Path)
    args, flags = parser.parse_known_args()
    files = [file for file in sorted(args.series.rglob("*.csv")) if "free" not in file.name]
    with tempfile.TemporaryDirectory() as folder:
        results = {file: predict(file, Path(folder), flags) for file in files}
    print("| Files | F1 | False alarms | Missed |\n|---|---|---|---|")
    for part, parities in (("Held out", {1}), ("Tuned on", {0}), ("All", {0, 1})):
        chosen = [rows for file, rows in results.items() if int(file.stem) % 2 in parities]
        truth, flagged = pl.concat(chosen)
        f1 = 2 * (truth & flagged).sum() / (truth.sum() + flagged.sum())
        false_alarms, missed = flagged.filter(~truth).mean(), (~flagged).filter(truth).mean()
        print(f"| {part}, {len(chosen)} | {f1:.3f} | {false_alarms:.1%} | {missed:.1%} |")
    for file in args.series.rglob("*free*.csv"):
        with tempfile.TemporaryDirectory() as folder:
            fitted = predict(file, Path(folder), flags)["flagged"].mean()
        scores = pl.read_csv(monitor("score", file, "--detector", "hotelling").out.encode())
        cold = scores["anomaly"].mean()
        print(f"\nFlagged in {file.name}: {fitted:.1%} after a fit, and {cold:.1%} with none")


if __name__ == "__main__":
    main()
