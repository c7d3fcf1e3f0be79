"""A tag with the name of another label renames only itself, and series of 0.1.0 carry over."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest

from monitor.core.former_names import present_name
from monitor.state.sqlite.folder import DATABASE
from tests.formats.reading import read_text
from tests.support.command import COMMAND, monitor

START = 1767225600
RENAMED = [
    (
        {"name": "diskio", "tags": {"host": "h1", "name": "sda"}, "fields": {"reads": 1}},
        "diskio{tags.host=h1,tags.name=sda}.reads",
        "diskio{host=h1,tags.name=sda}.reads",
    ),
    (
        {
            "name": "d",
            "tags": {"name": "a,b", "sensor": "s", "zone": "{z}", "k.p": "p"},
            "value": 1,
        },
        r"d{tags.k.p=p,tags.name=a\,b,tags.sensor=s,tags.zone=\{z\}}",
        r"d{k.p=p,sensor=s,tags.name=a\,b,zone=\{z\}}",
    ),
    (
        {"name": "o", "tags": {"service.name": "a", "host.name": "b", "k.p": "p"}, "value": 1},
        "o{host.name=b,k.p=p,service.name=a}",
        "o{host.name=b,k.p=p,service.name=a}",
    ),
    (
        {"host": "a", "tags": {"host": "b", "sensor": "s", "a b": "c"}, "value": 1},
        "{host=a,tags.a b=c,tags.host=b,tags.sensor=s}",
        "{a b=c,host=a,sensor=s,tags.host=b}",
    ),
    (
        {"metric": "m", "labels": {"metric": "x", "job": "j", "a=b": "c"}, "value": 1},
        r"m{labels.a\=b=c,labels.job=j,labels.metric=x}",
        r"m{a\=b=c,job=j,labels.metric=x}",
    ),
    (
        {"name": "t", "meta": {"site": "x"}, "tags": {"name": "n", "job": "j"}, "temp": 1},
        "t{meta.site=x,tags.job=j,tags.name=n}.temp",
        "t{job=j,meta.site=x,tags.name=n}.temp",
    ),
]


@pytest.mark.parametrize(("record", "former", "name"), RENAMED)
def test_names(record, former, name):
    assert read_text(f"{json.dumps(record)}\n" * 3).names == [name] * 3
    assert present_name(former) == present_name(name) == name


def lines(minutes):
    """The sample is the state of 0.1.0 after the first 100, which end inside an incident."""
    return "".join(
        f"diskio,host=h1,name=sda reads={900 if at in (99, 130) else at % 7} {START + 60 * at}\n"
        for at in minutes
    )


def test_stored_series_keep_their_models_and_incidents(tmp_path):
    sample = Path(__file__).parent / "samples/colliding-tags-1.db.gz"
    (tmp_path / DATABASE).write_bytes(gzip.decompress(sample.read_bytes()))
    alerts = []
    for minutes in (range(100, 120), range(120, 131)):
        words = [*COMMAND, "run", "-", "--state", tmp_path, "--detector", "normal"]
        done = subprocess.run(
            words, input=lines(minutes), capture_output=True, text=True, check=True
        )
        assert "not scored" not in done.stderr
        alerts += map(json.loads, done.stdout.splitlines())
    _, former, name = RENAMED[0]
    assert [(each["status"], each["series"]) for each in alerts] == [
        ("resolved", former),
        ("firing", name),
    ]
    assert alerts[1]["labels"] == {"name": "diskio", "host": "h1", "tags.name": "sda"}


@pytest.mark.parametrize(("label", "alerts"), [("host", 1), ("tags.host", 0)])
def test_a_rule_matches_the_other_tags(tmp_path, label, alerts):
    (data := tmp_path / "a.lp").write_text(lines(range(7)))
    (config := tmp_path / "a.yaml").write_text(f"rules: [{{where: {{{label}: h1}}, max: 5}}]")
    result = monitor("run", data, "-c", config)
    assert len(result.lines) == alerts
    assert ("call that label 'host'" in result.err) == (not alerts)


def test_a_model_file_keeps_its_fits(tmp_path):
    _, former, name = RENAMED[0]
    fit = {"detector": "normal", "n": 100, "mean": 3.0, "std": 2.0}
    model = {"version": 1, "detector": "normal", "series": {former: fit}}
    (tmp_path / "model.json").write_text(json.dumps(model))
    (tmp_path / "a.lp").write_text(lines([99]))
    (alert,) = monitor("run", tmp_path / "a.lp", "--model", tmp_path / "model.json").lines
    assert (alert["series"], alert["expected"]) == (name, 3)
