"""Listing, showing, exporting, resetting and splitting stored state."""

import logging
import math
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from monitor.cli.where import announce
from monitor.config import Settings
from monitor.config.policy import glob
from monitor.core.errors import MonitorError
from monitor.core.model import Model
from monitor.core.text import Table, quoted_if_escaped, text_table
from monitor.detect.view import EngineView
from monitor.state.model_file import save_model
from monitor.state.stored import StoredState, holders, names
from monitor.state.where import open_state

log = logging.getLogger(__name__)

Explanation = dict[str, Any]


def act(settings: Settings, args: Namespace) -> None:
    actions = {"list": _list, "show": _show, "export": _export, "reset": _reset, "split": _split}
    with closing(open_state(args.where, settings)) as state:
        actions[args.action](state, args)


def _list(state: StoredState, args: Namespace) -> None:
    pattern = glob(args.match)
    found = [
        engine.explain(name)
        for engine in state.read()
        for name in names(engine)
        if pattern.match(name)
    ]
    found.sort(key=lambda explanation: explanation["series"])
    if args.json:
        sys.stdout.buffer.writelines(map(_as_json, found))
    else:
        print(_listing(found))


def _show(state: StoredState, args: Namespace) -> None:
    engines = state.read()
    if not (found := _explained(engines, args.name)):
        holders(engines, args.name)
    if args.json:
        sys.stdout.buffer.writelines(map(_as_json, found))
    else:
        print("\n\n".join(map(_description, found)))


def _export(state: StoredState, args: Namespace) -> None:
    model = _merged_model(state.read())
    if args.output == "-":
        sys.stdout.buffer.write(_as_json(model))
    else:
        save_model(model, Path(args.output))
        log.info("Saved %s series in %s", f"{len(model.series):,}", args.output)


def _reset(state: StoredState, args: Namespace) -> None:
    engines = state.read()
    found = _explained(engines, args.name)
    if not (found or any(engine.stages.holds(args.name) for engine in engines)):
        holders(engines, args.name)
    state.history.reset(args.name)
    resolves = any(engine.ends_an_incident(args.name) for engine in engines)
    ending = ", and its open incident is resolved" if resolves else ""
    announce(state, f"Reset {args.name!r}: it starts afresh at its next reading{ending}")


def _explained(engines: Sequence[EngineView], name: str) -> list[Explanation]:
    """A series, or each statistic of one that is windowed."""
    return [own.explain(own.names[slot]) for own in engines for slot in own.known_as(name)]


def _split(state: StoredState, _: Namespace) -> None:
    log.info("%s", state.split())


def _listing(explanations: Sequence[Explanation]) -> str:
    header = ["Series", "Detector", "Readings", "Last time", "Value", "Score", "Threshold", "Open"]
    rows = [
        [
            each["series"],
            each["detector"],
            f"{each['readings']:,}",
            each["time"] or "-",
            *(_figure(each[key]) for key in ("value", "score", "threshold")),
            ", ".join(incident["kind"] for incident in each["incidents"]),
        ]
        for each in explanations
    ]
    return text_table(Table("", header, rows))


def _description(explanation: Explanation) -> str:
    time, model = explanation["time"], explanation["model"]
    settings = {
        key: value
        for key, value in explanation["settings"].items()
        if key != "detector" and _is_set(key, value)
    }
    lines = [
        ("Series", explanation["series"]),
        ("Labels", _pairs(explanation["labels"])),
        ("Detector", explanation["detector"]),
        ("Readings", f"{explanation['readings']:,}"),
        ("Model", _pairs({key: value for key, value in model.items() if value is not None})),
        ("Settings", _pairs(settings)),
        ("Last", _figure(explanation["value"]) + (f" at {time}" if time else "")),
        ("Why", explanation["why"]),
        *(("Open", f"{each['summary']} (id {each['id']})") for each in explanation["incidents"]),
    ]
    return "\n".join(f"{title:<9} {quoted_if_escaped(text)}" for title, text in lines if text)


def _merged_model(engines: Sequence[EngineView]) -> Model:
    """One model of all shards. Of a series that several have, the one that learned most is kept."""
    if not engines:
        raise MonitorError("the state holds no models yet; export once the monitor has read some")
    merged, *others = (engine.export() for engine in engines)
    for other in others:
        for name, fit in other.series.items():
            if name not in merged.series or fit.n > merged.series[name].n:
                merged.series[name] = fit
    return merged


def _as_json(content: object) -> bytes:
    return msgspec.json.encode(content) + b"\n"


def _is_set(key: str, value: object) -> bool:
    if key in ("min", "max"):
        return value not in (math.inf, -math.inf)
    return bool(value) and value != "none"


def _pairs(named: dict[str, Any]) -> str:
    return ", ".join(
        key if value is True else f"{key} {_figure(value) if type(value) is float else value}"
        for key, value in named.items()
    )


def _figure(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.6g}"
