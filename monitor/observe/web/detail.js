// The chosen incident or series. With no choice in the URL, it follows the newest incident.

import { offerActions } from "./actions.js";
import { poll } from "./api.js";
import { $, fill, setPill, setText } from "./dom.js";
import { formatDay, formatNumber, formatSpan, formatTime, known, seconds } from "./format.js";
import { resetPlot, showPlot } from "./plot.js";
import { chosen, linkTo } from "./route.js";
import { incidentPill, seriesPill, verdictPill } from "./wording.js";

const SETTLE_MS = 700;
const suggested = { incident: null, series: null };
let current = null;
let isDrawn = false;

const refresh = poll("detail.json", () => current ?? {}, show);

export const currentLink = () => current && linkTo(current);

export function suggest(choice) {
  Object.assign(suggested, choice);
  if (chosen() || document.querySelector("dialog[open]") || (isDrawn && $("detail").matches(":focus-within"))) return;
  if (follow()) {
    // A tap that was meant for the last incident must not land on this one.
    $("actions").inert = true;
    setTimeout(() => ($("actions").inert = false), SETTLE_MS);
  }
}

/** Return whether there is something else to show. Nothing of the last choice stays up. */
export function follow() {
  const { incident, series } = suggested;
  const next = chosen() ?? (incident ? { incident } : known(series) ? { series } : null);
  if (current && next && linkTo(next) === linkTo(current)) return false;
  [current, isDrawn] = [next, false];
  resetPlot();
  setText($("outcome"), "");
  showHeading(current?.series ?? (current ? "Incident" : "No series yet"), [current ? "loading" : ""]);
  offerActions({});
  if (current) refresh();
  return true;
}

function show(view) {
  if (!view || !current) return;
  if (view.incident) showIncident(view);
  else if (current.incident) showAbsent("Incident not found", [], { story: view.problem });
  else if (view.series) showSeries(view);
  else if (view.busy && isDrawn) setPill($("chosen-state"), "not updating: the monitor is busy", "warn");
  else if (view.busy) showHeading(current.series, ["waiting: the monitor is busy", "warn"], { links: latestLink(view) });
  else if (view.elsewhere) {
    const story = "Another worker holds this series, and has its live chart. Its incidents and their readings are here too.";
    showAbsent(current.series, seriesPill(view.elsewhere), { story, links: latestLink(view) });
  } else if (view.is_whole) {
    const story = "The monitor has no series of that name. It may have been reset, or have expired.";
    showAbsent(current.series, ["no such series"], { story, links: latestLink(view) });
  } else showAbsent(current.series, ["not found so far", "warn"], { story: "Some series are not listed yet.", links: latestLink(view) });
  const exists = view.series || view.elsewhere || (view.busy && isDrawn);
  offerActions({ incident: view.incident, series: view.incident?.alert.series ?? (exists ? current.series : undefined) });
  isDrawn ||= Boolean(view.incident || view.series);
}

function showHeading(name, state, { verdict = [], story = "", why = "", links = [] } = {}) {
  setText($("chosen"), name);
  setPill($("chosen-state"), ...state);
  setPill($("chosen-verdict"), ...verdict);
  setText($("story"), story);
  setText($("why"), why);
  fill($("links"), "link", links, ([label]) => label, (link, [label, choice]) => {
    setText(link, label);
    link.href = linkTo(choice);
  });
}

function showAbsent(...heading) {
  showHeading(...heading);
  showPlot(null);
}

const latestLink = ({ past }) => (past.length ? [["Latest incident", { incident: past[0].id }]] : []);

function showIncident({ incident, evidence, limits, now }) {
  const { alert, fired, is_open } = incident;
  const [began, firedAt] = [seconds(fired.since), seconds(fired.time)];
  const ended = is_open ? null : seconds(alert.time);
  const links = [["Live chart", { series: alert.series }]];
  if (fired.supersedes) links.unshift(["Earlier incident", { incident: fired.supersedes }]);
  showHeading(alert.series, incidentPill(incident), { verdict: verdictPill(incident), story: story(incident, began, ended, now), why: incident.why.replaceAll("`", ""), links });
  // An open silence has no reading to end at.
  const end = ended ?? (alert.kind === "silent" && began ? Math.min(now, 2 * began - (evidence.time[0] ?? began)) : null);
  const isAlerted = (time, at) => (!firedAt || Math.abs(time - firedAt) < 1e-3) && (alert.kind === "silent" || evidence.value[at] === fired.value);
  const alerted = firedAt || known(fired.value) ? evidence.time.findLastIndex(isAlerted) : -1;
  showPlot({
    points: evidence,
    limits,
    spans: began ? [{ kind: alert.kind, start: began, end, thinned: alert.kind !== "silent" }] : [],
    alerted,
    title: alert.kind === "silent" ? "Last reading" : "Fired at",
    // The alert of a silence has no figures, but its last reading has.
    reading: alerted < 0 ? { ...fired, time: firedAt } : Object.fromEntries(Object.entries(evidence).map(([field, column]) => [field, column[alerted]])),
  });
}

function story({ alert, fired }, began, ended, now) {
  // The heading has the name already.
  const said = ({ summary, series }) => (summary.startsWith(`${series} `) ? summary.slice(series.length).replace(/^ (?=-?\d)/, " read ") : null);
  const sentence = (each, it = "It") => (said(each) ? it + said(each) : each.summary);
  const day = began && formatDay(began) !== formatDay(now) ? `${formatDay(began)}, ` : "";
  const when = began && began <= now ? `${day}${formatSpan(now - began)} ago: ` : "";
  const start = `${when}${sentence(fired, when ? "it" : "It")}.`;
  if (alert.status === "firing") return start;
  const peak = known(alert.peak) && alert.kind !== "stuck" ? ` Its worst value was ${formatNumber(alert.peak, fired.high - fired.low)}.` : "";
  return `${start} ${sentence(alert)}${ended > began ? `, at ${formatTime(ended, began)}` : ""}.${peak}`;
}

function showSeries(view) {
  const { series, past } = view;
  const empty = series.is_channel ? "A channel has no chart of its own." : "Its chart fills from now on. Each incident keeps its own readings.";
  const story = series.points.time.length < 2 ? empty : "";
  showHeading(series.name, seriesPill(series, ["normal", "good"]), { story, links: latestLink(view) });
  const spans = past.filter(({ start }) => start).map(({ kind, start, end }) => ({ kind, start, end: end ?? (kind === "silent" ? series.now : null) }));
  showPlot({ points: series.points, limits: series.limits, spans, title: "Last reading", reading: series.latest });
}

// Someone who touches what they see wants it to stay.
$("detail").addEventListener("pointerdown", () => current && !chosen() && history.replaceState(null, "", linkTo(current)));
