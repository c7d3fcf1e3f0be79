import io
import json
import logging
import re
from contextlib import redirect_stderr

from hypothesis import given
from hypothesis import strategies as st

from monitor.config.running import ObserveSettings
from monitor.observe import logs

log = logging.getLogger("monitor.test")


def logged(write, stream=io.StringIO, **settings):
    logs.configure_logs(ObserveSettings(**settings))
    with redirect_stderr(stream()) as stderr:
        write()
    return stderr.getvalue().splitlines()


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_plain_lines_are_written_once_to_the_current_stream():
    (piped,) = logged(lambda: log.warning("%d left", 3))
    (shown,) = logged(lambda: log.info("Done"), Terminal)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]{12}Z warning: 3 left", piped)
    assert re.fullmatch(r"\d\d:\d\d:\d\d Done", shown)
    assert logged(lambda: log.info("Done"), log_level="warning") == []


@given(st.text(st.characters()))
def test_any_text_stays_on_one_printable_line(text):
    (as_json,) = logged(lambda: log.info("read %s", text), log_format="json")
    (plain,) = logged(lambda: log.info("read %s", text))
    assert plain.isprintable()
    assert json.loads(as_json)["message"] == f"read {text}"
    assert json.loads(as_json)["level"] == "info"


def test_a_flood_is_cut_short_and_counted_without_hiding_other_lines(monkeypatch):
    def write():
        for number in range(1001):
            if number == 1000:
                log.error("another")
                monkeypatch.setattr(logs, "WINDOW", 0)
            log.warning("bad record %d", number)

    *_, notice, other, later = lines = logged(write)
    assert len(lines) == logs.LINES_PER_WINDOW + 2
    assert "more like this are left out" in notice
    assert other.endswith("error: another")
    assert later.endswith("bad record 1000 (970 like this were left out)")
