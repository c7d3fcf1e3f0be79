"""Lists and times, as the commands about incidents print them."""

import math
import sys
from collections.abc import Iterable, Sequence

import msgspec

from monitor.core.text import Table, text_table
from monitor.core.wording import rfc3339


def print_json(lines: Iterable[object]) -> None:
    sys.stdout.buffer.writelines(msgspec.json.encode(line) + b"\n" for line in lines)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], if_empty: str) -> None:
    print(text_table(Table("", header, rows), shorten=False) if rows else if_empty)


def fields(command: msgspec.Struct) -> dict[str, object]:
    """For `--json`, with times as in alerts."""
    found = msgspec.structs.asdict(command)
    del found["sequence"]
    times = {key: rfc3339(found[key]) for key in found.keys() & {"at", "since", "until"}}
    return {"type": type(command).__name__.lower()} | found | times


def to_the_second(seconds: float) -> str:
    return "-" if math.isnan(seconds) else str(rfc3339(math.floor(seconds)))
