"""`hotelling` over weeks: on simulated machines and, if they are given, on SMD's servers.

    python -m benchmarks.machines [DATA [SCORERS]]

DATA holds smd/, and SCORERS holds incident_score.py. See docs/quality.md.
"""

import argparse
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from tests.support import machines
from tests.support.command import monitor
from tests.support.detection import engine, fired

SEEDS = range(100, 108)
"""The design was tried on lower ones."""
WEEKS = 4
TUNED_ON = ("1-6", "2-1", "2-7", "3-3")
QUIET_ROWS = 16


def simulated():
    names = [fault.__name__ for fault in machines.FAULTS]
    print("| Machine | Pages in weeks 1 and 2 | Pages a week after |", " | ".join(names), "|")
    print("|---" * (3 + len(names)) + "|")
    for kind in machines.KINDS:
        early, late, verdicts = 0, 0, Counter()
        for seed in SEEDS:
            for fault in [None, *machines.FAULTS]:
                random = np.random.default_rng([seed, machines.KINDS.index(kind)])
                machine = kind(random, 7 * WEEKS)
                given = fault and fault(random, machine)
                outcome = engine(detector="hotelling").process(machine.batch())
                if given:
                    verdicts[fault.__name__, machines.verdict(machine, given, outcome.alerts)] += 1
                else:
                    is_late = np.array(fired(outcome)) >= len(machine.times) / 2
                    early, late = early + (~is_late).sum(), late + is_late.sum()
        cells = [f"{early / len(SEEDS):.1f}", f"{late / len(SEEDS) / (WEEKS / 2):.2f}"]
        for name in names:
            cells.append(f"{len(SEEDS) - verdicts[name, 'missed']}, {verdicts[name, 'right']}")
        print(f"| `{kind.__name__}` |", " | ".join(cells), "|", flush=True)


def servers(series, scorer, detector):
    totals = {"Held out": np.zeros((2, 3), int), "Tuned on": np.zeros((2, 3), int)}
    for file in sorted(series.glob("*.csv*")):
        scores = monitor("score", file, "--detector", detector).out.encode()
        rows = pl.read_csv(scores, columns=["alert", "anomaly"])
        labels = pl.read_csv(file, infer_schema=False)["label"].cast(float).to_numpy()
        # `auto` gives a row for each metric.
        alerts, flagged = (
            rows[name].to_numpy().reshape(len(labels), -1).any(axis=1)
            for name in ("alert", "anomaly")
        )
        before = np.convolve(flagged, [0] + [1] * QUIET_ROWS)[: len(flagged)]
        known = ~np.isnan(labels)
        part = "Tuned on" if any(name in file.name for name in TUNED_ON) else "Held out"
        for index, raised in enumerate((alerts, flagged & (before == 0))):
            totals[part][index] += scorer["count"](labels[known] > 0, raised[known])
    print(f"\n| `{detector}` | F1 by alerts | Caught, missed, false | F1 by flags |")
    print("|---" * 4 + "|")
    for part, (by_alerts, by_flags) in (totals | {"All": sum(totals.values())}).items():
        first, second = (100 * scorer["f1"](*counts) for counts in (by_alerts, by_flags))
        print(f"| {part} | {first:.1f} | {', '.join(map(str, by_alerts))} | {second:.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("scorers", type=Path, nargs="?", help="default: scorers/ beside DATA")
    args = parser.parse_args()
    simulated()
    if args.data:
        scorers = args.scorers or args.data.resolve().parent / "scorers"
        scorer = runpy.run_path(scorers / "incident_score.py")
        for detector in ("hotelling", "auto"):
            servers(args.data / "smd" / "series", scorer, detector)


if __name__ == "__main__":
    main()
