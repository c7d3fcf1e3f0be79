"""What is asked, and what its series are called."""

import re
from collections import Counter
from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple

from monitor.config.prometheus import PrometheusSettings
from monitor.core.errors import ConfigError
from monitor.formats.records.names import namings_for
from monitor.formats.records.rows import name_text

METRIC = "__name__"

_ASIDES = re.compile(
    r"""  "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | `[^`]*` | \#.* """,
    re.VERBOSE,
)
_MODIFIERS = re.compile(
    r"""  \{[^}]*\} | \[[^\]]*\]
        | \b(?:by|without|on|ignoring|group_left|group_right)\s*\([^)]*\)
        | \b(?:and|or|unless|bool|offset|group_left|group_right)\b(?!:)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_WORD = re.compile(r"(?<![\w.])([A-Za-z_][\w:]*)\s*(\(?)")


class Query(NamedTuple):
    name: str
    text: str
    keeps_metric_names: bool
    """A result that has a metric's name is called by that, and not by the query's."""
    digest: str
    """Changes when its series may have come to mean something else."""

    def identify(self, labels: dict[str, str]) -> tuple[str, str, dict[str, str]]:
        """A result's metric, its series' name, and its labels.

        >>> Query("load", "node_load1", False, "").identify({"__name__": "node_load1", "host": "a"})
        ('load', 'load{host=a}', {'host': 'a'})
        """
        fields = {label: text for label in sorted(labels) if (text := name_text(labels[label]))}
        own = fields.pop(METRIC, None)
        metric = own if own and self.keeps_metric_names else self.name
        (naming,) = namings_for((METRIC, *fields), ("value",), True, METRIC)
        return metric, naming.entity({METRIC: metric, **fields}), fields


def queries_of(settings: PrometheusSettings, known: Mapping[str, str] = {}) -> list[Query]:
    """No name depends on their order, and one that is `known`, with its digest, is kept.

    >>> both = PrometheusSettings(queries=("sum(a / 2)", "sum(a)"))
    >>> [query.name for query in queries_of(both)]
    ['a:sum:3003a7', 'a:sum:a9b435']
    >>> (alone,) = queries_of(PrometheusSettings(queries="sum(a)"))
    >>> [query.name for query in queries_of(both, {alone.name: alone.digest})]
    ['a:sum:3003a7', 'a:sum']
    """
    if not settings.named_queries:
        raise ConfigError(
            "a Prometheus input needs a --query, such as --query node_load1, "
            "or `queries` in the config"
        )
    given = sorted(settings.named_queries, key=lambda pair: not pair[0])
    stems = [name or default_name(text) for name, text in given]
    queries, uses = dict[str, Query](), Counter(stems)
    for stem, (name, text) in zip(stems, given, strict=True):
        digest = sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()[:16]
        keeps = not name or METRIC in text or text.startswith("{")
        if not name:
            like = re.compile(rf"{re.escape(stem)}(:[0-9a-f]+)?")
            names = [each for each in known if known[each] == digest and like.fullmatch(each)]
            names += [stem] * (uses[stem] == 1) + [f"{stem}:{digest[:6]}"]
            names += (f"{stem}:{digest}{number}" for number in range(len(given)))
            name = next(each for each in names if each not in queries)
        queries[name] = Query(name, text, keeps, digest)
    return list(queries.values())


def default_name(text: str) -> str:
    """The first metric, and then the functions around it from the inside out.

    Arithmetic adds `:value`, so that its result is not taken for a counter by its name.

    >>> default_name('sum by (job) (rate(http_requests_total{code=~"5.."}[5m]))')
    'http_requests_total:rate:sum'
    >>> [default_name(text) for text in ('up{job="a"}', "errors_total / calls_total", "1e3")]
    ['up', 'errors_total:value', 'value']
    """
    bare = _MODIFIERS.sub(" ", _ASIDES.sub("", text)).strip()
    functions: list[str] = []
    for word, is_called in _WORD.findall(bare):
        if not is_called:
            return ":".join([word, *(functions or ["value"] * (word != bare))])
        functions.insert(0, word)
    return ":".join(functions) or "value"
