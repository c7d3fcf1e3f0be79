// Names and messages are other people's text, so they reach the page through textContent alone.

import { drawRates, drawSeries, formatNumber, formatTime } from "./chart.js";

const REFRESH_MS = 1000;
const PATIENCE_MS = 5000;
const RATE_SAMPLES = 5;
const STATES = {
  ok: ["Live", "good"],
  degraded: ["Needs attention", "warn"],
  starting: ["Starting", "warn"],
  restoring: ["Restoring", "warn"],
  blocked: ["Alerts blocked", "bad"],
  stalled: ["Stalled", "bad"],
};

const $ = (id) => document.getElementById(id);
const whole = (number) => number.toLocaleString("en");
const compact = (number) => number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
const chosenName = () => new URLSearchParams(location.hash.slice(1)).get("series");

let view, timer;
let pointer = null;
let requests = 0;

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const request = ++requests;
  const query = new URLSearchParams({ search: $("search").value });
  if (chosenName() !== null) query.set("series", chosenName());
  const answer = await fetch(`live.json?${query}`, { signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => response.json())
    .catch(() => null);
  if (request !== requests) return;
  timer = setTimeout(refresh, REFRESH_MS);
  document.querySelector("main").classList.toggle("stale", !answer);
  if (!answer) return showDisconnected();
  // A busy loop sends no series, and the last ones stay up.
  const { series = [], chosen = null } = answer.series ? answer : (view ?? {});
  view = { ...answer, series, chosen };
  showStatus();
  showTotals();
  showIncidents();
  showCards();
  showChosen();
}

function showDisconnected() {
  setPill($("status"), "Disconnected", "bad");
  const since = view ? ` since ${formatTime(view.now)}` : "";
  showLines($("problems"), [`The monitor has not answered${since}. What you see is out of date.`]);
  document.title = "Disconnected · monitor";
}

function showStatus() {
  const behind = view.status === "ok" && !view.caught_up;
  setPill($("status"), ...(behind ? ["Catching up", "warn"] : STATES[view.status]));
  setText($("about"), `${view.detector} detector · version ${view.version}`);
  const losses = Object.entries(view.losses).map(([cause, count]) => `${cause} ${whole(count)}`).join(", ");
  const lost = losses ? [`Input or state was lost since the start (${losses}). The log has the details.`] : [];
  const refused = view.refused ? [`Messages that a target refused since the start: ${whole(view.refused)}. The log says why.`] : [];
  showLines($("problems"), [...view.problems, ...lost, ...refused]);
  document.title = view.open_count ? `${whole(view.open_count)} open · monitor` : "monitor";
}

function showTotals() {
  const rejected = view.rejected.reduce((sum, [, count]) => sum + count, 0);
  const [readingRates, rejectRates] = [rates(1), rates(2)];
  const reasons = view.rejected.map(([reason, count]) => `${reason} ${whole(count)}`).join(", ");
  setText($("open-count"), whole(view.open_count));
  setText($("fired"), `${whole(view.alerts)} fired since the start`);
  setText($("series-count"), whole(view.series_count));
  setText($("heard"), view.heard_at ? `last reading ${ago(view.now - view.heard_at)}` : "no reading yet");
  setText($("rate"), readingRates.length ? compact(readingRates.at(-1)) : "–");
  setText($("readings"), `${whole(view.readings)} in all`);
  setText($("rejected"), whole(rejected));
  setText($("reasons"), reasons || "every record was read");
  $("open-tile").classList.toggle("bad", view.open_count > 0);
  $("rejected-tile").classList.toggle("warn", rejected > 0);
  drawRates($("rate-chart"), readingRates);
  drawRates($("rejected-chart"), rejected ? rejectRates : []);
  $("last-rejects").hidden = !view.rejects.length;
  showLines($("rejects"), view.rejects);
}

/** Counts arrive commit by commit, so a rate spans several samples. */
function rates(column) {
  const lag = Math.min(RATE_SAMPLES, view.samples.length - 1);
  return view.samples.slice(lag || 1).map((sample, at) => {
    const earlier = view.samples[at];
    return Math.max((sample[column] - earlier[column]) / (sample[0] - earlier[0]), 0);
  });
}

