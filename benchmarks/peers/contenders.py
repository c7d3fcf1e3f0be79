"""Who runs, and by what command."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.support.processes import Monitor, Process

ROOT = Path(__file__).parents[2]


class Product(NamedTuple):
    name: str
    detector: str
    reads_files = True

    def on_file(self, path: Path, scratch: Path, **options: Any) -> Process:
        return Monitor([path, "--detector", self.detector, "--state", scratch], **options)

    def on_kafka(self, servers: str, topic: str, alerts: str, **options: Any) -> Process:
        places = [f"kafka://{servers}/{topic}", "--alerts", f"kafka://{servers}/{alerts}"]
        return Monitor([*places, "--detector", self.detector, "--group", alerts], **options)


class Peer(NamedTuple):
    name: str
    module: str
    pins: str | None = None
    """The file in requirements/ from which its own environment is made."""
    reads_files: bool = True

    def on_file(self, path: Path, scratch: Path, **options: Any) -> Process:
        return self._start(path, **options)

    def on_kafka(self, servers: str, topic: str, alerts: str, **options: Any) -> Process:
        return self._start(servers, topic, alerts, **options)

    def _start(self, *words: Any, **options: Any) -> Process:
        python = environment(self.pins) if self.pins else sys.executable
        command = [python, "-m", f"benchmarks.peers.{self.module}", *words]
        return Process(command, cwd=ROOT, **options)


NORMAL, AUTO = Product("monitor, `normal`", "normal"), Product("monitor, `auto`", "auto")
CONTENDERS = [
    NORMAL,
    AUTO,
    Peer("Hand-tuned loop", "tuned"),
    Peer("Bytewax", "on_bytewax", "bytewax"),
    # Its file sources copy the file into a topic first.
    Peer("Quix Streams", "on_quix", "quix", reads_files=False),
    Peer("Usual loop", "usual"),
]


def environment(name: str) -> Path:
    """Quix Streams pins an older Kafka client, and Bytewax has no wheels for the latest Python."""
    folder, pins = ROOT / ".venvs" / name, ROOT / "requirements" / f"{name}.txt"
    python, installed = folder / "bin" / "python", folder / pins.name
    if not installed.exists() or installed.read_text() != pins.read_text():
        base = sys.executable if sys.version_info[:2] == (3, 11) else shutil.which("python3.11")
        if not base:
            raise SystemExit("Quix Streams and Bytewax need python3.11 on the PATH")
        subprocess.run([base, "-m", "venv", "--clear", folder], check=True)
        install = ["install", "--quiet", "--disable-pip-version-check", "--no-deps", "-r", pins]
        subprocess.run([python, "-m", "pip", *install], check=True)
        shutil.copy(pins, installed)
    return python
