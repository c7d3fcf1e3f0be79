"""The usual feed, with every record written in a way of its own."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.support.feed import Feed

LAYOUTS = 4096
PREFIX = "Kühl/"
OPTIONAL = {"unit": "°C", "site": "north", "seq": 7, "note": None, "quality": "GOOD"}


def layout(chance: random.Random) -> str:
    """Keys in any order, some optional, an escape in the name, and a list of any length."""
    fields = [("time", "TIME"), ("series", f"{PREFIX}SERIES"), ("value", "VALUE")]
    fields += [pair for pair in OPTIONAL.items() if chance.random() < 0.3]
    fields += [("groups", ["hall"] * chance.randint(0, 4))] * (chance.random() < 0.3)
    text = json.dumps(dict(chance.sample(fields, len(fields))), separators=(",", ":"))
    return text.replace('"TIME"', "TIME").replace('"VALUE"', "VALUE")


class MixedFeed(Feed):
    def lines(self) -> Iterator[pl.Series]:
        chance = random.Random(1)
        layouts = pl.Series([layout(chance) for _ in range(LAYOUTS)])
        for number, frame in enumerate(self.frames()):
            picked = np.random.default_rng(number).integers(LAYOUTS, size=len(frame))
            line = pl.lit(layouts.gather(picked))
            for column in frame.columns:
                parts = line.str.split_exact(column.upper(), 1).struct
                line = pl.lit(frame.select(pl.concat_str(parts[0], column, parts[1])).to_series())
            yield frame.select(line).to_series()

    def index(self, alert: dict) -> int:
        return super().index(alert | {"series": alert["series"].removeprefix(PREFIX)})

    def write(self, path: Path) -> Path:
        with path.open("wb") as file:
            for lines in self.lines():
                lines.to_frame().write_csv(file, include_header=False, quote_style="never")
        return path
