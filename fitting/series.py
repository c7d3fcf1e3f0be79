"""Labelled series, and running the real engine over one."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from monitor.config import load_settings
from monitor.config.policy import Policy
from monitor.core.batch import Batch
from monitor.detect.detectors.auto.judgement import EXAMPLE
from monitor.detect.engine import Engine

PUBLIC_SETS = ("cloud", "kpi", "nab")
CREDIT = {
    "cloud": "Cloud Monitoring Dataset (microsoft/cloud-monitoring-dataset, MIT), "
    "labelled by Microsoft's domain experts",
    "kpi": "2018 AIOps challenge (NetManAIOps/KPI-Anomaly-Detection, MIT), "
    "labelled by its publishers",
    "nab": "Numenta Anomaly Benchmark v1.1 (numenta/NAB, MIT), labelled by Numenta",
}

FAULT, HEALTHY, UNCLEAR, YOUNG = 1, 0, -1, -2
"""What an alert on a reading would be: wanted, false, neither, or false but forgivable."""

_POLICY = Policy(load_settings({"detector": "auto"}, environ={}))
_EXAMPLES = np.zeros(500_000, EXAMPLE)


@dataclass
class Series:
    source: str
    name: str
    time: np.ndarray
    value: np.ndarray
    truth: np.ndarray
    labelled: np.ndarray | None = None
    """A public series' own labels, before they are widened."""


def run(series, weights, with_examples=False):
    """The engine's rows, and the candidates that `auto` weighed."""
    engine, batch = Engine(_POLICY), Batch.of("series", series.time, series.value)
    engine.admit(batch)
    scorer = engine.scorer("auto")
    scorer.weights, _EXAMPLES["row"][0] = weights, 0
    if with_examples:
        scorer.examples = _EXAMPLES
    rows = engine.detect(batch, with_alerts=False).rows
    return rows, _EXAMPLES[1 : _EXAMPLES["row"][0] + 1].copy()


def read_public(data: Path):
    windows = json.loads((data / "nab" / "windows.json").read_text())
    for source in PUBLIC_SETS:
        folder = data / source / "series"
        for path in sorted(folder.rglob("*.csv*")):
            name, table = str(path.relative_to(folder)), pl.read_csv(path, infer_schema_length=None)
            time = _seconds(table[:, 0])
            if source == "nab":
                spans = [_seconds(pl.Series(window)) for window in windows[name]]
                labelled = sum(((time >= a) & (time <= b) for a, b in spans), 0 * time) > 0
                wanted = labelled
            else:
                labelled = table[:, 2].to_numpy() > 0
                wanted = np.convolve(labelled, np.ones(11), "same") > 0
            truth = np.where(wanted, FAULT, HEALTHY)
            truth[: min(int(0.15 * len(time)), 750)] = UNCLEAR  # The scorers' probation.
            yield Series(source, name, time, table[:, 1].cast(float).to_numpy(), truth, labelled)


def _seconds(column):
    if column.dtype.is_numeric():
        return column.cast(float).to_numpy()
    return column.str.strip_chars_end("Z").to_numpy().astype("datetime64[ms]").astype(float) / 1000
