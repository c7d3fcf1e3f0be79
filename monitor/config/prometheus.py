"""Settings for Prometheus as an input."""

import math
import re

from monitor.config.paging import is_header
from monitor.config.section import Duration, Section

_NAME = r"[A-Za-z_][\w:-]*"
# PromQL has no lone `=` outside braces, so this is never a part of the query.
_NAMED = re.compile(rf"\s*({_NAME})\s*=(?![=~])(.*)", re.DOTALL)


class PrometheusSettings(Section, frozen=True, kw_only=True):
    """The token and the headers are secrets, so no message quotes them."""

    queries: dict[str, str] | tuple[str, ...] | str = ()
    step: Duration = Duration(60)
    delay: Duration = Duration(30)
    """How far behind the present to stay, so that late samples have arrived."""
    prometheus_token: str | None = None
    prometheus_token_file: str | None = None
    prometheus_headers: dict[str, str] = {}
    prometheus_ca: str | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.step < math.inf or math.isinf(self.delay):
            raise ValueError("step must be a second or more, and neither it nor delay can be never")
        if self.prometheus_token and self.prometheus_token_file:
            raise ValueError("give prometheus_token or prometheus_token_file, not both")
        if not is_header("Authorization", self.prometheus_token or ""):
            raise ValueError("prometheus_token must be one line of plain ASCII")
        if not all(is_header(*pair) for pair in self.prometheus_headers.items()):
            raise ValueError("prometheus_headers takes lines of `Name: value`, in plain ASCII")
        names = [name for name, _ in self.named_queries if name]
        for name, text in self.named_queries:
            if name and not re.fullmatch(_NAME, name):
                raise ValueError(f"the query name {name!r} may hold only letters, digits, _ : -")
            if names.count(name) > 1:
                raise ValueError(f"two queries are named {name!r}")
            if not text:
                raise ValueError("a query is empty")

    @property
    def named_queries(self) -> list[tuple[str, str]]:
        """Each query after its name, which is empty if it was given none.

        >>> PrometheusSettings(queries=("load=node_load1", "up == 0")).named_queries
        [('load', 'node_load1'), ('', 'up == 0')]
        """
        if isinstance(self.queries, dict):
            return [(name, text.strip()) for name, text in self.queries.items()]
        texts = [self.queries] if isinstance(self.queries, str) else self.queries
        split = [found.groups() if (found := _NAMED.match(text)) else ("", text) for text in texts]
        return list(dict.fromkeys((name, text.strip()) for name, text in split))

    def __repr__(self) -> str:
        return "PrometheusSettings(...)"
