// The header and the tiles: how the monitor itself is doing.

import { drawRates } from "./chart.js";
import { $, setPill, setText, showLines } from "./dom.js";
import { formatSpan, formatTime, timezone, whole } from "./format.js";

const RATE_SAMPLES = 5;
const RECENT_SECONDS = 60;
const STATES = {
  ok: ["Live", "good"],
  degraded: ["Needs attention", "warn"],
  starting: ["Starting", "warn"],
  restoring: ["Restoring", "warn"],
  blocked: ["Alerts blocked", "bad"],
  stalled: ["Stalled", "bad"],
};

const compact = (number) => number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
const ago = (span) => (span < 3 ? "just now" : `${formatSpan(span)} ago`);
const listed = (counts) => counts.map(([name, count]) => `${name} ${whole(count)}`).join(", ");

let answeredAt = null;
const open = { here: 0, group: 0 };

export function showStatus(view) {
  document.querySelector("main").classList.toggle("stale", !view);
  if (!view) return showDisconnected();
  answeredAt = view.now;
  setPill($("status"), ...state(view));
  setText($("about"), `${view.detector} detector · times in ${timezone} · version ${view.version}`);
  const losses = listed(Object.entries(view.losses));
  const lost = losses ? [`Input or state was lost since the start (${losses}). The log has the details.`] : [];
  const refused = view.refused ? [`Messages that a target refused since the start: ${whole(view.refused)}. The log says why.`] : [];
  showLines($("problems"), [...view.problems, ...lost, ...refused]);
  showTotals(view);
  showOpen({ here: view.open_count });
}

/** The history knows the other workers' incidents, and the loop is the first to know its own. */
export function showOpen(counts) {
  const count = Math.max(...Object.values(Object.assign(open, counts)));
  setText($("open-count"), whole(count));
  $("open-tile").dataset.tone = count ? "bad" : "";
  document.title = count ? `${whole(count)} open · monitor` : "monitor";
}

function state(view) {
  if (view.status !== "ok") return STATES[view.status];
  if (!view.caught_up) return ["Catching up", "warn"];
  if (!view.shards) return ["Standing by"];
  return view.heard_at ? STATES.ok : ["Waiting for readings", "warn"];
}

function showDisconnected() {
  setPill($("status"), "Disconnected", "bad");
  const since = answeredAt ? ` since ${formatTime(answeredAt)}` : "";
  showLines($("problems"), [`The monitor has not answered${since}. What you see is out of date.`]);
  document.title = "Disconnected · monitor";
}

function showTotals(view) {
  const rejected = view.rejected.reduce((sum, [, count]) => sum + count, 0);
  const [readingRates, rejectRates] = [rates(view.samples, 1), rates(view.samples, 2)];
  const sinceReject = view.now - view.rejected_at;
  setText($("fired"), `${whole(view.alerts)} fired here since the start`);
  setText($("series-title"), view.has_workers ? "Series on this worker" : "Series");
  setText($("series-count"), whole(view.series_count));
  setText($("heard"), view.heard_at ? `last reading ${ago(view.now - view.heard_at)}` : "no reading yet");
  setText($("rate"), readingRates.length ? compact(readingRates.at(-1)) : "–");
  setText($("readings"), `${whole(view.readings)} in all`);
  setText($("rejected"), whole(rejected));
  setText($("reasons"), rejected ? `last ${ago(sinceReject)}: ${listed(view.rejected)}` : "every record was read");
  $("rejected-tile").dataset.tone = sinceReject < RECENT_SECONDS ? "warn" : "";
  drawRates($("rate-chart"), readingRates);
  drawRates($("rejected-chart"), rejectRates.some(Boolean) ? rejectRates : []);
  $("last-rejects").hidden = !view.rejects.length;
  showLines($("rejects"), view.rejects);
}

/** Counts arrive commit by commit, so a rate spans several samples. */
function rates(samples, column) {
  const lag = Math.min(RATE_SAMPLES, samples.length - 1);
  return samples.slice(lag || 1).map((sample, at) => {
    const earlier = samples[at];
    return Math.max((sample[column] - earlier[column]) / (sample[0] - earlier[0]), 0);
  });
}
