"""Eight days of a few hosts, with faults and the oddities of real series."""

import math

from tests.support.prometheus_history import History

START, STEPS = 1_767_225_600, 12_000
END = START + 60 * (STEPS - 1)
ODD = 'a "b", {c}=\\é'
OPEN_AT, ENDS_AT = 10_900, 11_200
"""Steps at which a lasting fault of `load{host=b}` begins, and at which `load{host=c}` ends."""
OUTAGE = slice(700, 740)
"""Steps at which the server scraped nothing. `scraped{host=b}` does not come back."""


def time_of(step):
    return START + 60 * step


def shift(values, start, stop, by=40):
    values[start:stop] = [value + by for value in values[start:stop]]


def history():
    made = History(START, 60, STEPS)
    a, b, c, gone = (made.add("load", host=host) for host in ("a", "b", "c", "gone"))
    shift(a, 3000, 3010)
    shift(a, 11_500, 11_505)
    a[5000:5003] = [math.nan, None, math.inf]
    shift(b, OPEN_AT, 11_100)
    c[ENDS_AT:] = [None] * (STEPS - ENDS_AT)
    gone[2000:] = [None] * (STEPS - 2000)
    temp = made.add("temp", 1e-7, host=ODD, rack="7")
    shift(temp, 4000, 4020)
    shift(temp, 10_950, 11_150)
    twin = made.add("twin", host="a", copy="1")
    second = made.add("twin", host="a", copy="2")
    second[:] = [twin[at] if 11_020 <= at < 11_050 else None for at in range(STEPS)]
    for values in (made.add("up", job="node"), made.add("scraped", host="a")):
        values[OUTAGE] = [None] * len(values[OUTAGE])
    made.add("scraped", host="b")[OUTAGE.start :] = [None] * (STEPS - OUTAGE.start)
    return made
