"""Write the dashboards beside this file: `python config/grafana/generate.py [FOLDER]`.

A series moves between workers, so its gauges are read with `max by (series)`. Counters are summed
after `rate`. Variables stand in PromQL's raw strings, where quotes, backslashes and regex
characters are plain text: Grafana's own escaping differs from one version to the next.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = models.DataSourceRef("prometheus", "prometheus")
JOB = "job=`${job:raw}`"
PICKED = "series=`${series:raw}`"
DASHED = {"fill": "dash", "dash": [6, 6]}
PICK_LINK = (
    "/d/monitor-data?var-series=${__data.fields.series:percentencode}"
    "&${job:queryparam}&${__url_time_range}"
)


def of_job(expression: str) -> str:
    """Narrow each metric in an expression to the chosen job."""

    def narrowed(match: re.Match[str]) -> str:
        return f"{match[1]}{{{JOB}, " if match[2] else f"{match[1]}{{{JOB}}}"

    return re.sub(r"\b((?:monitor|process)_\w+)(\{)?", narrowed, expression)


def rate(counter: str, by: str = "") -> str:
    return f"sum by ({by}) (rate({counter}[$__rate_interval]))"


def quantiles(histogram: str) -> dict[str, str]:
    buckets = rate(f"{histogram}_bucket", "le")
    return {f"p{share}": f"histogram_quantile(0.{share}, {buckets})" for share in (50, 99)}


def picked(*gauges: str) -> dict[str, str]:
    return {name.replace("_", " "): f"max(monitor_series_{name}{{{PICKED}}})" for name in gauges}


def query(expression: str, index: int = 0, any_job: bool = False) -> prometheus.Dataquery:
    text = expression if any_job else of_job(expression)
    return prometheus.Dataquery().datasource(SOURCE).expr(text).ref_id("ABCD"[index])


def style(**properties: object) -> list[models.DynamicConfigValue]:
    return [models.DynamicConfigValue(key.replace("_", "."), properties[key]) for key in properties]


def colour(name: str) -> dict[str, str]:
    return {"mode": "fixed", "fixedColor": name}


def graph(
    title: str, lines: dict[str, str], unit: str = "short", any_job: bool = False
) -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM)
    panel = timeseries.Panel().title(title).datasource(SOURCE).unit(unit).span(12).height(8)
    for index, (name, expression) in enumerate(lines.items()):
        panel.with_target(query(expression, index, any_job).legend_format(name).range())
    return panel.legend(legend.display_mode(styles.LegendDisplayMode.LIST))


def figure(title: str, expression: str, unit: str = "short", red_from: float = 0) -> stat.Panel:
    steps = [models.Threshold(None, "green"), models.Threshold(red_from, "red")]
    colours = dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE)
    panel = stat.Panel().title(title).datasource(SOURCE).unit(unit).span(4).height(4)
    panel.thresholds(colours.steps(steps if red_from else steps[:1]))
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    return panel.with_target(query(expression).instant())


def listing(title: str, expression: str, value: str | None = None) -> table.Panel:
    """A table with a row for each result. Its one number is shown under `value`, if at all."""
    columns = {
        "excludeByName": {"Time": True, "Value": value is None},
        "renameByName": {"Value": value} if value else {},
    }
    panel = table.Panel().title(title).datasource(SOURCE).span(12).height(8)
    panel.with_transformation(models.DataTransformerConfig("organize", options=columns))
    panel.override_by_name("series", style(links=[{"title": "Show it", "url": PICK_LINK}]))
    return panel.with_target(query(expression).instant().format(PromQueryFormat.TABLE))


def picker(name: str, selector: str, label: str = "") -> dashboard.QueryVariable:
    variable = dashboard.QueryVariable(name).label(name.title()).datasource(SOURCE)
    variable.query(f"label_values({selector}, {label or name})").multi(False)
    variable.refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
    return variable.sort(models.VariableSort.NATURAL_ASC)


def job_picker() -> dashboard.QueryVariable:
    return picker("job", "monitor_build_info")


def symmetric_log() -> common.ScaleDistributionConfig:
    scale = common.ScaleDistributionConfig().type(styles.ScaleDistribution.SYMLOG)
    return scale.log(10).linear_threshold(1)


def board(uid: str, title: str, panels: list[Any]) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("Monitor").type(models.DashboardLinkType.DASHBOARDS)
    built = dashboard.Dashboard(title).uid(uid).tags(["monitor"]).time("now-30m", "now")
    built.refresh("10s").timezone("browser").tooltip(models.DashboardCursorSync.CROSSHAIR)
    built.link(others.tags(["monitor"]).keep_time(True).include_vars(True))
    for number, panel in enumerate(panels, 1):
        built.with_panel(panel.id(number))
    return built


def value_in_band() -> timeseries.Panel:
    panel = graph("Value in its band: $series", picked("value", "expected", "high", "low"), "none")
    edge = {"color": colour("green"), "custom_lineWidth": 0}
    panel.override_by_name("high", style(**edge, custom_fillBelowTo="low", custom_fillOpacity=15))
    panel.override_by_name("low", style(**edge))
    panel.override_by_name("expected", style(color=colour("green"), custom_lineStyle=DASHED))
    return panel.override_by_name("value", style(color=colour("blue"), custom_lineWidth=2))


def score_against_threshold() -> timeseries.Panel:
    panel = graph("Score against threshold: $series", picked("score", "peak_score", "threshold"))
    panel.scale_distribution(symmetric_log())
    return panel.override_by_name("threshold", style(color=colour("red")))


def data_dashboard() -> dashboard.Dashboard:
    def in_range(counter: str) -> str:
        return f"round(sum(increase({counter}[$__range])))"

    peaks = "max by (series) (monitor_series_peak_score)"
    incidents = "max by (series, kind) (monitor_series_incident)"
    exceedances = {
        "observed": rate("monitor_anomalies_total"),
        "expected by chance": rate("monitor_expected_anomalies_total"),
    }
    top = listing("Top series", f"sort_desc(topk(10, {peaks}))", "peak score")
    panels = [
        figure("Open incidents", "sum(monitor_open_incidents)", red_from=1),
        figure("Alerts fired", in_range("monitor_alerts_total")),
        figure("Alerts resolved", in_range("monitor_resolved_total")),
        figure("Series", "sum(monitor_series)"),
        figure("Readings a second", rate("monitor_readings_total")),
        figure("Rejected", in_range("monitor_rejected_total"), red_from=1),
        value_in_band(),
        score_against_threshold(),
        listing("Open incidents", incidents).no_value("None"),
        top,
        graph("Open incidents by kind", {"{{kind}}": "sum by (kind) (monitor_open_incidents)"}),
        graph("Exceedances a second", exceedances),
    ]
    # A backtick would end the raw string that the name is put in.
    series = picker("series", of_job('monitor_series_value{series!~".*`.*"}'))
    return board("monitor-data", "Monitor: data", panels).variables([job_picker(), series])


def health_dashboard() -> dashboard.Dashboard:
    def each_worker(expression: str) -> dict[str, str]:
        return {"{{instance}}": f"sum by (instance) ({expression})"}

    def age(timestamp: str) -> str:
        return f"time() - max({timestamp} > 0)"

    lag = "max by (partition) (monitor_lag_messages) or max by (file) (monitor_lag_bytes)"
    lag += " or max by (query) (monitor_lag_seconds)"
    lost = "sum(max_over_time(monitor_losses_total[$__range])) or vector(0)"
    failed = "sum(1 - monitor_last_reload_successful)"
    waits = {
        "last reading": age("monitor_last_reading_timestamp_seconds"),
        "last commit": age("monitor_last_commit_timestamp_seconds"),
        "slowest loop": "time() - min(monitor_last_loop_timestamp_seconds > 0)",
    }
    panels = [
        figure("Workers ready", "sum(monitor_ready) or vector(0)"),
        figure("Workers stalled", "sum(1 - monitor_healthy)", red_from=1),
        figure("Problems", "sum(monitor_problems)", red_from=1),
        figure("Failed reloads", failed, red_from=1),
        figure("Losses", lost, red_from=1),
        figure("Since the last reading", waits["last reading"], "s", red_from=900),
        graph("Readings a second", each_worker("rate(monitor_readings_total[$__rate_interval])")),
        graph("Lag, in messages, bytes or seconds", {"{{partition}}{{file}}{{query}}": lag}),
        graph("Time to score a batch", quantiles("monitor_batch_duration_seconds"), "s"),
        graph("Time to commit", quantiles("monitor_commit_duration_seconds"), "s"),
        graph("Rejects a second", {"{{reason}}": rate("monitor_rejected_total", "reason")}),
        graph("Messages awaiting delivery", each_worker("monitor_outbox_messages")),
        graph("Time since", waits, "s"),
        graph("Series", each_worker("monitor_series")),
        graph("Cores in use", each_worker("rate(process_cpu_seconds_total[$__rate_interval])")),
        graph("Memory", each_worker("process_resident_memory_bytes"), "bytes"),
        graph("Alertmanager reached", {"{{peer}}": "min by (peer) (monitor_alertmanager_up)"}),
        listing(
            "Workers",
            "sum by (instance) (monitor_shards)"
            " * on (instance) group_left (version, detector) monitor_build_info",
            "partitions",
        ),
    ]
    return board("monitor-health", "Monitor: health", panels).with_variable(job_picker())


def source_dashboard() -> dashboard.Dashboard:
    """Its series are picked by their source's labels, where `job` is not the monitor's."""
    named = r"series=~`${name:raw}(\{.*)?`"
    info = f"monitor_series_info{{{named}, ${{label:raw}}=`${{value:raw}}`}}"

    def joined(*gauges: str) -> dict[str, str]:
        return {
            f"{gauge} {{{{series}}}}": f"max by (series) (monitor_series_{gauge})"
            f" * on (series) group_right () {info}"
            for gauge in gauges
        }

    lines = {"__auto": f"(${{source:raw}}) and on (${{label:raw}}) {info}", **joined("high", "low")}
    overlay = graph("$name in its band", lines, "none", any_job=True).span(24).height(12)
    overlay.override_by_regexp(
        "^(high|low) .*", style(color=colour("green"), custom_lineStyle=DASHED)
    )
    scores = graph("Score against threshold", joined("score", "threshold"), any_job=True).span(24)
    scores.scale_distribution(symmetric_log())
    scores.override_by_regexp("^threshold .*", style(color=colour("red")))
    memory = "100 * (1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes)"
    built = board("monitor-source", "Monitor: source", [overlay, scores]).time("now-6h", "now")
    for name, text in {"name": "memory_percent", "source": memory, "label": "instance"}.items():
        box = dashboard.TextBoxVariable(name).label(name.title()).default_value(text)
        built.with_variable(box.current(models.VariableOption(text=text, value=text)))
    return built.with_variable(picker("value", f"monitor_series_info{{{named}}}", "${label:raw}"))


def write(folder: Path) -> None:
    boards = {"data": data_dashboard, "health": health_dashboard, "source": source_dashboard}
    for name, make in boards.items():
        text = json.dumps(make().build(), cls=JSONEncoder, indent=2, sort_keys=True)
        (folder / f"{name}.json").write_text(text + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("dashboards"))
