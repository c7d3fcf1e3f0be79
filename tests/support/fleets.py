"""Seeded services whose pods are rolled out, scaled and stopped. Times are in minutes."""

import uuid
from random import Random
from string import ascii_lowercase, digits
from typing import NamedTuple

import numpy as np

from monitor.core.batch import Batch
from tests.support.detection import START, engine, noise

SAFE, PLAIN = "bcdfghjklmnpqrstvwxz2456789", ascii_lowercase + digits
WORDS = ("alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel")
PERIOD = 360


class Life(NamedTuple):
    name: str
    start: float
    end: float


def service(template, seed, count=20, rollouts=4, stagger=1, overlap=1, period=PERIOD, stop=None):
    """Each `<field>` of the template is drawn for each pod, or for each release."""
    random, lives, end = Random(f"{seed}{template}"), [], stop or period * (rollouts + 1)

    def text(letters, length):
        return "".join(random.choices(letters, k=length))

    for release in range(rollouts + 1):
        shared = {"hash": text(SAFE, random.choice((9, 10))), "release": release + 41}
        shared |= {"colour": ("blue", "green")[release % 2], "sha": text(PLAIN[:6] + digits, 7)}
        for pod in range(count):
            fields = shared | {
                "pod": f"{shared['hash']}-{text(SAFE, 5)}",
                "suffix": text(SAFE, 5),
                "any4": text(PLAIN, 4),
                "any5": text(PLAIN, 5),
                "any25": text(PLAIN, 25),
                "hex8": f"{random.getrandbits(32):08x}",
                "hex17": f"{random.getrandbits(64):017x}",
                "uuid": uuid.UUID(int=random.getrandbits(128)),
                "ip": f"10.{release}.{pod}.{random.randrange(255)}",
                "number": release * count + pod,
                "word": random.choice(WORDS),
                "zone": random.choice("abc"),
                "three": "".join(SAFE[(release * count + pod) // 20**at % 20] for at in range(3)),
            }
            name = template
            for field, value in fields.items():
                name = name.replace(f"<{field}>", str(value))
            start = release and release * period + pod * stagger
            until = (release + 1) * period + pod * stagger + overlap
            lives.append(Life(name, start, end if release == rollouts else min(until, end)))
    return [life for life in lives if life.start < life.end]


def readings(lives, step=1, share=1.0, seed=0):
    """A reading every `step` minutes of each life, of which a random `share` is kept."""
    spans = [np.arange(life.start, life.end, step) for life in lives]
    names = np.repeat([life.name for life in lives], list(map(len, spans)))
    order = np.argsort(minutes := np.concatenate(spans), kind="stable")
    order = order[np.random.default_rng(seed).random(len(order)) < share]
    return names[order].tolist(), START + 60.0 * minutes[order], noise(len(order))


def follow(stream, every=60, watcher=None):
    """As `run` does, with expiry `every` so many minutes. Return the engine and its silences."""
    watcher, alerts = engine() if watcher is None else watcher, []
    cuts = np.flatnonzero(np.diff(stream[1] // (60 * every))) + 1
    for start, stop in zip([0, *cuts], [*cuts, None], strict=True):
        alerts += watcher.process(Batch.of(*(column[start:stop] for column in stream))).alerts
        alerts += watcher.expire(60.0)
    return watcher, [each for each in alerts if each.kind == "silent"]


def shares(lives, partitions, seed):
    """What each partition gets of a topic that is keyed by pod."""
    random = Random(seed)
    drawn = [random.randrange(partitions) for _ in lives]
    pairs = list(zip(lives, drawn, strict=True))
    return [[life for life, own in pairs if own == each] for each in sorted(set(drawn))]
