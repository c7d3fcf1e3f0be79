"""Labelled files for `monitor calibrate`, and reading back what it did."""

import io
import json

import numpy as np
import polars as pl

from tests.support.command import monitor
from tests.support.detection import START, noise


def spiky(count=3000, every=100, height=4.6, seed=0, series="pump"):
    """Bounded noise with a labelled spike every so often, which the default threshold misses."""
    values = np.clip(noise(count, seed), 44, 56)
    label = (np.arange(count) % every == every // 2) & (np.arange(count) > 100)
    values[label] = 50 + 2 * height
    time = (START + 60 * np.arange(count)).astype(int)
    return pl.DataFrame({"time": time, "series": series, "value": values, "label": label * 1})


def misleading():
    """Faint spikes are anomalous at first, and harmless later, when the real ones are large."""
    row, spike = pl.int_range(3000), pl.col("label") == 1
    late_and_real = (row > 2000) & (row % 100 == 90)
    return spiky(height=4.3).with_columns(
        value=pl.when(late_and_real).then(90).otherwise("value"),
        label=((spike & (row < 2000)) | late_and_real).cast(int),
    )


def two_classes(normal=10_000, anomalous=1_000, seed=0):
    random = np.random.default_rng(seed)
    scores = np.concatenate([random.normal(2, 0.5, normal), random.normal(4, 0.8, anomalous)])
    return pl.DataFrame({"value": scores, "label": [0] * normal + [1] * anomalous})


def save(path, *frames):
    pl.concat(frames).write_csv(path)
    return path


def calibrate(*words, status=0):
    return json.loads(monitor("calibrate", *words, "--json", status=status).out)


def scores(*words):
    return pl.read_csv(io.StringIO(monitor("score", *words).out), infer_schema_length=None)


def confusion(flagged, label):
    flagged, label = np.asarray(flagged, bool), np.asarray(label, bool)
    cells = (flagged & label, flagged & ~label, ~flagged & label, ~flagged & ~label)
    return dict(zip(("tp", "fp", "fn", "tn"), (int(cell.sum()) for cell in cells), strict=True))


def requests(count=6000, seed=0):
    """A model's scores, two a second, of which one in ten is for a fraud."""
    frame = two_classes(count - count // 10, count // 10, seed).sample(
        fraction=1, shuffle=True, seed=seed
    )
    return frame.select(
        time=int(START) + pl.int_range(count) // 2,
        request_id=pl.format("r-{}", pl.int_range(count) + seed * count),
        score=pl.col("value").round(4),
        label="label",
    )
