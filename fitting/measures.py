"""The public sets' own measures of the alerts, by their reference scorers."""

import sys
from importlib import import_module

import numpy as np

from fitting.series import run


def measure(pairs, scorers):
    """Each set's figure and its counts, for pairs of a series and the weights to run it with."""
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(scorers))
    by_incident, nab = import_module("incident_score"), import_module("nab_score")
    counts, windows = {}, []
    for series, weights in pairs:
        alerts = run(series, weights)[0]["alert"]
        if series.source == "nab":
            edges = np.flatnonzero(np.diff(series.labelled, prepend=False, append=False))
            spans = list(zip(edges[::2], edges[1::2] - 1, strict=True))
            windows.append((nab.build_truth(len(alerts), spans), alerts.astype(float)))
        else:
            own = np.array(by_incident.count(series.labelled, alerts))
            counts[series.source] = counts.get(series.source, 0) + own
    result = nab.evaluate(windows, threshold=0.5)
    figures = {source: (100 * by_incident.f1(*own), *own) for source, own in counts.items()}
    missed = result.windows - result.hit
    return figures | {"nab": (result.score, result.hit, missed, result.false_positives)}
