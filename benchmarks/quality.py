"""Detection quality on public labelled series, through `monitor score` with default settings.

    python -m benchmarks.quality DATA [SCORERS] [--detectors NAME...] [--sets NAME...]
                                 [--threshold T]

DATA holds nab/, cloud/ and kpi/; SCORERS holds nab_score.py and incident_score.py. See
docs/quality.md. The river detectors take some minutes, nearly all of it on kpi.
"""

import argparse
import gzip
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from tests.support.command import monitor

DETECTORS = ["auto", "normal", "river:GaussianScorer", "river:HalfSpaceTrees"]
HEADINGS = {
    "nab": ["NAB, by alerts", "NAB, by scores"],
    "cloud": ["cloud, incident F1"],
    "kpi": ["kpi, incident F1"],
}


def backtests(series, flags):
    """Each file's relative path, with what `monitor score` writes for it."""
    for file in sorted(series.rglob("*.csv*")):
        scores = monitor("score", file, *flags).out.encode()
        yield file.relative_to(series), pl.read_csv(scores, schema_overrides={"score": pl.Float64})


def write(column, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = column.to_frame().write_csv().encode()
    path.write_bytes(gzip.compress(text, 1) if path.suffix == ".gz" else text)


def first_figure(scorer, *arguments):
    command = [sys.executable, "-B", scorer, *arguments]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    print(printed.splitlines()[0], file=sys.stderr)
    return float(re.search(r"=(-?[\d.]+)", printed)[1])


def nab(data, scorers, flags, folder):
    """The standard score of the alerts, and of every row's score at the best threshold."""
    for name, scores in backtests(data / "series", flags):
        write(scores["alert"].alias("score"), folder / "alerts" / name)
        write(scores["score"].fill_null(0), folder / "scores" / name)
    common = (scorers / "nab_score.py", data / "series", data / "windows.json")
    return [
        first_figure(*common, folder / "alerts", "--threshold", "0.5"),
        first_figure(*common, folder / "scores"),
    ]


def incidents(data, scorers, flags, folder):
    for name, scores in backtests(data / "series", flags):
        write(scores["alert"], folder / name)
    return [first_figure(scorers / "incident_score.py", data / "series", folder)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scorers", type=Path, nargs="?", help="default: scorers/ beside DATA")
    parser.add_argument("--detectors", nargs="+", default=DETECTORS)
    parser.add_argument("--sets", nargs="+", default=list(HEADINGS), choices=HEADINGS)
    parser.add_argument("--threshold", help="instead of the default")
    args = parser.parse_args()
    scorers = args.scorers or args.data.resolve().parent / "scorers"
    needed = [args.data / name / "series" for name in args.sets]
    for path in [*needed, scorers / "nab_score.py", scorers / "incident_score.py"]:
        if not path.exists():
            parser.error(f"{path} does not exist; docs/quality.md gives the layout")

    headings = ["Detector", *(heading for name in args.sets for heading in HEADINGS[name])]
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    for detector in args.detectors:
        figures, flags = [], ["--detector", detector]
        flags += ["--threshold", args.threshold] if args.threshold else []
        for name in args.sets:
            measure = nab if name == "nab" else incidents
            with tempfile.TemporaryDirectory() as folder:
                figures += measure(args.data / name, scorers, flags, Path(folder))
        print(f"| `{detector}` |", " | ".join(f"{each:.1f}" for each in figures), "|", flush=True)


if __name__ == "__main__":
    main()
