"""The HTTP API's range queries, as Prometheus, Mimir, Thanos and VictoriaMetrics serve them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from time import time
from urllib.parse import parse_qs, urlencode, urlsplit

import msgspec

from monitor.clients.http import Endpoint, Reply, TimedOutError, answered
from monitor.config.paging import is_header, url_fault
from monitor.config.prometheus import PrometheusSettings
from monitor.core.errors import ConfigError, InputError, RetryableError
from monitor.core.text import printable
from monitor.sources.prometheus.queries import Query
from monitor.sources.prometheus.samples import cut_samples

LONGEST_ANSWER = 64 << 20
ANSWER_WAIT = 130.0
"""Just over the two minutes after which Prometheus gives up on a query."""
LONGEST_URL = 2000
LONGEST_MESSAGE = 400
CLOCK_TOLERANCE = 3.0
MANY_STEPS = 50
"""With fewer, cutting out each series' samples costs more than parsing past them."""

# A sum over some of its series would look like a fault, so Thanos and VictoriaMetrics are to fail
# instead. The latter would also move the range to fit its cache. The others ignore all three.
_PARAMETERS = {"partial_response": "false", "deny_partial_response": "1", "nocache": "1"}
# The status cannot tell these from a store that is down, for which Thanos answers 422 too.
_CAUSED_BY_DATA = re.compile(
    r"duplicate (series|time series|output)|same labelset|multiple matches|too many samples"
    r"|err-mimir-max-|-search\.max(Samples|Unique)"
)


class ServerError(InputError):
    """No query can be answered. It `is_setting` if the address or the login seems wrong."""

    def __init__(self, problem: str, is_setting: bool = False) -> None:
        super().__init__(problem)
        self.is_setting = is_setting


class QueryError(InputError):
    """This query failed over this range. A shorter one may do."""


class InvalidQueryError(QueryError):
    """The server does not take the query as it is written."""


class UnanswerableError(QueryError):
    """The samples in the range are the cause, so asking again would not help."""


class Result(msgspec.Struct, gc=False):
    metric: msgspec.Raw = msgspec.Raw(b"{}")
    values: msgspec.Raw = msgspec.Raw()
    histograms: msgspec.Raw = msgspec.Raw()

    @property
    def has_histograms(self) -> bool:
        """Not if the list is empty or null."""
        return b"{" in bytes(self.histograms)


class _Data(msgspec.Struct):
    result: list[Result] | None = None


class Answer(msgspec.Struct, rename="camel"):
    status: str
    data: _Data | None = None
    error: str = ""
    error_type: str = ""
    warnings: list[str] | None = None
    infos: list[str] | None = None
    size: int = 0

    @property
    def results(self) -> list[Result]:
        return (self.data and self.data.result) or []


Replies = dict[Query, Answer | QueryError]


