"""`monitor check`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from monitor.cli import options, run


def add_arguments(parser: ArgumentParser) -> None:
    run.add_arguments(parser)
    add = parser.add_argument
    add("--sample", type=_count, default=10_000, metavar="N", help="read about this many records")
    add("--show", type=_count, default=40, metavar="N", help="list this many series (default 40)")


def main(args: Namespace) -> int:
    settings = options.start(args)

    from monitor.cli.check import windows
    from monitor.cli.check.checklist import Checklist
    from monitor.core.text import printable, text_table

    checklist, status = Checklist(settings, args.sample), 0
    print(f"{'ok':8} {'config':13} {options.config_path(args) or 'flags and variables only'}")
    for finding in checklist.findings():
        print(f"{finding.verdict:8} {finding.subject:13} {printable(finding.text)}", flush=True)
        status = max(status, finding.status)
    tables = [checklist.sample.first_readings()]
    if checklist.policy:
        tables.append(windows.table(checklist.sample.windowed(checklist.policy), args.show))
        tables.append(checklist.sample.treatment(checklist.policy, args.show))
    for table in tables:
        if table.rows:
            print(f"\n{text_table(table, shorten=False)}")
    return status


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)
