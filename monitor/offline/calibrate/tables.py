"""A summary in words and tables, for the terminal and the report."""

from collections.abc import Callable

from monitor.core.model import Offsets
from monitor.core.text import Table
from monitor.core.wording import span
from monitor.offline.calibrate.figures import Figures
from monitor.offline.calibrate.summary import Comparison, SeriesSummary, Summary
from monitor.offline.report.calibration import threshold_text

ABSENT = "-"

Measures = dict[str, Callable[[Figures], str]]

_OF_ROWS: Measures = {
    "Row precision": lambda figures: f"{figures.precision:.4f}",
    "Row recall": lambda figures: f"{figures.recall:.4f}",
    "Row F1": lambda figures: f"{figures.f1:.4f}",
}
_OF_INCIDENTS: Measures = {
    "Incident precision": lambda figures: f"{figures.incident.precision:.4f}",
    "Incident recall": lambda figures: f"{figures.incident.recall:.4f}",
    "Incident F1": lambda figures: f"{figures.incident.f1:.4f}",
    "Incidents caught": lambda figures: _caught(figures),
    "False alerts": lambda figures: f"{figures.incident.false_alerts:,}",
    "False alerts a day": lambda figures: _number(figures.incident.false_alerts_per_day, 3),
    "Detection delay, median": lambda figures: _delay(figures.incident.delay_seconds),
}


def headline(summary: Summary) -> str:
    rows = summary.rows
    was = "" if summary.old_threshold is None else f" (was {threshold_text(summary.old_threshold)})"

    def against_best(by: str) -> str:
        best = summary.best[by]
        at = threshold_text(best["threshold"])
        return f"  {by} F1 {summary.f1_by(by):.4f} (the best is {best['f1']:.4f}, at {at})"

    lines = [
        f"{len(summary.series):,} series: {rows['anomalous']:,} anomalous and {rows['normal']:,} "
        f"normal rows, leaving out {rows['unlabelled']:,} unlabelled and {rows['unscored']:,} "
        "unscored",
        f"Pooled threshold for {summary.detector}, by {summary.by} F1: "
        f"{threshold_text(summary.threshold)}{was}",
        f"{against_best('row')}, AUC {_number(summary.auc, 4)}",
    ]
    if summary.has_incidents:
        lines.append(against_best("incident"))
    if summary.adjusted:
        lines.append(
            f"With the offsets or thresholds of {summary.adjusted:,} series: "
            f"{summary.by} F1 {summary.all_data.new.f1_by(summary.by):.4f}"
        )
    return "\n".join(lines)


def comparison_table(summary: Summary) -> Table:
    held_out, everything = summary.held_out, summary.all_data
    columns = (held_out.old, held_out.new, everything.old, everything.new)
    # A sample of rows holds no whole incident.
    is_later = held_out.part == "later"
    measures = _OF_ROWS | (_OF_INCIDENTS if is_later and summary.has_incidents else {})
    part = "The last third of each series" if is_later else "Every third row of each class"
    return Table(
        "Old against new",
        ("", "Held out: old", "Held out: new", "All data: old", "All data: new"),
        [
            (name, *(measure(figures) if figures else ABSENT for figures in columns))
            for name, measure in measures.items()
        ],
        f"{part} is held out, and judged by thresholds chosen without it.",
    )


def series_table(summary: Summary, limit: int | None = None) -> Table:
    def errors(item: tuple[str, SeriesSummary]) -> int:
        new = item[1].all_data.new
        return new.fp + new.fn if summary.by == "row" else new.incident.errors

    def change(comparison: Comparison) -> str:
        pair = (comparison.old, comparison.new)
        return " to ".join(f"{figures.f1_by(summary.by):.2f}" for figures in pair if figures)

    def counts(new: Figures) -> tuple[str, str]:
        if summary.by == "row":
            return f"{new.tp:,} of {new.tp + new.fn:,}", f"{new.fp:,}"
        return _caught(new), f"{new.incident.false_alerts:,}"

    counted = ("Rows caught", "False rows") if summary.by == "row" else ("Caught", "False alerts")
    has_offsets = any(series.offsets for series in summary.series.values())
    worst = sorted(summary.series.items(), key=errors, reverse=True)[:limit]
    hidden = len(summary.series) - len(worst)
    return Table(
        "Series, those with most errors first",
        (
            "Series",
            "Detector",
            "Threshold",
            *counted,
            "F1",
            "F1 held out",
            *["Tolerance"] * has_offsets,
        ),
        [
            (
                name,
                series.detector,
                threshold_text(series.threshold) + ("" if series.own else " (pooled)"),
                *counts(series.all_data.new),
                change(series.all_data),
                change(series.held_out),
                *[_largest(series.offsets)] * has_offsets,
            )
            for name, series in worst
        ],
        f"F1 is by {summary.by}, from old to new."
        + " Tolerance gives the largest of a series' offsets." * has_offsets
        + (f" --json has {hidden:,} more series, with fewer errors." if hidden else ""),
    )


def _largest(offsets: Offsets) -> str:
    changes = [(by, view, side) for side in offsets for view, by in offsets[side].items()]
    if not changes:
        return ABSENT
    by, view, side = max(changes, key=lambda change: abs(change[0]))
    return f"{view}, {side}: {2**by - 1:+.0%}"


def _caught(figures: Figures) -> str:
    return f"{figures.incident.hits:,} of {figures.incident.hits + figures.incident.misses:,}"


def _number(value: float | None, digits: int) -> str:
    if value is None:
        return ABSENT
    return f"{value:,.0f}" if value >= 10**digits else f"{value:.{digits}g}"


def _delay(seconds: float | None) -> str:
    return ABSENT if seconds is None else span(seconds)
