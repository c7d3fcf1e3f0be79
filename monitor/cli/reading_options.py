"""Flags of the commands that read records."""

from argparse import ArgumentParser


def add_reading(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading the input")
    group.add_argument("--format", help="csv, json, influx, ...; by default from the file name")
    group.add_argument("--time", metavar="COL", help="the column or field that holds the time")
    group.add_argument("--series", metavar="COL", action="append", help="names the series")
    group.add_argument("--value", metavar="COL", action="append", help="holds a value")
    group.add_argument("--timezone", metavar="ZONE", help="for seasons and times with no offset")
