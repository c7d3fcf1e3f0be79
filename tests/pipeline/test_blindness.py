"""A run that watches next to nothing says so, and so does `monitor check`."""

import json
import uuid
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from tests.support.command import free_port, monitor, running, wait_for

START = 1767225600
COMMANDS = ["run", "score", "check"]


def said(*words, status):
    result = monitor(*words, status=status)
    return result.err + result.out * (words[0] == "check")


def spoilt(path, good_every):
    rows = (f"{START + at},{'ERR' if at % good_every else at % 7}\n" for at in range(1000))
    path.write_text("time,value\n" + "".join(rows))
    return path


def requests(count):
    return [{"time": START + at, "name": uuid.UUID(int=at).hex, "value": 1} for at in range(count)]


def saved(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.mark.parametrize("command", COMMANDS)
def test_a_run_that_rejects_most_records_fails(tmp_path, command):
    message = said(command, spoilt(tmp_path / "a.csv", 100), status=1)
    assert "99% of the records were rejected, such as" in message


@pytest.mark.parametrize("command", COMMANDS)
def test_one_dead_column_among_several_fails_nothing(tmp_path, command):
    rows = (f"{START + at},1,2,{'ERR' if at > 5 else 3}\n" for at in range(300))
    (data := tmp_path / "a.csv").write_text("time,a,b,c\n" + "".join(rows))
    assert "294 rejected" in said(command, data, status=0)


@pytest.mark.parametrize("command", COMMANDS)
def test_series_that_can_never_warm_up_fail_the_run(tmp_path, command):
    data = saved(tmp_path / "a.jsonl", requests(6000))
    assert "give --series none" in said(command, data, status=1)
    monitor(command, data, "--series", "none")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("rounds", [1, 3])
def test_a_fleet_s_first_reports_fail_nothing(tmp_path, command, rounds):
    fleet = [
        {"time": START + 60 * turn, "device": f"d{number}", "value": 1}
        for turn in range(rounds)
        for number in range(3000)
    ]
    monitor(command, saved(tmp_path / "a.jsonl", fleet))


def test_a_topic_keyed_by_request_id_does_not_pass_its_check(broker):
    topic = broker.create()
    broker.produce(topic, [{"score": 0.5}] * 6000, key=lambda _: uuid.uuid4().hex)
    assert "give --series none" in said("check", broker.url(topic), status=1)


def test_health_shows_it_while_most_records_are_rejected(tmp_path):
    data, address = spoilt(tmp_path / "a.csv", 100), f"127.0.0.1:{free_port()}"

    def health():
        try:
            with urlopen(f"http://{address}/healthz", timeout=5) as answer:
                return answer.read().decode()
        except HTTPError as error:
            return error.read().decode()
        except OSError:
            return ""

    with running("run", data, "--follow", "--listen", address, "--detector", "normal"):
        wait_for(lambda: "of recent records were rejected (value)" in health())
        with data.open("a") as file:
            file.writelines(f"{START + 1000 + at},{at % 7}\n" for at in range(3000))
        wait_for(lambda: (text := health()) and "rejected" not in text)


@pytest.mark.parametrize(
    ("files", "flags", "warning"),
    [
        ([[0, 0, 1, 1] * 10], [], "several readings at each time"),
        ([range(50), range(50)], [], "back in time"),
        ([range(20_000), range(50)], [], "back in time"),
        ([range(50)], ["-c", "config.yaml"], "the series so far have no labels"),
    ],
)
def test_check_gives_the_warnings_of_a_run(tmp_path, monkeypatch, files, flags, warning):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.yaml").write_text("rules: [{where: {host: a}, max: 9}]")
    for number, times in enumerate(files):
        saved(tmp_path / f"{number}.jsonl", ({"time": START + at, "value": 1} for at in times))
    for command in ("run", "check"):
        assert warning in said(command, "*.jsonl", *flags, status=0)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("cells", ["1,BAD", ",GOOD"])
def test_an_input_with_no_usable_value_gets_a_warning(tmp_path, command, cells):
    text = "time,value,quality\n" + "".join(f"{START + at},{cells}\n" for at in range(50))
    (data := tmp_path / "a.csv").write_text(text)
    assert "every value is missing or flagged as bad" in said(command, data, status=0)
    data.write_text(f"{text}{START + 50},1,GOOD\n")
    assert "every value is missing" not in said(command, data, status=0)
