"""A log that is written and rotated by hand, and a monitor that can be stepped and stopped."""

import gzip
import os
import shutil

from tests.contract.driver import Run

HEADER = b"series,value\n"


class Scene:
    """Each line written has the next whole number as its value, so order and losses show."""

    def __init__(self, folder, name="app.csv"):
        self.folder = folder / "logs"
        self.folder.mkdir()
        self.log, self.alerts = self.folder / name, folder / "alerts.jsonl"
        self.flags = {
            "input": str(self.log),
            "follow": True,
            "state": str(folder / "state"),
            "alerts": str(self.alerts),
        }
        self.run = None
        self.written = 0
        self.values, self.rejects, self.losses = [], [], {}
        self._uncommitted = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def lines(self, count):
        self.written += count
        numbers = range(self.written - count, self.written)
        return b"".join(b"pump,%d\n" % number for number in numbers)

    def append(self, text, path=None):
        with (path or self.log).open("ab") as file:
            file.write(text)

    def write(self, count, path=None, header=True):
        path = path or self.log
        fresh = header and not (path.exists() and path.stat().st_size)
        self.append(HEADER * fresh + self.lines(count), path)

    def rotated(self, number, ending=""):
        return self.log.with_name(f"{self.log.name}.{number}{ending}")

    def rename(self):
        self._shift()
        self.log.rename(self.rotated(1))

    def copytruncate(self):
        self._shift()
        shutil.copyfile(self.log, self.rotated(1))
        os.truncate(self.log, 0)

    def compress(self, number):
        plain, packed = self.rotated(number), self.rotated(number, ".gz")
        packed.write_bytes(gzip.compress(plain.read_bytes()))
        shutil.copystat(plain, packed)
        plain.unlink()

    def _shift(self):
        for number in range(len(list(self.folder.iterdir())), 0, -1):
            for ending in ("", ".gz"):
                if self.rotated(number, ending).exists():
                    self.rotated(number, ending).rename(self.rotated(number + 1, ending))

    def step(self):
        """Poll once, starting the monitor if it is stopped."""
        self.run = self.run or Run(self.flags)
        self._uncommitted += self.run.poll(timeout=0)

    def commit(self, checkpoint=False):
        self.values += [value for batch in self._uncommitted for value in batch.value.tolist()]
        self.rejects += self.run.output.rejects
        self._uncommitted = []
        assert self.run.commit(checkpoint)

    def read(self):
        """Read and commit all there is."""
        for _ in range(10_000):
            self.step()
            if self.run.backend.status().caught_up:
                return self.commit()
        raise AssertionError("the monitor never caught up")

    def stop(self):
        """Stop as a crash does, with no last commit."""
        if self.run:
            self.losses |= self.run.backend.status().losses
            self.run.backend.close()
        self.run, self._uncommitted = None, []

    def assert_read_once(self, ordered=True):
        self.read()
        learned = self.run.engine.explain("pump")["readings"] if self.written else 0
        self.stop()
        values = self.values if ordered else sorted(self.values)
        assert values == list(range(self.written))
        assert (learned, self.rejects, self.losses) == (self.written, [], {})
