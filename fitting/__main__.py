"""Fit `auto`'s network and write its parameters, or cross-validate that fitting.

    python -m fitting DATA
    python -m fitting DATA --cross-validate [--scorers SCORERS] [--repeats N]

docs/quality.md gives the layout of DATA and SCORERS.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from fitting.faults import simulate
from fitting.measures import measure
from fitting.series import CREDIT, PUBLIC_SETS, read_public
from fitting.shapes import SHAPES
from fitting.training import fit
from monitor.detect.detectors.auto.network import PARAMETERS

SIMULATED = 45 * len(SHAPES)
FOLDS = 3


def write(weights):
    about = {"made_by": "make fit-auto", "data": [*CREDIT.values(), "Series simulated by monitor"]}
    rows = ",\n".join(f"    {json.dumps(row)}" for row in weights.astype(float).round(4).tolist())
    PARAMETERS.write_text(f'{json.dumps(about, indent=2)[:-2]},\n  "weights": [\n{rows}\n  ]\n}}\n')


def held_out(public, simulated, seed):
    """Each public series, with weights from a whole fitting that never saw it."""
    random, folds = np.random.default_rng(seed), np.zeros(len(public), int)
    for source in PUBLIC_SETS:
        own = np.flatnonzero([series.source == source for series in public])
        folds[own] = random.permutation(len(own)) % FOLDS
    for fold in range(FOLDS):
        weights = fit([public[at] for at in np.flatnonzero(folds != fold)] + simulated, seed)
        yield from ((public[at], weights) for at in np.flatnonzero(folds == fold))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cross-validate", action="store_true")
    parser.add_argument("--scorers", type=Path, help="default: scorers/ beside DATA")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    public, simulated = list(read_public(args.data)), list(map(simulate, range(SIMULATED)))
    if not args.cross_validate:
        write(fit(public + simulated))
        return
    print("| Split | Set | Figure | Caught | Missed | False alerts |\n" + "|---" * 6 + "|")
    for seed in range(args.repeats):
        scorers = args.scorers or args.data.resolve().parent / "scorers"
        for source, (figure, *counts) in measure(
            held_out(public, simulated, seed), scorers
        ).items():
            print(f"| {seed} | {source} | {figure:.1f} |", *(f"{n} |" for n in counts), flush=True)


if __name__ == "__main__":
    main()
