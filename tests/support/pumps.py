"""Pumps that run at irregular hours, and the ways in which their readings are written."""

import json

import numpy as np

from tests.support.detection import START

MINUTES = 6000
FAULT = range(5000, 5180)
CHANNELS = ("flow", "pressure")


def pump(seed, minutes=MINUTES, fault=FAULT):
    """A reading a minute. It takes three minutes to get up to speed, and has no flow in `fault`."""
    random = np.random.default_rng(seed)
    switches = np.cumsum(random.integers(30, 300, minutes // 30))
    running = np.searchsorted(switches, np.arange(minutes), "right") % 2 == 0
    if fault:
        running[fault.start - 20 : fault.stop + 30] = True
    speed = running * np.convolve(running, np.ones(3) / 3)[:minutes]
    flow = speed * random.normal(50, 1, minutes)
    flow[fault] = 0
    pressure = 1 + speed * 3 + random.normal(0, 0.05, minutes)
    return {"flow": flow.round(2), "pressure": pressure.round(3), "running": running.astype(int)}


def readings(pumps, order, on_change=False, quiet=False):
    """(time, pump, channel, value). A `quiet` pump measures nothing while it is stopped."""
    for minute in range(len(next(iter(pumps.values()))["flow"])):
        for name, own in pumps.items():
            state = own["running"]
            for channel in order:
                is_repeat = minute and state[minute] == state[minute - 1]
                if (on_change and is_repeat) if channel == "running" else quiet > state[minute]:
                    continue
                yield int(START) + 60 * minute, name, channel, own[channel][minute].item()


def text(layout, rows, words=("0", "1")):
    rows = [(*row[:3], words[row[3]] if row[2] == "running" else row[3]) for row in rows]
    records = {}
    for time, name, channel, value in rows:
        records.setdefault((time, name), {})[channel] = value
    channels = list(next(iter(records.values())))
    wide = [{"time": time, "device": name, **own} for (time, name), own in records.items()]
    keys = ("time", "device", "sensor", "value")
    lines = {
        "wide.csv": lambda: [
            ",".join(["time", "device", *channels]),
            *(",".join(map(str, record.values())) for record in wide),
        ],
        "wide.jsonl": lambda: map(json.dumps, wide),
        "long.csv": lambda: [",".join(keys), *(",".join(map(str, row)) for row in rows)],
        "long.jsonl": lambda: (json.dumps(dict(zip(keys, row, strict=True))) for row in rows),
        "fields.jsonl": lambda: (json.dumps({"time": t, "device": d, c: v}) for t, d, c, v in rows),
        "tags.csv": lambda: ["time,tag,value", *(f"{t},a/{d}/{c},{v}" for t, d, c, v in rows)],
        "points.lp": lambda: (
            f"pump,id={d} {c}={json.dumps(v)} {t}000000000" for t, d, c, v in rows
        ),
        "scrape.prom": lambda: (f'pump_{c}{{id="{d}"}} {v} {t}000' for t, d, c, v in rows),
    }
    return "\n".join(lines[layout]()) + "\n"
