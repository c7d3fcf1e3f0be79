"""Write the saved sample of the state format: `python -m tests.state.sqlite.sample`.

Only on releasing a new version. The sample of a released one must stay as it is, and stay readable.
"""

import gzip
import shutil
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

from monitor.delivery.dispatcher import Dispatcher
from monitor.state.migrations import FILE_STATE
from monitor.state.sqlite.folder import DATABASE
from tests.contract.driver import Run, feed, minutes

FOLDER = Path("/tmp/monitor-sample")
FLAGS = {
    "input": "feed.jsonl",
    "follow": True,
    "state": "state",
    "alerts": "alerts.jsonl",
    "rules": [{"match": "fan", "detector": "normal"}],
}
RECORDS = feed(900)
TEXT = b"".join(record + b"\n" for record in RECORDS)


def sample_path(version):
    return Path(__file__).with_name(f"state-v{version}.db.gz")


def main():
    """Stop with two detectors, a journal, an open incident, a waiting alert and half a line."""
    FOLDER.mkdir()
    with (
        chdir(FOLDER),
        patch.object(Dispatcher, "wake"),
        patch.object(Dispatcher, "close", return_value=None),
    ):
        with Run(FLAGS, "auto") as run, Path("feed.jsonl").open("ab", buffering=0) as file:
            for start, stop, checkpoint in ((0, 851, True), (851, 853, False)):
                records = minutes(RECORDS, start, stop)
                file.write(b"".join(record + b"\n" for record in records))
                file.write(b"" if checkpoint else minutes(RECORDS, stop)[0][:20])
                run.take(len(records))
                run.commit(checkpoint)
        database = Path("state", DATABASE).read_bytes()
    sample_path(FILE_STATE.version).write_bytes(gzip.compress(database, mtime=0))
    shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main()
