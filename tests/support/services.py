"""A real Prometheus and Alertmanager, and a receiver, all on loopback."""

import json
import re
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml

from tests.support.command import free_port, wait_for

ROOT = Path(__file__).parents[2]
CONFIG = ROOT / "config"


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.skip(f"{names[0]} is not installed")


def succeed(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def fetch(url):
    """The body, or None while nothing answers."""
    try:
        with urlopen(url, timeout=10) as answer:
            return answer.read().decode()
    except OSError:
        return None


class Receiver(ThreadingHTTPServer):
    """Keeps what it is sent. `answer` gives the status for a body."""

    def __init__(self, protocol="HTTP/1.0"):
        handler = type("Handler", (_Handler,), {"protocol_version": protocol})
        super().__init__(("127.0.0.1", 0), handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"
        self.bodies, self.requests = [], []
        self.answer = lambda body: 200

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        self.server.requests.append(self)
        if (status := self.server.answer(body)) == 200:
            self.server.bodies.append(body)
        self.send_response_only(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST  # noqa: N815


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening


def hastened(text, keys, speed):
    """A config with the durations under `keys` divided by `speed`."""

    def shorter(match):
        seconds = int(match[2]) * {"s": 1, "m": 60}[match[3]]
        return f"{match[1]}: {1000 * seconds // speed}ms"

    return re.sub(rf"({'|'.join(keys)}): (\d+)([sm])$", shorter, text, flags=re.MULTILINE)


@contextmanager
def started(command, folder, is_ready):
    """Yield a program's process once it is ready, and kill it when the block ends."""
    with (folder / "log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            wait_for(lambda: is_ready() or process.poll() is not None)
            assert process.poll() is None, (folder / "log").read_text()
            yield process
        finally:
            process.kill()


@contextmanager
def _serving(command, folder, port, ready="/-/ready"):
    url = f"http://127.0.0.1:{port}"
    command = [*command, f"--web.listen-address=127.0.0.1:{port}"]
    with started(command, folder, lambda: fetch(url + ready)):
        yield url


def alertmanager(folder, receiver, speed, port=None):
    """Run the shipped routing, `speed` times as fast, with `receiver` as the pager."""
    folder.mkdir(exist_ok=True)
    text = (CONFIG / "alertmanager/alertmanager.yml").read_text()
    text = hastened(text, ["group_wait", "group_interval"], speed)
    (folder / "config.yml").write_text(text.replace("pager:8080", receiver.address))
    command = [
        program("prometheus-alertmanager", "alertmanager"),
        f"--config.file={folder / 'config.yml'}",
        f"--storage.path={folder}",
        "--cluster.listen-address=",
    ]
    return _serving(command, folder, port or free_port())


def prometheus(folder, jobs, alertmanager_url, speed):
    """Run the shipped config's `jobs`, with their addresses in place of Docker's names."""
    folder.mkdir(exist_ok=True)
    shutil.copy(CONFIG / "prometheus/rules.yml", folder)
    text = (CONFIG / "prometheus/prometheus.yml").read_text()
    text = hastened(text, ["scrape_interval", "evaluation_interval"], min(speed, 5))
    text = text.replace("alertmanager:9093", alertmanager_url.removeprefix("http://"))
    config = yaml.safe_load(text)
    config["scrape_configs"] = [job for job in config["scrape_configs"] if job["job_name"] in jobs]
    for job in config["scrape_configs"]:
        job.pop("dns_sd_configs", None)
        job["static_configs"] = [{"targets": jobs[job["job_name"]]}]
    (folder / "config.yml").write_text(yaml.safe_dump(config))
    command = [
        program("prometheus"),
        f"--config.file={folder / 'config.yml'}",
        f"--storage.tsdb.path={folder / 'data'}",
    ]
    return _serving(command, folder, free_port())


def node_exporter(folder, port):
    collectors = ("cpu", "diskstats", "filesystem", "loadavg", "meminfo", "netdev")
    command = [
        program("prometheus-node-exporter", "node_exporter"),
        "--collector.disable-defaults",
        *(f"--collector.{name}" for name in collectors),
        "--collector.filesystem.mount-points-exclude=^/(dev|proc|sys|mnt|run)($|/)",
    ]
    return _serving(command, folder, port, ready="/")


def ask(prometheus_url, path, **parameters):
    with urlopen(f"{prometheus_url}/api/v1/{path}?{urlencode(parameters)}", timeout=30) as answer:
        return json.load(answer)["data"]


def firing_in(alertmanager_url):
    return json.loads(fetch(f"{alertmanager_url}/api/v2/alerts"))
