import json
from contextlib import closing, contextmanager

from monitor.sources.base import Progress
from monitor.state.sqlite.database import Database, Saving
from monitor.state.sqlite.last_commit import open_saved
from tests.contract.harness import overwriting


class LocalHarness:
    commit_method = "monitor.state.sqlite.backend:SqliteBackend.commit"
    inside_commit = "monitor.state.sqlite.database:Database._enqueue"
    delivered = "monitor.delivery.sinks.lines:FileSink.send"

    def __init__(self, folder):
        self.input, self.state, self.out = folder / "feed.jsonl", folder / "state", folder / "out"
        self.out.mkdir()
        self.flags = {
            "input": str(self.input),
            "follow": True,
            "state": str(self.state),
            "alerts": str(self.out / "alerts.jsonl"),
            "rejects": str(self.out / "rejects.jsonl"),
        }
        self.where = (str(self.state),)

    def append(self, records):
        with self.input.open("ab") as file:
            file.writelines(record + b"\n" for record in records)

    def alerts(self):
        return _whole_lines(self.out / "alerts.jsonl")

    def rejects(self):
        return _whole_lines(self.out / "rejects.jsonl")

    def pages(self):
        with open_saved(self.state) as saved:
            return dict(saved.pages)

    def overwrite_pages(self, pages):
        with open_saved(self.state) as saved:
            saving = Saving(overwriting(saved.pages, pages).whole())
        with closing(Database(self.state)) as database:
            database.commit({}, Progress(), saving)

    def stored(self):
        return {path.name: path.read_bytes() for path in self.state.iterdir()}

    @contextmanager
    def storage_failing(self, backend):
        """SQLite's limit on pages gives the same error as a full disk."""
        store = backend._database

        def run(statement):
            with store._lock:
                store._connection.executescript(statement)

        run(
            "CREATE TABLE ballast (filler);"
            "CREATE TRIGGER fill AFTER INSERT ON outbox"
            " BEGIN INSERT INTO ballast VALUES (zeroblob(10000000)); END;"
            "PRAGMA max_page_count = 1;"
        )
        yield
        run("PRAGMA max_page_count = 1000000; DROP TRIGGER fill; DROP TABLE ballast;")

    @contextmanager
    def target_down(self):
        away = self.out.rename(self.out.with_name("unmounted"))
        yield
        away.rename(self.out)


def _whole_lines(path):
    text = path.read_bytes() if path.exists() else b""
    return [json.loads(line) for line in text.split(b"\n")[:-1]]


@contextmanager
def make_harness(request, tmp_path):
    yield LocalHarness(tmp_path)
