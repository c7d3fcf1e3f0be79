"""Where committed messages wait: a queue for each target, so that none holds up another."""

import re
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple, Protocol

from monitor.config import Settings

PAGERS = ("webhook", "alertmanager")
"""The settings whose targets wake people, and so are spared stale alerts."""


class Message(NamedTuple):
    """Stored, but for `in_doubt`. `age`, `queued` and `final` are set for pagers alone."""

    key: str
    """An alert's series, or a reject's reason."""
    payload: bytes
    """One JSON object on one line, or for `lines.bundled`, several such lines."""
    age: float = 0.0
    """How old its reading was when it was committed, in seconds."""
    queued: float = 0.0
    """When that was."""
    final: bool = False
    """It is a lone exceedance, which has no resolved message."""
    in_doubt: bool = False
    """It was waiting before a restart, so the target may have it already."""


class Outbox(Protocol):
    """Each queue is in order, and is served by a thread of its own."""

    def waiting(self, queue: str) -> int: ...

    def peek(self, queue: str, limit: int) -> Sequence[Message]:
        """Return the oldest messages that are not yet acknowledged."""

    def acknowledge(self, queue: str, count: int) -> None:
        """Forget the first `count` messages of the last `peek`. May raise `RetryableError`."""


def targets(settings: Settings, usual: str = "-") -> dict[str, str]:
    """Each target's address, which may hold secrets, by its queue. `usual` is that of alerts.

    A queue is named `SETTING.PLACE.DIGEST...`, with a digest of each of that setting's addresses.
    """
    running, paging, found = settings.running, settings.paging, dict[str, str]()
    for setting, given in (
        ("alerts", running.alerts if any(running.alerts) else [usual]),
        ("rejects", [running.rejects or ""]),
        ("webhook", [hook.url for hook in paging.webhooks]),
        ("alertmanager", paging.peers),
    ):
        addresses = list(dict.fromkeys(filter(None, given)))
        # Without the login, so that a new password keeps the queue.
        bare = [re.sub(r"://[^/]*@", "://", address) for address in addresses]
        digests = [_digest(f"{text} {bare[:at].count(text)}") for at, text in enumerate(bare)]
        found |= {".".join([setting, str(at), *digests]): to for at, to in enumerate(addresses)}
    return found


def setting_of(queue: str) -> str:
    return queue.partition(".")[0]


def successor(stored: str, queues: Sequence[str]) -> str | None:
    """Which of `queues` takes a stored one's messages: its own target's, or its replacement's.

    >>> [successor(f"webhook.{at}.a.b.c", ["webhook.0.c.d", "webhook.1.c.d"]) for at in range(3)]
    ['webhook.1.c.d', None, 'webhook.0.c.d']
    """
    setting, place, *before = stored.split(".") if "." in stored else (stored, "0", "")
    own = [queue for queue in queues if setting_of(queue) == setting]
    now = dict(zip(own[0].split(".")[2:], own, strict=True)) if own else {}
    gone, new = (d for d in before if d not in now), (d for d in now if d not in before)
    digest = before[int(place)]
    return now.get(dict(zip(gone, new, strict=False)).get(digest, digest))


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:8]
