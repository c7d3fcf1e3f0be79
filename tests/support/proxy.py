"""A reverse proxy that does not give itself away: HTTP/1.1, and no header of its own."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from tests.support.observing import Client


@contextmanager
def silent_proxy(target, keeps_host=False):
    """Give a client of the proxy. By default it names the target in `Host`, as most do."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
            headers = {
                key: text for key, text in self.headers.items() if keeps_host or key != "Host"
            }
            answer = target.get(self.path, self.command, body, **headers)
            self.send_response_only(answer.status)
            for header in answer.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(answer.text.encode())

        do_GET = do_POST = forward  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield Client(f"http://127.0.0.1:{server.server_port}/")
        finally:
            server.shutdown()
