"""Metrics in standard JSON: Prometheus' query answers, and OpenTelemetry's OTLP."""

from collections.abc import Iterator
from typing import Any

from monitor.formats import limits
from monitor.formats.cells.holes import decisive, pinned, plain
from monitor.formats.cells.values import Cell
from monitor.formats.json.marking import rows_in
from monitor.formats.limits import RecordError
from monitor.formats.records.rows import Path, Record

Labels = dict[str, Cell]

_NO_RECORDED_VALUE = 1


def records_in(content: dict[str, Any]) -> list[Record] | None:
    """None if the object is in neither format."""
    try:
        if "resourceMetrics" in content or "resource_metrics" in content:
            return _limited(_otlp(content))
        if isinstance(content.get("metric"), dict) and _has_samples(content):
            return _limited(_series(content))
        if "errorType" in content and pinned(content.get("status")) == "error":
            raise RecordError("value", f"the query failed: {str(content.get('error'))[:200]}")
        if isinstance(data := content.get("data"), dict) and "resultType" in data:
            return _limited(_answer(data))
    except (LookupError, TypeError, ValueError, AttributeError):
        raise RecordError("syntax", "not laid out as Prometheus or OTLP lay out metrics") from None
    return None


def _limited(records: Iterator[Record]) -> list[Record]:
    kept, cells = [], 0
    for record in records:
        kept.append(record)
        cells += len(record.cells)
        if cells > 10 * limits.MAX_CELLS:
            raise limits.too_many_cells()
    return kept


def metric_paths(labels: Labels, named: bool) -> tuple[Path, ...]:
    """Those of a metric's name and labels, as `metric_record` wants them."""
    if len(labels) > limits.MAX_FIELDS:
        raise limits.too_many_fields()
    return (*[("name",)] * named, *(("labels", label) for label in labels))


def metric_record(name: Cell, labels: Labels, time: Cell, value: Cell) -> Record:
    """A label with no text is the same as none."""
    labels = {label: text for label, text in labels.items() if plain(text) != "" or pinned(text)}
    paths = (*metric_paths(labels, name is not None), ("value",))
    cells = [*[name] * (name is not None), *labels.values(), value]
    if any(isinstance(cell, dict | list) for cell in (*cells, time)):
        raise TypeError
    if time is None:
        return Record(paths, cells, head="name")
    return Record((*paths, ("timestamp",)), [*cells, time], head="name")


def _has_samples(series: dict[str, Any]) -> bool:
    keys = ("values", "value", "histograms", "histogram")
    return any(isinstance(series.get(key), list) for key in keys)


def _answer(data: dict[str, Any]) -> Iterator[Record]:
    if pinned(data["resultType"]) in ("scalar", "string"):
        yield metric_record(None, {}, *data["result"])
    else:
        for series in rows_in(data["result"]):
            yield from _series(series)


def _series(series: dict[str, Any]) -> Iterator[Record]:
    labels = dict(series["metric"])
    name = labels.pop("__name__", None)
    if "timestamps" in series:  # as VictoriaMetrics exports them
        samples = list(zip(series["timestamps"], series["values"], strict=True))
    else:
        samples = [series["value"]] if "value" in series else rows_in(series.get("values", []))
    first = metric_record(name, labels, 0, 0)
    for time, value in samples:
        if isinstance(time, dict | list) or isinstance(value, dict | list):
            raise TypeError
        yield Record(first.paths, [*first.cells[:-2], value, time], head="name")
    histograms = [series["histogram"]] if "histogram" in series else series.get("histograms", [])
    for time, histogram in histograms:
        for part in ("count", "sum"):
            yield _part(name, labels, time, part, histogram[part])


def _part(name: Cell, labels: Labels, time: Cell, part: str, value: Cell) -> Record:
    record = metric_record(name, labels, time, value)
    record.paths = tuple(("fields", part) if path == ("value",) else path for path in record.paths)
    return record


def _get(content: dict[str, Any], name: str, default: Any = None) -> Any:
    """Protobuf's JSON may spell a field either way."""
    if name in content:
        return content[name]
    return content.get("".join(f"_{c.lower()}" if c.isupper() else c for c in name), default)


def _attributes(holder: dict[str, Any]) -> Labels:
    labels = {}
    for attribute in holder.get("attributes", ()):
        key = str(pinned(attribute["key"]))
        for text in attribute.get("value", {}).values():
            if not isinstance(text, dict | list):
                labels[key] = text
    return labels


def _otlp(export: dict[str, Any]) -> Iterator[Record]:
    for resource in rows_in(_get(export, "resourceMetrics")):
        shared = _attributes(resource.get("resource", {}))
        for scope in rows_in(_get(resource, "scopeMetrics", [])):
            for metric in rows_in(scope.get("metrics", [])):
                for kind in ("gauge", "sum", "histogram", "exponentialHistogram", "summary"):
                    for point in rows_in(_get(_get(metric, kind, {}), "dataPoints", [])):
                        labels = shared | _attributes(point)
                        yield from _point(metric["name"], labels, point, kind)


def _point(name: Cell, labels: Labels, point: dict[str, Any], kind: str) -> Iterator[Record]:
    time, flags = _get(point, "timeUnixNano"), pinned(point.get("flags", 0))
    recorded = not int(str(flags)) & _NO_RECORDED_VALUE
    if kind in ("gauge", "sum"):
        value = decisive(_get(point, "asDouble", _get(point, "asInt")))
        yield metric_record(name, labels, time, value if recorded else None)
        return
    for part, value in point.items():
        if part in ("count", "sum", "min", "max"):
            yield _part(name, labels, time, part, decisive(value) if recorded else None)
    if "count" not in point:  # A zero is left out.
        yield _part(name, labels, time, "count", 0 if recorded else None)
    for each in _get(point, "quantileValues", ()):
        quantile = {"quantile": f"{float(str(pinned(each.get('quantile', 0)))):g}"}
        value = decisive(each.get("value", 0))
        yield metric_record(name, labels | quantile, time, value if recorded else None)
