"""`monitor incidents`."""

import math
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from monitor.cli import options, where

if TYPE_CHECKING:
    from monitor.config import Settings
    from monitor.history import History, Incident, Query

FOLDED_FROM = 4
"""A group of so many incidents is one row."""
_VERDICTS = {None: "", True: "real", False: "false alarm"}


def add_arguments(parser: ArgumentParser) -> None:
    where.add_words(parser, {"WHERE": where.WHERE, "ID": "show this incident, with its evidence"})
    options.add_period(parser)
    add = parser.add_argument
    add("--timezone", metavar="ZONE", help="for times with no offset")
    add("--match", default="*", metavar="GLOB", help="only series with such a name")
    add("--open", action="store_true", default=False, help="only incidents that are still open")
    add("--all", action="store_true", default=False, help="a row for each incident of a group")
    add("--json", action="store_true", default=False, help="print a line of JSON an incident")


def main(args: Namespace) -> int:
    settings = options.start(args)

    from monitor.history import Query

    place, id = _place_and_id(where.given(args), settings)
    with where.opened(place, settings) as state:
        if id is not None:
            _show(state.history, id, args.json)
        else:
            query = Query(*where.period(state, settings), args.match, open_only=args.open)
            _list(state.history, query, args)
    return 0


def _place_and_id(words: list[str], settings: "Settings") -> tuple[str | None, str | None]:
    from monitor.state.where import has_state

    is_configured = settings.running.state or settings.running.input
    if len(words) == 1 and is_configured and words[0].isalnum():
        return (words[0], None) if has_state(words[0], settings) else (None, words[0])
    place, id, *_ = *words, None, None
    return place, id


def _list(history: "History", query: "Query", args: Namespace) -> None:
    """The newest comes last, where a terminal shows it."""
    from monitor.cli.printing import print_json, print_table

    incidents = history.incidents(query).items[::-1]
    if args.json:
        print_json(map(_fields, incidents))
        return
    rows = {each.alert.id: _row(each) for each in incidents}
    followers = {} if args.all else history.followers(query)
    for group in () if args.all else history.groups(query).items:
        if group.size >= FOLDED_FROM and group.id in rows:
            for id in followers.get(group.id, ()):
                rows.pop(id, None)
            rows[group.id][2] = f"{group.open:,} open" if group.open else "resolved"
            rows[group.id][4] = (
                f"{group.size:,} incidents of {group.shared}; first: {_what(group.first)}"
            )
    header = ["Id", "Since", "State", "Verdict", "What"]
    print_table(header, list(rows.values()), "There are no such incidents.")


def _row(incident: "Incident") -> list[str]:
    alert = incident.alert
    since = f"{alert.since[:19]}Z" if alert.since else "-"
    return [alert.id, since, _state(incident), _VERDICTS[incident.verdict], _what(incident)]


def _state(incident: "Incident") -> str:
    return "open" if incident.is_open else incident.alert.reason or "exceedance"


def _what(incident: "Incident") -> str:
    return incident.fired.summary


def _fields(incident: "Incident") -> dict[str, Any]:
    import msgspec

    return dict(msgspec.to_builtins(incident.alert), verdict=incident.verdict)


def _show(history: "History", id: str, as_json: bool) -> None:
    from monitor.cli.printing import print_json, print_table
    from monitor.core.text import printable
    from monitor.core.wording import rfc3339

    incident, evidence = history.incident(id), history.evidence(id)
    points = [dict(zip(evidence.dtype.names, each, strict=True)) for each in evidence.tolist()]
    points = [point | {"time": rfc3339(point["time"])} for point in points]
    alert, fired = incident.alert, incident.fired
    if as_json:
        print_json([_fields(incident) | {"why": incident.why, "fired": fired, "evidence": points}])
        return
    lines = {
        "Incident": f"{alert.id}, {alert.kind}, {_state(incident)}",
        "Labels": ", ".join(map("=".join, alert.labels.items())),
        "Fired": _dated(fired.time, fired.summary),
        "Why": incident.why,
        "Source": " ".join(f"{key} {at}" for key, at in fired.position.items()),
        "Follows": fired.supersedes,
        "Ended": alert.reason and _dated(alert.time, alert.summary),
        "Verdict": _VERDICTS[incident.verdict],
    }
    print(*(f"{title:<9} {printable(text)}" for title, text in lines.items() if text), sep="\n")
    print()
    events = {alert.time: "ended", fired.time: "fired", None: ""}
    rows = [
        [time or "-", *map(_figure, figures), events.get(time, "")]
        for time, *figures in map(dict.values, points)
    ]
    header = ["Time", "Value", "Expected", "Low", "High", "Score", ""]
    print_table(header, rows, "No readings were kept for it.")


def _dated(time: str | None, text: str) -> str:
    return f"{time}: {text}" if time else text


def _figure(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.6g}"
