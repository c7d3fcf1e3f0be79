import math
import re
from pathlib import Path

import pytest

from monitor.config import load_settings
from monitor.config.load import KEYS
from monitor.core.errors import ConfigError
from monitor.state.model_file import load_policy
from tests.support.command import monitor

ROOT = Path(__file__).parents[2]


@pytest.fixture
def load(tmp_path):
    def load(text, flags=None, encoding="utf-8", **environ):
        (tmp_path / "monitor.yaml").write_bytes(text.encode(encoding))
        return load_settings(flags or {}, tmp_path / "monitor.yaml", environ)

    return load


def test_flags_beat_variables_which_beat_the_file(load):
    text = "group: file\nmemory: 100\nalpha: 0.1\ndirection: low"
    settings = load(text, {"group": "flag"}, MONITOR_GROUP="variable", MONITOR_MEMORY="all")
    assert settings.kafka.group == "flag"
    assert (settings.detection.memory, settings.detection.direction) == ("all", "low")


def test_a_threshold_overrides_an_alpha_from_a_weaker_source(load):
    detection = load("alpha: 0.1", {"threshold": "9"}).detection
    assert (detection.alpha, detection.threshold) == (None, 9)


def test_values_are_read_as_people_write_them(load):
    detection = load(
        """
        Alpha: 1e-4
        accept-after: never
        frozen: Yes
        max_series: 50_000
        rules:
          match: 007
          where: {country: NO}
          for: 1m30s
          min: .5
          direction: High
          maintenance: {start: 22:00, end: 1:00, days: Sun}
        """
    ).detection
    (rule,) = detection.rules
    assert (detection.alpha, detection.accept_after, detection.frozen) == (1e-4, math.inf, True)
    assert detection.max_series == 50_000
    assert (rule.match, rule.where, rule.hold, rule.min) == ("007", {"country": "NO"}, 90, 0.5)
    assert (rule.direction, rule.maintenance[0].days) == ("high", ("sun",))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_editors(load, encoding):
    assert load("value: Größe\r\n", encoding=encoding).reading.value == ("Größe",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("treshold: 3", "unknown setting 'treshold'; did you mean 'threshold'"),
        ("rules: [{match: a}, {dirction: low}]", r"'rules\[1\].dirction'; did you mean"),
        ("alpha: 2", "alpha: expected a number < 1"),
        ("memory: forever", "'forever' is not a whole number or all"),
        ("alpha: 5%", "alpha: expected a number, got text"),
        ("alpha: 0.1\nthreshold: 3", "not both"),
        ("alpha: 0.1\nalpha: 0.2", "line 2: the key 'alpha' is given twice"),
        ("threshold: nan", "finite"),
        ("detector: magic", "unknown detector 'magic'; choose auto, .* or river:CLASS"),
        ("rules: {detector: river}", r"rules\[0\]: unknown detector 'river'"),
        ("direction: up", "direction: 'up' is not one of both, high, low"),
        ("for: soon", "not a duration"),
        ("timezone: Mars/Olympus", "timezone"),
        ("maintenance: {start: 02:00, end: 2026-01-01}", "both be dates"),
        ("maintenance: {start: 02:00Z, end: 03:00Z}", "no offset; set timezone"),
        ("maintenance: {start: 02:00, end: 03:00+01:00}", "no offset; set timezone"),
        ("maintenance: {start: 2026-01-01T02:00Z, end: 2026-01-01T03:00+05:00}", "must end after"),
        ("rules:\n  - match: *.temp", "line 2: .* quotes"),
        ("just words", "key: value"),
        ("kafka: {sasl.password: '${NOT_SET_ANYWHERE}'}", "NOT_SET_ANYWHERE is not set"),
        ("a: " + "[" * 5000, "limit"),
        ("a: &a [*a]", "limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_config_names_its_fault(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load_policy(load(text))


def test_secrets_come_from_the_environment_and_are_never_shown(load, monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter2: #x")
    settings = load("kafka:\n  sasl.password: ${PASSWORD}")
    assert settings.kafka.kafka == {"sasl.password": "hunter2: #x"}
    assert "hunter2" not in repr(settings)
    for broken in ("kafka:\n  sasl.password: 'hunter2", "kafka:\n  sasl.password: *hunter2"):
        with pytest.raises(ConfigError) as error:
            load(broken)
        assert "hunter2" not in str(error.value)


def test_the_example_config_shows_every_key_and_is_valid_uncommented(load):
    text = (ROOT / "config" / "monitor.yaml").read_text()
    assert set(re.findall(r"^#?(\w+):", text, re.MULTILINE)) == set(KEYS)
    uncommented = re.sub(
        r"^#(?=\w|  )(?!threshold|prometheus_token_file)", "", text, flags=re.MULTILINE
    )
    assert load(re.sub(r"\$\{\w+\}", "secret", uncommented)).detection.rules


def test_a_bad_config_is_one_line_and_status_2(tmp_path):
    result = monitor("run", "-", "-c", tmp_path / "absent.yaml", status=2)
    assert re.fullmatch(
        r"monitor: error: cannot read config .*absent.yaml: No such.*\n", result.err
    )


def test_an_anomalous_label_asks_for_no_column_beside_ranges():
    flags = {"anomaly_label": "1", "label_ranges": "tickets.csv"}
    assert load_settings(flags, environ={}).reading.label is None
