"""What the name of a column or field suggests."""

import re
import unicodedata
from functools import lru_cache

TIME_NAMES = (
    *("timestamp", "datetime", "eventtime", "time", "ts", "date", "timeutc", "utctime", "utc"),
    *("timestamputc", "timestampms", "timems", "tsms", "unixtime", "epoch", "epochms", "localtime"),
    *("ds", "zeit", "zeitstempel", "datum", "uhrzeit", "measuredat", "recordedat", "createdat"),
)
MEASURES = ("series", "metric", "measurement", "sensor", "signal", "tag", "channel", "kpi", "name")
"""Fields that say what is measured. The first of them leads a name of several fields."""
_SOURCES = (
    *("device", "machine", "asset", "equipment", "host", "server", "instance", "node"),
    *("service", "station", "site", "location", "entity", "meter", "variable"),
)
SERIES_NAMES = {name + end for name in MEASURES + _SOURCES for end in ("", "id", "name")}
QUANTITIES = ("signal", "meter", "sensor", "channel", "measurement", "metric", "kpi", "variable")
"""Names of a series that are also given to a column of readings."""
VALUE_NAMES = ("value", "val", "reading", "wert", "messwert")
LABEL_NAMES = (
    *("label", "isanomaly", "anomaly", "anomalylabel", "anomalous", "isanomalous", "labels"),
    *("groundtruth", "ytrue", "isoutlier", "outlier", "attack", "class", "target"),
)
ROW_NUMBERS = {"", "index", "idx", "row", "rownumber", "no", "nr", "seq", "sequence", "unnamed0"}
"""Unless they hold fractions."""
NEVER_VALUES = {
    *TIME_NAMES,
    *LABEL_NAMES,
    *("", "changepoint", "uuid", "serial", "serialnumber", "version", "updatedat", "receivedat"),
    *("unit", "units", "note", "notes", "comment", "comments", "remark", "remarks", "description"),
    *("offsetinnanos", "millitm"),
}
OFFSET_NAMES = ("utcoffset", "gmtoffset", "tzoffset", "timezoneoffset")
CALENDAR = ("year", "month", "day", "hour", "minute", "second")

_COUNTER = re.compile(
    r"[#№]|(?:indexlevel|unnamed|level)\d+|fcnt|(?:record|rec|scan|sample|row|line|entry|seq"
    r"|sequence|message|msg|frame|packet|serial|lfd|s|sl|sr)?(?:no|nr|num|number|index)?|n"
)
_THING = re.compile(
    r"(?:pump|motor|fan|valve|tank|boiler|compressor|turbine|inverter|engine|generator|robot|line"
    r"|cell|room|zone|building|plant|well|vehicle|probe|logger|gauge|topic|register|field|param"
    r"|parameter|point|datapoint|var|pv|tagpath|iface|interface|dev|disk|mount|cpu|gpu|core|pod"
    r"|container|queue|mac|deveui|imei|serial|symbol|ticker|slave|addr)"
    rf"(?:id|name|no|nr|number|code|path)?|(?:{'|'.join(_SOURCES)})(?:no|nr|number|code)|itemid"
)
_GAUGED = ("cpu", "gpu", "disk", "queue", "fan", "valve", "tank", "pv", "motor", "compressor")
_STATE_TEXTS = {
    *("open", "opened", "opening", "close", "closed", "closing", "shut", "run", "running", "stop"),
    *("stopped", "stopping", "start", "started", "starting", "idle", "busy", "standby", "ready"),
    *("on", "off", "auto", "manual", "hand", "low", "medium", "high", "full", "empty", "fault"),
    *("trip", "tripped", "alarm", "error", "ok", "normal", "active", "inactive", "enabled"),
    *("disabled", "online", "offline", "heating", "cooling", "loaded", "unloaded", "maintenance"),
}
_STATES = {
    *("status", "state", "mode", "phase", "stage", "step", "shift", "operator", "level", "flag"),
    *("user", "customer", "client", "account", "session", "request", "req", "trace", "span"),
    *("event", "message", "msg", "transaction", "correlation", "order", "batch", "lot", "run"),
    *("job", "recipe", "product", "version", "firmware", "severity", "reason", "error", "alarm"),
    *("result", "outcome", "decision", "prediction", "predicted", "verdict", "grade", "band"),
    *("category", "quality", "direction", "weather", "condition", "note", "notes", "comment"),
    *("comments", "remark", "remarks", "label", "class", "target", "anomaly", "fault", "failure"),
    *("date", "dt", "week", "weekday", "ms", "msec", "millis", "millisecond", "milliseconds"),
    *("running", "active", "enabled", "on", "open", "gear"),
    *CALENDAR,
}
_TIME_WORDS = {"time", "timestamp", "stamp", "datetime", "date", "ts", "t", "epoch", "at", "when"}
_TIME_WORDS |= {"clock", "unix", "tst", "dt", "seen", "updated", "changed", "created", "received"}
_ID = re.compile(r"(?i:(?:^|[^a-z])id)$|[a-z]I[dD]$")


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _without_unit(name: str) -> str:
    return re.sub(r"[(\[][^()\[\]]*[)\]]\s*$", "", unicodedata.normalize("NFKC", name))


@lru_cache(4096)
def keyword(name: str) -> str:
    """A name without its case, punctuation or unit.

    >>> keyword(" Time Stamp (UTC)")
    'timestamp'
    """
    return plain(_without_unit(name)) or plain(name) or name.strip()


@lru_cache(4096)
def words(name: str) -> tuple[str, ...]:
    """
    >>> words("Value.SourceTimestamp [ms]"), words("OPCQuality")
    (('value', 'source', 'timestamp'), ('opc', 'quality'))
    """
    parted = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", _without_unit(name))
    return tuple(re.findall(r"[^\W_]+", parted.casefold()))


def is_usual(name: str) -> bool:
    key = keyword(name)
    return key in TIME_NAMES or key in SERIES_NAMES or key in VALUE_NAMES + LABEL_NAMES


def is_value_name(name: str) -> bool:
    return keyword(name) in VALUE_NAMES


def is_id_name(name: str) -> bool:
    return bool(_ID.search(name.strip())) or is_bare_id(name)


def is_bare_id(name: str) -> bool:
    """It may be the id of a sensor, or of a row."""
    return keyword(name) in ("id", "uuid", "guid", "uid")


def suggests_time(name: str) -> bool:
    return keyword(name) in TIME_NAMES or not _TIME_WORDS.isdisjoint(words(name))


def suggests_counter(name: str) -> bool:
    return bool(_COUNTER.fullmatch(keyword(name)))


def suggests_thing(name: str) -> bool:
    """Something that has sensors, or a sensor's address."""
    return keyword(name) in SERIES_NAMES or bool(_THING.fullmatch(keyword(name)))


def suggests_gauge(name: str) -> bool:
    """A thing whose bare name also heads its load, speed or level."""
    return keyword(name) in _GAUGED


def is_numbered(name: str) -> bool:
    return keyword(name).endswith(("id", "no", "nr", "number", "code", "addr", "register"))


def is_state_text(text: str) -> bool:
    return plain(text) in _STATE_TEXTS


def suggests_state(name: str) -> bool:
    """Something that changes while the sensor stays the same."""
    return keyword(name) in LABEL_NAMES or not _STATES.isdisjoint(words(name))
