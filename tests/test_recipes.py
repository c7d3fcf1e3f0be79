"""The recipes in the docs, as they are written."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support.command import monitor
from tests.support.detection import START, noise
from tests.support.pumps import pump, readings, text
from tests.support.scores import DAY, HOUR, score_stream

DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "machines.md").read_text() + (DOCS / "windows.md").read_text()


def pumps():
    rows = readings({"pump-7": pump(3), "pump-8": pump(2, fault=range(0))}, list(pump(0)))
    return text("wide.csv", rows, ("STOP", "RUN"))


def disk():
    hours = np.arange(6 * 288) / 12
    values = 62 + 0.25 * hours + noise(len(hours), 0, 0, 0.02)
    rows = (
        f"{START + 3600 * hour:.0f},{value:.2f}\n"
        for hour, value in zip(hours, values, strict=True)
    )
    return "time,disk\n" + "".join(rows)


def scores():
    times, values = score_stream(2, 3.4, "vanishing", 3.25 * DAY, 2 * HOUR)
    pods = [f"fraud-{(time - START) // DAY:.0f}-{at % 3}" for at, time in enumerate(times)]
    ids = [f"r{at}" for at in range(len(times))]
    frame = pl.DataFrame({"time": times, "request_id": ids, "pod": pods, "score": values})
    for name, rows in (("last-week", times < START + 3 * DAY), ("today", times >= START + 3 * DAY)):
        frame.filter(rows).write_ndjson(f"{name}.jsonl")
    return ""


@pytest.mark.parametrize(
    ("title", "data"),
    [("A plant's pumps", pumps), ("A filling disk", disk), ("A model's scores", scores)],
)
def test_a_recipe_gives_the_alerts_that_it_shows(title, data, tmp_path, monkeypatch):
    section = PAGE.partition(f"## {title}\n")[2].partition("\n##")[0]
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL))
    monkeypatch.chdir(tmp_path)
    Path(f"{data.__name__}.csv").write_text(data())
    Path(f"{data.__name__}.yaml").write_text(blocks["yaml"])
    for command in blocks["sh"].splitlines():
        result = monitor(*command.split()[1:])
        assert "warn" not in (result.err + result.out).lower()
    summaries = [json.loads(line)["summary"] for line in result.out.splitlines()]
    assert summaries == blocks["text"].splitlines()
