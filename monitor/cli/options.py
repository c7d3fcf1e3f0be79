"""Flags that several commands share. A flag's `dest` is the config key that it overrides."""

import os
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.core.errors import ConfigError

if TYPE_CHECKING:
    from monitor.config import Settings


def add_common(parser: ArgumentParser) -> None:
    parser.add_argument("-c", "--config", type=Path, metavar="FILE", help="YAML config")
    parser.add_argument("--log-format", metavar="plain|json", help="how logs are written")


def add_recorded(
    parser: ArgumentParser, what: str = "files, folders, globs, - or a kafka:// address"
) -> None:
    """For the commands that read recorded data."""
    parser.add_argument("data", nargs="+", metavar="DATA", help=f"{what}, read in order")
    add_common(parser)
    add_reading(parser)
    add_period(parser)
    add_queries(parser)
    parser.add_argument("--label", metavar="COL", help="the column that holds labels")
    parser.add_argument(
        "--anomaly-label", metavar="V", help="the label that means anomalous (default 1)"
    )


def add_period(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--since", metavar="TIME|DURATION", help="from this time, or so long before now: 14d")
    add("--until", metavar="TIME|DURATION", help="up to and including this time")


def add_queries(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("with prometheus://host:port").add_argument
    add("--query", dest="queries", metavar="[NAME=]PROMQL", action="append", help="may be repeated")
    add("--step", metavar="DURATION", help="between readings (default 1m)")
    add("--delay", metavar="DURATION", help="how long to wait for late samples (default 30s)")


def add_drawn(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--draw",
        action="append",
        default=[],
        metavar="GLOB",
        help="series that the report must draw; may be repeated",
    )


def add_label_ranges(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--labels",
        dest="label_ranges",
        metavar="FILE|kafka://...",
        help="time ranges (a CSV of series,start,end,label), or labels to join by --label-key",
    )


def add_detector(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--detector", metavar="NAME", help="auto (default), normal, hotelling, score, river:CLASS"
    )
    parser.add_argument("--memory", metavar="N|all", help="readings that a model remembers")
    parser.add_argument("--direction", metavar="both|high|low", help="which deviations count")
    parser.add_argument(
        "--accept-after",
        metavar="DURATION|never",
        help="when a steady change becomes the new normal (default 24h)",
    )
    parser.add_argument(
        "--window", metavar="DURATION", help="judge statistics of each window, such as 5m"
    )
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--alpha", metavar="P", help="false-alarm probability a reading (default 1e-6)"
    )
    either.add_argument("--threshold", metavar="T", help="flag scores above this")


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="FILE", help="start from this fit and its thresholds")
    parser.add_argument("--frozen", action="store_true", help="do not update the model")


def add_alerting(parser: ArgumentParser) -> None:
    """What `run` and `score` share, so that a backtest takes the flags of the run it stands for."""
    add_detector(parser)
    add_model(parser)
    parser.add_argument(
        "--every-exceedance",
        action="store_true",
        help="one alert for each exceedance, instead of one for each incident",
    )


def add_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading the input").add_argument
    add("--format", help="csv, json, influx, avro or parquet; by default from the file")
    add("--time", metavar="COL", help="the column or field that holds the time, or none")
    add("--series", metavar="COL", action="append", help="names the series; may be repeated")
    add("--value", metavar="COL", action="append", help="holds a value; may be repeated")
    add("--label-key", metavar="COL", help="holds an id, by which --labels are joined")
    add("--series-from-file", action="store_true", help="name each series after its file")
    add("--timezone", metavar="ZONE", help="for seasons and times with no offset")
    add("--date-order", choices=("dmy", "mdy"), help="how to read 01/02/2026")
    add("--time-format", metavar="FORM", help="s, ms, us, ns, excel or a strptime pattern")
    add("--delimiter", metavar="CHAR", help="between columns, such as ; or tab")
    add("--header", choices=("yes", "no"), help="whether the first line names the columns")
    add("--decimal", choices=("point", "comma"), help="how to read 1,234")
    add("--encoding", metavar="NAME", help="such as cp1252; by default UTF-8")
    add("--schema-registry", metavar="URL", help="holds the schemas of an Avro topic")


def config_path(args: Namespace) -> Path | None:
    named = getattr(args, "config", None) or os.environ.get("MONITOR_CONFIG")
    return Path(named) if named else None


def read_settings(args: Namespace) -> "Settings":
    from dataclasses import replace

    from monitor.config.load import KEYS, load_settings

    flags = {key: value for key, value in vars(args).items() if key in KEYS}
    settings = load_settings(flags, config_path(args))
    others = getattr(args, "publish", None), settings.calibration.label_ranges
    data = getattr(args, "data", ())
    return replace(settings, addresses=(*data, *filter(None, others)) if data else ())


def start(args: Namespace) -> "Settings":
    """Read a command's settings and set up its logs."""
    from monitor.observe.logs import configure_logs

    settings = read_settings(args)
    configure_logs(settings.observing)
    inputs = getattr(args, "data", None) or [settings.running.input or ""]
    if "queries" in args and not any(re.match(r"\s*(?i:prometheus)\S*://", at) for at in inputs):
        raise ConfigError("--query is for an input such as prometheus://localhost:9090")
    return settings
