"""`kafka://host:port[,host:port]/topic[,topic]`. Importing this loads no Kafka library."""

import re
from typing import NamedTuple

from monitor.core.errors import ConfigError

SCHEME = "kafka://"
_SERVER = re.compile(r"([\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?")
_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")
_FORM = "write kafka://host:port/topic"


class Address(NamedTuple):
    servers: str
    topics: tuple[str, ...]

    def __str__(self) -> str:
        return f"{SCHEME}{self.servers}/{','.join(self.topics)}"

    @property
    def topic(self) -> str:
        """The one topic of a target."""
        if len(self.topics) > 1:
            raise ConfigError(f"{self} names several topics, but a target takes one")
        return self.topics[0]

    def shares_broker(self, servers: str) -> bool:
        return not set(self.servers.lower().split(",")).isdisjoint(servers.lower().split(","))


def parse_address(url: str) -> Address:
    """
    >>> parse_address("kafka://one,two:9093/pumps,fans")
    Address(servers='one:9092,two:9093', topics=('pumps', 'fans'))
    """
    if "@" in url or "?" in url:
        # The address is not quoted, since it probably holds a password.
        raise ConfigError("a Kafka address takes no login or options; put them under kafka:")
    servers, _, path = url.strip()[len(SCHEME) :].partition("/")
    topics = dict.fromkeys(topic.strip() for topic in path.rstrip("/").split(","))
    if not any(topics):
        raise ConfigError(f"{url} names no topic; {_FORM}")
    return Address(parse_servers(servers), tuple(map(checked_topic, topics)))


def parse_servers(written: str) -> str:
    servers = written.strip().removeprefix(SCHEME).rstrip("/").split(",")
    return ",".join(_server(server.strip()) for server in servers)


def checked_topic(name: str) -> str:
    if not _TOPIC.fullmatch(name) or name in (".", ".."):
        raise ConfigError(f"{name!r} is not a topic name: use up to 249 letters, digits or . _ -")
    return name


def _server(written: str) -> str:
    match = _SERVER.fullmatch(written)
    if not match or not 0 < (port := int(match[2] or 9092)) < 65536:
        raise ConfigError(f"a Kafka broker is not given as host:port; {_FORM}")
    return f"{match[1]}:{port}"
