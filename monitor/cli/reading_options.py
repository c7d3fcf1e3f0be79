"""Flags of the commands that read records."""

from argparse import ArgumentParser


def add_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading the input").add_argument
    add("--format", help="csv, json, influx, avro or parquet; by default from the file")
    add("--time", metavar="COL", help="the column or field that holds the time, or none")
    add("--series", metavar="COL", action="append", help="names the series; may be repeated")
    add("--value", metavar="COL", action="append", help="holds a value; may be repeated")
    add("--series-from-file", action="store_true", help="name each series after its file")
    add("--timezone", metavar="ZONE", help="for seasons and times with no offset")
    add("--date-order", choices=("dmy", "mdy"), help="how to read 01/02/2026")
    add("--time-format", metavar="FORM", help="s, ms, us, ns, excel or a strptime pattern")
    add("--delimiter", metavar="CHAR", help="between columns, such as ; or tab")
    add("--header", choices=("yes", "no"), help="whether the first line names the columns")
    add("--decimal", choices=("point", "comma"), help="how to read 1,234")
    add("--encoding", metavar="NAME", help="such as cp1252; by default UTF-8")
    add("--schema-registry", metavar="URL", help="holds the schemas of an Avro topic")
