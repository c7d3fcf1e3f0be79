"""Coverage-guided fuzzing of the readers: `python -m fuzz.formats -max_total_time=300`.

Needs atheris. Any error but a one-line refusal is a failure, and so is any difference between the
Python readers and the kernel, between splits of the bytes, or across a restart.

With NUMBA_DISABLE_JIT=1 the kernel runs as Python: slower, but its branches guide the search too.
"""

import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from inspect import isclass, isfunction
from pathlib import Path

import atheris
import numba
import numpy as np

from monitor.core.errors import MonitorError
from monitor.formats.fast.kernels import tables
from tests.formats.reading import read_messages, read_text

SETTINGS = [
    {},
    {"format": "csv"},
    {"format": "json"},
    {"format": "influx"},
    {"label": "auto"},
    {"date_order": "mdy", "timezone": "America/New_York"},
    {"decimal": "comma", "date_order": "dmy"},
    {"series": ("site", "sensor"), "value": ("a",)},
    {"encoding": "utf-16-le"},
    {"series_from_file": True, "time_format": "ms"},
    {"label": "auto", "anomaly_label": "M"},
]
SEEDS = [
    "time,sensor,value,label\n2026-01-31T10:00:00.25+01:00,a,1.5,0\n1767225600,é,-2e3,1\n5,b,,0\n",
    'Title\n\nDate;Time;a;b;state\n13.01.2026;10:00;1,5;;"on hold"\n14.01.2026;9:00:01;2;n/a;x\n',
    'ts,site,sensor,a\r\n1/13/2026 1:00 PM,"x, y",s,"1,234.5"\r\n1/14/2026 2:00 AM,"x\ny",s,3\r\n',
    "1.5\n0.12345678901234567\nnan\n",
    '{"time":1767225600000,"series":"a","value":1.5,"label":true}\n{"series":7,"value":null}\n',
    '{"ts":"2026-01-01 00:00:00Z","site":"x","sensor":"s","a":"1","b":{"c":true},"d":"text"}\n',
    '{"metrics":[{"name":"p","tags":{"id":"7"},"fields":{"a":1,"b":2.5},"timestamp":1767225600}]}\n',
    '{"schema":{},"payload":{"a":NaN}}\n{"a":1}\n21.5\n',
    '[\n {"time": 1,\n  "value": 2},\n {"time": 2, "value": "}"}\n]\n',
    'pump,id=7,site=a\\ b a=21.5,rpm=900i,s="x y",on=true 1767225600000000000\n# a\ncpu value=1\n',
]


def check(data: bytes) -> None:
    if len(data) < 4:
        return
    choice, cuts, text = data[0], [data[1], 3 * data[2]], data[3:]
    settings = SETTINGS[choice % 128 % len(SETTINGS)]
    with suppress(MonitorError):
        if choice < 128:
            read_text(text, cuts=cuts, **settings)
        else:
            pairs = [line.rpartition(b"|") for line in text.split(b"\n")]
            values = [value.replace(b"^", b"\n") or None for *_, value in pairs]
            read_messages(values, [key for key, *_ in pairs], **settings)


def instrument() -> None:
    """Trace the readers' branches. Compiled functions are not Python functions, so they stay."""
    import_module("monitor.formats.fast.matcher")
    for name, module in list(sys.modules.items()):
        if name.startswith("monitor.formats."):
            own = [
                item for item in vars(module).values() if getattr(item, "__module__", "") == name
            ]
            methods = [method for item in own if isclass(item) for method in vars(item).values()]
            for function in filter(isfunction, own + methods):
                atheris.instrument_func(function)


def main() -> None:
    numba.config.BOUNDSCHECK, numba.config.CACHE_DIR = 1, tempfile.mkdtemp()
    instrument()
    if numba.config.DISABLE_JIT:
        np.seterr(over="ignore")
        for name, kind in list(vars(tables).items()):
            if isinstance(kind, np.dtype):
                setattr(tables, name, np.dtype((np.record, kind)))  # fields as attributes
    corpus = Path(tempfile.mkdtemp())
    for index, seed in enumerate(SEEDS):
        last = seed.splitlines(keepends=True)[-1]
        for choice in (*range(len(SETTINGS)), 128, 131):
            text = (seed + last + seed).encode()
            (corpus / f"{index}-{choice}").write_bytes(bytes([choice, 9, 30]) + text)
    atheris.Setup([*sys.argv, str(corpus), "-max_len=600"], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