class Server:
    """Nothing raised or shown here holds a login, a token, a header, or the address's path."""

    def __init__(self, address: str, settings: PrometheusSettings) -> None:
        url = http_url(address)
        # Compressing takes a server several times the CPU, which pays only over a long way.
        headers = {"Accept-Encoding": "gzip"} if url.startswith("https") else {}
        headers |= settings.prometheus_headers
        if settings.prometheus_token:
            headers["Authorization"] = f"Bearer {settings.prometheus_token.strip()}"
        try:
            self._endpoint = Endpoint(url, headers, settings.prometheus_ca)
        except OSError as error:
            problem = f"{settings.prometheus_ca}: {error.strerror}"
            raise ConfigError(
                f"prometheus_ca must be a file of PEM certificates: {problem}"
            ) from None
        self.name = self._endpoint.name
        self._token_file = settings.prometheus_token_file
        given = parse_qs(urlsplit(url).query)
        self._parameters = {key: value for key, value in _PARAMETERS.items() if key not in given}
        self._clock_lead = 0.0
        try:
            self._login()
        except ServerError as error:
            raise ConfigError(str(error)) from None

    def now(self) -> float:
        """By our clock or the server's, whichever is behind: it has no samples past its own."""
        return time() - self._clock_lead

    def ask(self, queries: Sequence[Query], steps: range) -> Replies:
        """`steps` are in milliseconds. Raises a `ServerError`.

        Over several steps, the answers share one limit, and the first failure ends the asking.
        """
        replies, room = Replies(), LONGEST_ANSWER
        for query in queries:
            try:
                replies[query] = answer = self._query_range(query.text, steps, room)
                room -= answer.size * (len(steps) > 1)
            except QueryError as error:
                replies[query] = error.with_traceback(None)  # Its frames hold the answer.
                if len(steps) > 1:
                    break
        return replies

    def _query_range(self, query: str, steps: range, limit: int) -> Answer:
        edges = {"start": steps[0], "end": steps[-1], "step": steps.step}
        seconds = {key: f"{value / 1000:.3f}".removesuffix(".000") for key, value in edges.items()}
        reply = self._request(urlencode({"query": query, **seconds, **self._parameters}), limit)
        if len(reply.content) > limit:
            raise UnanswerableError(
                f"its answer is over the limit of {LONGEST_ANSWER >> 20} MB; "
                "narrow it, or aggregate with sum by (...)"
            )
        with suppress(ValueError):
            lead = reply.began - parsedate_to_datetime(reply.date).timestamp()
            self._clock_lead = lead if lead > CLOCK_TOLERANCE else 0.0
        try:
            answer = _decode(reply.content, len(steps))
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise self._failure(reply.status, None) from None
        if reply.status >= 300 or answer.status != "success":
            raise self._failure(reply.status, answer)
        answer.size = len(reply.content)
        return answer

    def _request(self, form: str, limit: int) -> Reply:
        headers, body = self._login(), None
        # Some proxies pass only GET, and others only short URLs.
        if len(form) > LONGEST_URL:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
            body, form = form.encode(), ""
        try:
            return self._endpoint.exchange(
                "/api/v1/query_range", body, form, headers, ANSWER_WAIT, limit + 1, decodes=True
            )
        except TimedOutError:
            raise QueryError(f"{self.name} gave no answer in {ANSWER_WAIT:g} s") from None
        except RetryableError as error:
            is_tls = "CERTIFICATE_VERIFY_FAILED" in str(error)
            remedy = "; name its certificate authority with prometheus_ca" * is_tls
            raise ServerError(f"cannot reach {self.name}: {error}{remedy}", is_tls) from None

    def _login(self) -> dict[str, str]:
        """The file is read for each request, since tokens are rotated."""
        if not self._token_file:
            return {}
        try:
            token = Path(self._token_file).expanduser().read_text("utf-8-sig", "replace").strip()
        except OSError as error:
            problem = f"cannot read prometheus_token_file {self._token_file}: {error.strerror}"
            raise ServerError(problem) from None
        if not (token and is_header("Authorization", token)):
            raise ServerError(f"{self._token_file} must hold a token, as one line of plain ASCII")
        return {"Authorization": f"Bearer {token}"}

    def _failure(self, status: int, answer: Answer | None) -> InputError:
        """Only the API's own errors are quoted: a proxy's may repeat the login."""
        said = f"cannot query {self.name}: {answered(status)}"
        if status in (401, 403):
            return ServerError(f"{said}; check the login, prometheus_token and the headers", True)
        if status < 400 or status in (404, 405):
            said = said if status >= 300 else f"{self.name} answers, but not as Prometheus does"
            remedy = "check the port, and any path prefix, such as /prometheus for Mimir"
            return ServerError(f"{said}; {remedy}", True)
        if not (answer and answer.error):
            if status == 400:
                return ServerError(f"{said}; if it speaks TLS, use prometheus+https://", True)
            return (QueryError if status in (413, 414, 422, 504) else ServerError)(said)
        message = one_line(answer.error)
        if status == 429 or answer.error_type == "unavailable":
            return ServerError(f"{said}: {message}")
        if _CAUSED_BY_DATA.search(answer.error):
            return UnanswerableError(message)
        is_invalid = status == 400 or "cannot parse" in answer.error or "unparsed" in answer.error
        return (InvalidQueryError if is_invalid else QueryError)(message)


def _decode(content: bytes, steps: int) -> Answer:
    if steps >= MANY_STEPS:
        rest, lists = cut_samples(content)
        answer = msgspec.json.decode(rest, type=Answer)
        if [bytes(each.values) for each in answer.results] == [b"[]"] * len(lists):
            for result, samples in zip(answer.results, lists, strict=True):
                result.values = samples
            return answer
    return msgspec.json.decode(content, type=Answer)


def http_url(address: str) -> str:
    """
    >>> http_url("prometheus+https://mimir/prometheus/api/v1/query_range?dedup=false")
    'https://mimir/prometheus?dedup=false'
    """
    scheme, _, rest = address.strip().partition("://")
    url = f"{scheme.lower().partition('+')[2] or 'http'}://{rest}"
    if re.match(r"https?://", rest, re.IGNORECASE):
        raise ConfigError("write the input as prometheus://host:port or prometheus+https://host")
    if fault := url_fault(url):
        fault = fault.replace("http://", "prometheus://").replace("https:", "prometheus+https:")
        raise ConfigError(f"the input {fault}")
    parts = urlsplit(url)
    path = re.sub(r"(/api/v1(/query(_range)?)?)?/*$", "", parts.path, count=1)
    return parts._replace(path=path).geturl()


def one_line(text: str) -> str:
    """The end is kept too, since that is where Go's errors have their cause."""
    line, half = printable(" ".join(text.split())), LONGEST_MESSAGE // 2
    return line if len(line) <= LONGEST_MESSAGE else f"{line[:half]}...{line[-half:]}"