function ago(seconds) {
  if (seconds < 3) return "just now";
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]].find(([, size]) => seconds >= size);
  return `${Math.floor(seconds / size)} ${unit} ago`;
}

function showIncidents() {
  for (const [list, alerts] of [[$("open"), view.open], [$("past"), view.past]]) {
    fill(list, "incident", alerts, (row, alert) => {
      const [label, tone] = alerts === view.open ? [alert.kind, "bad"] : [alert.reason ?? alert.kind, alert.reason && "good"];
      setPill(row.querySelector(".pill"), label.replace("_", " "), tone);
      setText(row.querySelector("time"), alert.time ? formatTime(Date.parse(alert.time) / 1000) : "");
      setText(row.querySelector(".summary"), alert.summary);
      row.onclick = () => choose(alert.series);
    });
  }
  const more = view.open_count - view.open.length;
  setText($("more-open"), more > 0 ? `and ${whole(more)} more` : "");
}

function showCards() {
  const charted = `${whole(view.exported_count)} of ${whole(view.series_count)} have charts`;
  const capped = view.exported_count < view.series_count ? ` (${charted})` : "";
  const some = view.series.length < view.match_count ? `${view.series.length} of ${whole(view.match_count)}; search for others` : "";
  const none = $("search").value.trim() ? "No series matches" : "Waiting for readings";
  setText($("listed"), (view.match_count ? some : none) + capped);
  fill($("cards"), "card", view.series, (card, series) => {
    const { value, low, high } = series.latest;
    setText(card.querySelector(".name"), series.name);
    setPill(card.querySelector(".pill"), series.incidents.join(", "), "bad");
    setText(card.querySelector(".value"), formatNumber(value, high - low));
    card.title = series.name;
    card.setAttribute("aria-pressed", series.name === view.chosen_name);
    card.onclick = () => choose(series.name);
    drawSeries(card.querySelector("svg"), series, { silentUntil: silentUntil(series) });
  });
}

function showChosen() {
  const series = view.chosen;
  setText($("chosen"), view.chosen_name ?? "No series");
  if (!series) {
    setPill($("chosen-state"), view.chosen_name === null ? "" : "no chart on this worker");
    for (const id of ["value", "band", "score", "time"]) setText($(id), "–");
    return $("chart").replaceChildren();
  }
  const at = drawSeries($("chart"), series, { axes: true, silentUntil: silentUntil(series), pointer });
  const read = (field) => (at === undefined ? series.latest[field] : series.points[field][at]);
  const number = (field) => formatNumber(read(field), read("high") - read("low"));
  const calm = series.latest.score === null ? ["not scored"] : ["normal", "good"];
  setPill($("chosen-state"), ...(series.incidents.length ? [series.incidents.join(", "), "bad"] : calm));
  setText($("value"), number("value"));
  setText($("band"), (read("low") ?? read("high")) === null ? "–" : `${number("low")} to ${number("high")}`);
  const scores = [read("score"), read("threshold")];
  setText($("score"), scores.map((score) => formatNumber(score, Infinity)).join(" / "));
  setText($("time"), formatTime(read("time")));
}

/** A silent series is drawn up to the time that the others have reached. */
function silentUntil(series) {
  if (!series.incidents.includes("silent")) return null;
  return Math.max(...view.series.map((other) => other.latest.time ?? -Infinity));
}

function choose(name) {
  location.hash = new URLSearchParams({ series: name });
  $("detail").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

/** Keep a child for each item. Children are reused, so that focus and clicks survive a refresh. */
function fill(parent, template, items, update) {
  while (parent.children.length > items.length) parent.lastChild.remove();
  while (parent.children.length < items.length) parent.append($(template).content.cloneNode(true));
  items.forEach((item, at) => update(parent.children[at], item));
}

function showLines(list, lines) {
  fill(list, "line", lines, setText);
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function setPill(element, text, tone) {
  setText(element, text);
  element.className = `pill ${tone ?? ""}`;
}

function point(position) {
  pointer = position;
  if (view) showChosen();
}

$("chart").onpointermove = (event) => point(event.clientX - $("chart").getBoundingClientRect().left);
$("chart").onpointerleave = () => point(null);
$("search").oninput = window.onhashchange = document.onvisibilitychange = refresh;
refresh();
