"""`monitor accept`."""

from argparse import ArgumentParser, Namespace

from monitor.cli import options, where


def add_arguments(parser: ArgumentParser) -> None:
    where.add_words(parser, {"WHERE": where.WHERE, "ID": "an open incident's, or the start of it"})


def main(args: Namespace) -> int:
    place, (id,) = where.words_of(args, 1, "accept [WHERE] ID")
    with where.opened(place, options.start(args)) as state:
        series = state.history.accept(id).series
        where.announce(state, f"Accepted the present level of {series!r} as its new normal")
    return 0
