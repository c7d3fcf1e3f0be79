"""Calibrate on the first half of each labelled series, and measure incident F1 on the second.

Each third of the series is run with a network that was fitted without it. DATA is laid out as for
`python -m fitting`. A split's networks take about three minutes to fit, and are kept in --cache.
"""

import argparse
import gzip
import json
import logging
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np

from fitting.__main__ import SIMULATED, held_out
from fitting.faults import simulate
from fitting.series import read_public
from monitor.config import load_settings
from monitor.config.policy import Policy
from monitor.core.model import Model
from monitor.detect.detectors.auto import network
from monitor.offline.calibrate.evaluator import Evaluator
from monitor.offline.calibrate.job import calibrate
from monitor.state.model_file import load_model

SETS = ("cloud", "kpi")
READING: dict[str, object] = {"series_from_file": True, "label": "auto"}
TABLE = re.compile(r"^\| Model \| `cloud` F1.*(\n\|.*)+", re.MULTILINE)


def folds(data: Path, split: int, cache: Path) -> list[dict]:
    """Each has `weights`, and the files of the `series` that those were fitted without."""
    if not (path := cache / f"split-{split}.json").exists():
        public, simulated = list(read_public(data)), list(map(simulate, range(SIMULATED)))
        found: dict[bytes, dict] = {}
        for series, weights in held_out(public, simulated, split):
            fold = found.setdefault(weights.tobytes(), {"weights": weights.tolist(), "series": []})
            fold["series"].append(f"{series.source}/series/{series.name}")
        cache.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(list(found.values())))
    return json.loads(path.read_text())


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


def calibrated(files: list[Path], default: Model, **flags: object) -> Model:
    """The model in force afterwards, which is the default if the result was refused."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "model.json")
        calibrate(load_settings(READING | flags), [str(file) for file in files], output)
        return load_model(output) if output.exists() else default


def models(halves: list[Path], others: bool) -> Iterator[tuple[str, Model]]:
    auto, normal = Model(detector="auto"), Model(detector="normal")
    yield "`auto`, default", auto
    yield "`auto`, calibrated", calibrated(halves, auto)
    yield "`auto`, with `--force`", calibrated(halves, auto, force=True)
    if others:
        yield "`auto`, forced by row", calibrated(halves, auto, by="row", force=True)
        yield "`normal`, default", normal
        yield "`normal`, calibrated", calibrated(halves, normal, detector="normal")


def measure(files: list[Path], others: bool) -> Iterator[tuple[str, np.ndarray]]:
    settings = load_settings(READING)
    whole = Evaluator(settings, [str(file) for file in files], Model(detector="auto"))
    bounds = whole.truth.bounds
    middles = np.repeat((bounds[:-1] + bounds[1:]) // 2, np.diff(bounds))
    second_half = np.arange(bounds[-1]) >= middles
    with tempfile.TemporaryDirectory() as scratch:
        for title, model in models(first_halves(files, Path(scratch)), others):
            trial = whole.recording.run(Policy(settings, model))
            got = whole.card(trial, second_half).total().incident
            yield title, np.array([got.hits, got.misses, got.false_alerts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, metavar="DATA")
    add("--splits", type=int, default=2, help="the figures are means over so many")
    add("--cache", type=Path, default=Path("build/folds"), help="empty it after changing auto")
    add("--auto-only", action="store_true", help="leave out `normal`, and calibrating by row")
    add("--update", type=Path, metavar="PAGE", help="replace the table in it too")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    counts: dict = defaultdict(lambda: dict.fromkeys(SETS, 0))
    for split in range(args.splits):
        for fold in folds(args.data, split, args.cache):
            weights = np.array(fold["weights"], np.float32)
            with patch.object(network, "shipped_weights", return_value=weights):
                for name in SETS:
                    files = [
                        args.data.resolve() / at for at in fold["series"] if at.startswith(name)
                    ]
                    for title, own in measure(files, not args.auto_only):
                        counts[title][name] += own / args.splits

    def cells(hits: float, misses: float, false_alerts: float) -> str:
        f1 = 200 * hits / (2 * hits + misses + false_alerts)
        return f"{f1:.1f} | {hits:.0f}, {misses:.0f}, {false_alerts:.0f}"

    headings = " | ".join(f"`{name}` F1 | Hits, misses, false alerts" for name in SETS)
    rows = [
        f"| {title} | {' | '.join(cells(*own[name]) for name in SETS)} |"
        for title, own in counts.items()
    ]
    table = "\n".join([f"| Model | {headings} |", "|---" * (1 + 2 * len(SETS)) + "|", *rows])
    print(table)
    if args.update:
        page = args.update.read_text(encoding="utf-8")
        args.update.write_text(TABLE.sub(table, page), encoding="utf-8")


if __name__ == "__main__":
    main()
