"""A stand-in for a paging service, which prints notifications: `python pager.py HOST PORT`."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SHOWN = 5


class Pager(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        notification = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        alerts = notification["alerts"]
        lines = [f"{notification['receiver']}: {notification['status']} ({len(alerts)})"]
        for alert in alerts[:SHOWN]:
            notes = alert["annotations"]
            outcome = notes.get("outcome") if alert["status"] == "resolved" else None
            lines.append(f"  {outcome or notes.get('summary')}  {alert['generatorURL']}")
        print("\n".join(lines), flush=True)
        self.do_GET()

    def do_GET(self) -> None:
        self.send_response_only(204)
        self.end_headers()


if __name__ == "__main__":
    ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Pager).serve_forever()
