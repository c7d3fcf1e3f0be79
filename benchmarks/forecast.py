"""How well `warn_before` foretells generated disks: `python -m benchmarks.forecast`."""

import argparse
import re

import numpy as np

from tests.support import disks
from tests.support.detection import batch, engine

WARN_BEFORE = 12 * disks.HOUR
UNITS = {"s": 1, "min": 60, "h": 3600, "days": 86400}


def forecasts(times, values):
    """The index of each one's reading, and the seconds that it announced."""
    running = engine(max=disks.LIMIT, warn_before=WARN_BEFORE)
    alerts = running.process(batch(values, times=times)).alerts
    return [
        (alert.position["index"], float(said[1]) * UNITS[said[2]])
        for alert in alerts
        if (said := re.search(r"in about ([\d.]+) (\w+)", alert.summary))
    ]


def filling(kind, cases):
    leads, errors, extra = [], [], 0
    for seed, every in cases:
        times, values = disks.filling(kind, seed, every)
        if not (values > disks.LIMIT).any():
            continue
        full = times[np.argmax(values > disks.LIMIT)]
        fired = [(full - times[at], said) for at, said in forecasts(times, values)]
        timely = [(lead, said) for lead, said in fired if 0 < lead <= 3 * WARN_BEFORE]
        extra += len(fired) - bool(timely)
        leads.append(timely[0][0] if timely else 0)
        errors += [abs(lead - said) for lead, said in timely[:1]]
    return np.array(leads) / disks.HOUR, np.array(errors) / disks.HOUR, extra


def healthy(kind, cases):
    weeks = np.zeros(4)
    for seed, every in cases:
        for at, _ in forecasts(*disks.healthy(kind, seed, every)):
            weeks[int(at * every // (7 * disks.DAY))] += 1 / len(cases)
    return weeks[0], weeks[1:].mean()


def show_filling(kind, leads, errors, extra):
    error = np.percentile(errors if len(errors) else [np.nan], [50, 90])
    print(
        f"| {kind} | {np.mean(leads >= 1):.0%} | {np.median(leads):.1f} h | "
        f"{error[0]:.1f} h, {error[1]:.1f} h | {extra / len(leads):.2f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--every", type=float, nargs="+", default=[15, 60, 300, 3600])
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds * len(options.every))
    cases = list(zip(seeds, options.every * options.seeds, strict=True))

    print("| Filling | Warned an hour ahead | Median lead | Error: median, 90% | Further alerts |")
    results = {kind: filling(kind, cases) for kind in disks.FILLING}
    for kind, result in results.items():
        show_filling(kind, *result)
    leads, errors, extra = zip(*results.values(), strict=True)
    show_filling("All", np.concatenate(leads), np.concatenate(errors), sum(extra))

    print("\n| Healthy | Forecasts a series in its first week | A week after that |")
    rates = {kind: healthy(kind, cases) for kind in disks.HEALTHY}
    for kind, (first, later) in (rates | {"All": np.mean(list(rates.values()), 0)}).items():
        print(f"| {kind} | {first:.2f} | {later:.3f} |")


if __name__ == "__main__":
    main()
