"""The history: its list, one incident, and what people have said."""

import math
from contextlib import suppress
from functools import partial
from time import time
from typing import Any

from monitor.core.errors import MonitorError
from monitor.core.jit import Records
from monitor.history import Incident, Listing, NotFoundError, Query
from monitor.observe.inspection import as_points
from monitor.observe.page.paging import page_of
from monitor.observe.scan import MEASURES
from monitor.observe.server import Request
from monitor.observe.snapshot import Published

LISTED_GROUPS = 30
LISTED_MEMBERS = 20
LISTED_FEEDBACK = 8


def groups_view(published: Published, request: Request) -> dict[str, Any]:
    asked = request.query
    query = Query(search=asked.get("search", "")[:200], open_only=asked.get("open_only") == "true")
    view: dict[str, Any] = {"group": asked.get("group")}
    try:
        history = published.history
        view["groups"] = page_of(partial(history.groups, query), asked.get("offset"), LISTED_GROUPS)
        view["open_count"] = history.incidents(Query(open_only=True), limit=0).total
        if view["group"]:
            members = partial(history.members, view["group"], query)
            view["members"] = page_of(members, asked.get("member_offset"), LISTED_MEMBERS)
    except MonitorError as error:
        nothing = page_of(lambda *_: Listing([], 0), None, LISTED_GROUPS)
        return {"groups": nothing, "open_count": 0, "problem": f"No list: {error}."}
    return view


def incident_view(published: Published, id: str) -> dict[str, Any]:
    try:
        incident = published.history.incident(id)
        evidence = evidence_of(published, incident)
    except NotFoundError:
        problem = "The history has no such incident. It may be too old, or another monitor's."
        return {"problem": problem}
    except MonitorError as error:
        return {"problem": f"It cannot be looked up: {error}."}
    fired = incident.fired
    limits = [fired.low, fired.high] if fired.kind == "limit" else []
    if not limits and (policy := published.snapshot.policy):
        profile = policy.choose(fired.series, fired.labels, True).profile
        limits = [profile.min, profile.max]
    if fired.kind in ("limit", "forecast"):  # The detector had no part in it.
        evidence["low"] = evidence["high"] = evidence["score"] = evidence["threshold"] = math.nan
    points = {field: evidence[field].tolist() for field in MEASURES}
    return {"incident": incident, "evidence": points, "limits": limits, "now": time()}


def evidence_of(published: Published, incident: Incident) -> Records:
    return as_points(published.history.evidence(incident.alert.id), incident.fired.threshold)


def feedback_view(published: Published, request: Request) -> dict[str, Any]:
    """Mutes come first, since they hide faults. Then the newest."""
    given: list[tuple[str, Any]] = []
    with suppress(MonitorError):  # The list of incidents says what is wrong with the history.
        given += (("mute", each) for each in published.history.mutes())
        given += (("verdict", each) for each in published.history.verdicts())
        given += (("miss", each) for each in published.history.misses())
    given.sort(key=lambda each: (each[0] != "mute", -each[1].at))

    def fetch(offset: int, limit: int) -> Listing[tuple[str, Any]]:
        return Listing(given[offset : offset + limit], len(given))

    return {"given": page_of(fetch, request.query.get("offset"), LISTED_FEEDBACK), "now": time()}
