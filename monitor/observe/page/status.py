"""How the monitor itself is doing."""

from time import time
from typing import Any

from monitor import __version__
from monitor.core.text import printable
from monitor.observe import scan
from monitor.observe.server import Request
from monitor.observe.snapshot import Published
from monitor.pipeline.tally import describe
from monitor.state.backend import OtherSeries


def status_view(published: Published, request: Request) -> dict[str, Any]:
    snapshot, totals, verdict = published.snapshot, published.totals, published.verdict()
    return {
        "version": __version__,
        "now": time(),
        "access": request.access,
        "status": verdict.status,
        "problems": list(map(printable, verdict.problems)),
        "losses": snapshot.status.losses,
        "refused": snapshot.status.refused,
        "detector": snapshot.detector,
        "caught_up": snapshot.status.caught_up,
        "shards": snapshot.shards,
        "heard_at": snapshot.heard_at,
        "readings": totals.counts.item(scan.READINGS),
        "alerts": totals.firing.total(),
        "rejected": totals.rejected.most_common(),
        "rejected_at": totals.rejected_at,
        "rejects": [printable(describe(reject)) for reject in reversed(snapshot.rejects)],
        "samples": snapshot.samples,
        "has_workers": snapshot.others is not OtherSeries,
        "series_count": snapshot.series,
        "open_count": len(snapshot.open),
    }
