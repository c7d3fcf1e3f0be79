"""Calibrate on the first half of each labelled series, and measure incident F1 on the second.

DATA holds the folders `cloud` and `kpi`, each with one CSV file a series, at any depth.
"""

import argparse
import gzip
import logging
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from monitor.config import load_settings
from monitor.config.policy import Policy
from monitor.core.model import Model, SeriesFit
from monitor.offline.calibrate.evaluator import Evaluator
from monitor.offline.calibrate.job import calibrate
from monitor.state.model_file import load_model

SETS = ("cloud", "kpi")
READING: dict[str, object] = {"series_from_file": True, "label": "auto"}
TABLE = re.compile(r"^\| Thresholds \|.*(\n\|.*)+", re.MULTILINE)


def first_halves(files: list[Path], folder: Path) -> list[Path]:
    """Keep the folders, which are part of each series' name."""
    halves = [folder / file.relative_to(file.anchor).with_suffix("") for file in files]
    halves = [half.with_suffix(".csv") for half in halves]
    for file, half in zip(files, halves, strict=True):
        with (gzip.open if file.suffix == ".gz" else open)(file, "rb") as text:
            header, *rows = text.readlines()
        half.parent.mkdir(parents=True, exist_ok=True)
        half.write_bytes(header + b"".join(rows[: len(rows) // 2]))
    return halves


def calibrated(files: list[Path], flags: dict[str, object], default: Model) -> Model:
    """The model in force afterwards, which is the default if the result was refused."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "model.json")
        calibrate(load_settings(READING | flags), [str(file) for file in files], output)
        return load_model(output) if output.exists() else default


def models(halves: list[Path], names: list[str]) -> Iterator[tuple[str, Model]]:
    auto, normal = Model(detector="auto"), Model(detector="normal")
    alone = [calibrated([half], {}, auto) for half in halves]
    yield "`auto`, default", auto
    yield "`auto`, calibrated", calibrated(halves, {}, auto)
    yield "`auto`, each series calibrated alone", merged(dict(zip(names, alone, strict=True)), auto)
    yield "`auto`, forced by row", calibrated(halves, {"by": "row", "force": True}, auto)
    yield "`normal`, default", normal
    yield "`normal`, calibrated", calibrated(halves, {"detector": "normal"}, normal)


def merged(alone: dict[str, Model], default: Model) -> Model:
    series = {
        name: next(iter(model.series.values()), None)
        or SeriesFit(detector=model.detector, threshold=model.threshold)
        for name, model in alone.items()
    }
    return Model(detector=default.detector, series=series)


def measure(folder: Path) -> dict[str, str]:
    files = sorted(folder.resolve().rglob("*.csv*"))
    settings = load_settings(READING)
    whole = Evaluator(settings, [str(file) for file in files], Model(detector="auto"))
    bounds = whole.truth.bounds
    middles = np.repeat((bounds[:-1] + bounds[1:]) // 2, np.diff(bounds))
    second_half = np.arange(bounds[-1]) >= middles
    cells = {}
    with tempfile.TemporaryDirectory() as scratch:
        halves = first_halves(files, Path(scratch))
        for title, model in models(halves, whole.recording.names):
            trial = whole.recording.run(Policy(settings, model))
            got = whole.card(trial, second_half).total().incident
            cells[title] = f"{100 * got.f1:.1f} | {got.hits}, {got.misses}, {got.false_alerts}"
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--update", type=Path, metavar="PAGE", help="replace the table in it too")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    columns = [measure(args.data / name) for name in SETS]
    headings = " | ".join(f"`{name}` F1 | Hits, misses, false alerts" for name in SETS)
    rows = [f"| {key} | {' | '.join(column[key] for column in columns)} |" for key in columns[0]]
    table = "\n".join([f"| Thresholds | {headings} |", "|---" * (1 + 2 * len(SETS)) + "|", *rows])
    print(table)
    if args.update:
        page = args.update.read_text(encoding="utf-8")
        args.update.write_text(TABLE.sub(table, page), encoding="utf-8")


if __name__ == "__main__":
    main()
