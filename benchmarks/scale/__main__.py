"""How the cost grows with series, columns and input, in each detector, command and the API."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.scale import api, large, small

PARTS = {
    "series": large.series,
    "detectors": large.detectors,
    "commands": large.commands,
    "memory": large.memory,
    "api": api.calls,
    "small": small.inputs,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="only this one")
    for name in parser.parse_args().part or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder))


if __name__ == "__main__":
    main()
