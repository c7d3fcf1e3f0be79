"""Settings for the services that page people."""

import math
import re
from urllib.parse import urlsplit

from msgspec.structs import replace

from monitor.config.section import Duration, Section


class Webhook(Section, frozen=True, kw_only=True):
    url: str
    headers: dict[str, str] = {}


class PagingSettings(Section, frozen=True, kw_only=True):
    """URLs and headers may hold secrets, so no message quotes them."""

    alertmanager: tuple[str, ...] = ()
    webhook: tuple[str | Webhook, ...] = ()
    webhook_headers: dict[str, str] = {}
    """For each webhook that is given as a URL alone."""
    stale_after: Duration = Duration(120)
    """An incident that has been over for longer is history, and pages nobody."""
    shortest_page: Duration = Duration(330)
    """Alertmanager never reports an alert that ends before its group's next notification."""
    graph_url: str | None = None
    """The link on a page, where `{series}` and `{id}` stand for the series and the incident."""
    page_url: str | None = None
    """Where people reach the live page. A run that serves it fills in its own address."""

    def __post_init__(self) -> None:
        urls = [("alertmanager", peer) for peer in self.peers]
        urls += [("webhook", hook.url) for hook in self.webhooks]
        for key, url in (*urls, ("graph_url", self.graph_url), ("page_url", self.page_url)):
            if url and (fault := url_fault(url.strip())):
                raise ValueError(f"{key} {fault}")
        for name, value in (pair for hook in self.webhooks for pair in hook.headers.items()):
            if not is_header(name, value):
                raise ValueError("webhook_headers takes lines of `Name: value`, in plain ASCII")
        if math.isinf(self.shortest_page):
            raise ValueError("shortest_page cannot be never, or no page would resolve")

    @property
    def webhooks(self) -> list[Webhook]:
        """Each has a URL of its own: a fragment, which is never sent, tells repeats apart."""
        hooks: list[Webhook] = []
        for each in self.webhook:
            hook = (
                Webhook(url=each, headers=self.webhook_headers) if isinstance(each, str) else each
            )
            if hook.url and hook not in hooks:
                hooks.append(hook)
        urls = [hook.url for hook in hooks]
        return [
            replace(hook, url=f"{hook.url.strip()}#{repeat}")
            if (repeat := urls[:at].count(hook.url))
            else hook
            for at, hook in enumerate(hooks)
        ]

    @property
    def peers(self) -> list[str]:
        """Each Alertmanager's base URL. A variable lists several with commas or spaces."""
        urls = re.split(r"[,\s]+(?=https?://)", " ".join(self.alertmanager), flags=re.IGNORECASE)
        bases = (url.strip(", ").rstrip("/").removesuffix("/api/v2/alerts") for url in urls)
        return list(dict.fromkeys(filter(None, bases)))

    def __repr__(self) -> str:
        return "PagingSettings(...)"


def is_header(name: str, value: str) -> bool:
    return bool(re.fullmatch(r"[\w.-]+:[ -~]*", f"{name}:{value.strip()}", re.ASCII))


def url_fault(url: str) -> str | None:
    """What is wrong with an HTTP URL, if anything, in words that do not quote it."""
    escape = "write / ? # and @ in a password as %2F %3F %23 and %40"
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna"), parts.port
    except ValueError:
        return f"has a bad host or port; {escape}"
    if parts.scheme not in ("http", "https") or not re.fullmatch(rb"[\w.:%-]+", host):
        return "must be one URL of the form http://host:port or https://host/path"
    if re.search(r"[\x00-\x20\x7f]", url):
        return "has a space in it; write that as %20, and begin each URL with http:// or https://"
    # A path may have an @, but not after a colon, where a password could have begun.
    has_colon = parts.password is not None or port is not None or parts.netloc[-1] == ":"
    if has_colon and url.count("@") > parts.netloc.count("@"):
        return f"has an @ after its host; {escape}"
    return None
