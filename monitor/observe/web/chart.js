// Charts as plain SVG.

import { scale, ticks, timeTicks, valueRange } from "./axes.js";
import { formatNumber, known } from "./format.js";

const GAP = 8; // A line breaks where this many usual steps pass without a point.
const OFF_SCALE = { small: 4, large: 20 }; // Values further than this many bands away are drawn at the edge.

export function drawRates(svg, rates) {
  const x = scale(0, rates.length - 1, 0, svg.clientWidth);
  const y = scale(0, Math.max(...rates) || 1, svg.clientHeight, 0);
  const points = rates.map((rate, at) => `${x(at)},${y(rate)}`).join(" ");
  svg.replaceChildren(shape("polyline", { class: "trace", points }));
}

/**
 * Draw values in their band, with `limits` across them, `spans` of time shaded, and the point `alerted` ringed.
 * Return the horizontal scale `x`, each point's place `along` it, and the points `visible` within `zoom`.
 */
export function drawSeries(svg, { points, limits = [], spans = [], alerted = -1 }, { axes = false, zoom = null } = {}) {
  const { value, score, threshold, time } = points;
  if (!value.length) return svg.replaceChildren();
  // A series that stands for several channels has no value, so its score is drawn instead.
  const [shown, low, high] = value.some(known) ? [value, points.low, points.high] : [score, score.map(() => 0), threshold];
  // Without times, or with times out of order, points stand in the order of their arrival.
  const timed = time.every((moment, at) => known(moment) && (!at || moment >= time[at - 1]));
  const along = timed ? time : time.map((_, at) => at);
  const shaded = timed ? spans : [];
  const [start, end] = zoom ?? [along[0], Math.max(along.at(-1), ...shaded.map((span) => span.end ?? -Infinity))];
  const visible = [...along.keys()].filter((at) => along[at] >= start && along[at] <= end);
  const within = (column) => visible.map((at) => column[at]);
  const lines = shown === value ? limits.filter(known) : [];
  const reach = shown === score || zoom ? Infinity : OFF_SCALE[axes ? "large" : "small"];
  const [bottom, top] = valueRange([...within(shown), ...(zoom ? [] : lines)], [...within(low), ...within(high)], reach);
  const levels = axes ? ticks(bottom, top, 7) : [];
  const labels = levels.map((level) => formatNumber(level, levels[1] - levels[0]));
  const left = axes ? 10 + 6.5 * Math.max(2, ...labels.map((label) => label.length)) : 0;
  const [right, floor] = [svg.clientWidth, svg.clientHeight - (axes ? 20 : 0)];
  const [x, y] = [scale(start, end, left, right), scale(bottom, top, floor, 0)];
  const spot = (at, level) => `${x(along[at])},${y(level)}`;
  const dots = (test) => visible.filter((at) => known(shown[at]) && test(at)).map((at) => [spot(at, shown[at])]);

  const band = runs(along, visible, (at) => known(low[at]) || known(high[at]), shaded).map((run) => [
    ...run.map((at) => spot(at, high[at] ?? top)),
    ...run.reverse().map((at) => spot(at, low[at] ?? bottom)),
  ]);
  const trace = runs(along, visible, (at) => known(shown[at]), shaded).map((run) => run.map((at) => spot(at, shown[at])));
  const times = axes && timed ? timeTicks(start, end, Math.max(Math.ceil(right / 120), 4)) : [];
  svg.replaceChildren(
    ...levels.flatMap((level, at) => [
      shape("line", { class: "grid", x1: left, x2: right, y1: y(level), y2: y(level) }),
      shape("text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, labels[at]),
    ]),
    ...times.filter(([tick]) => x(tick) < right - 20).map(([tick, label]) => shape("text", { x: x(tick), y: floor + 17, "text-anchor": "middle" }, label)),
    ...shaded.filter((span) => span.start <= end && (span.end ?? end) >= start).map((span) => {
      const width = Math.max(x(span.end ?? end) - x(span.start), 1);
      return shape("rect", { class: "span", "data-kind": span.kind, x: x(span.start), width, height: floor });
    }),
    path("band", band),
    ...lines.filter((line) => axes || (line > bottom && line < top)).flatMap((line) => {
      const beyond = line > top ? " ↑" : line < bottom ? " ↓" : "";
      const label = { class: "limit", x: left + 4, y: y(line) + (y(line) < 14 ? 13 : -4) };
      return [
        ...(beyond ? [] : [shape("line", { class: "limit", x1: left, x2: right, y1: y(line), y2: y(line) })]),
        ...(axes ? [shape("text", label, `limit ${formatNumber(line, (top - bottom) / 1e4)}${beyond}`)] : []),
      ];
    }),
    path("trace", trace),
    path("flagged", dots((at) => known(score[at]) && known(threshold[at]) && score[at] > threshold[at])),
    ...(visible.includes(alerted) && known(shown[alerted]) ? [shape("circle", { class: "alerted", r: 7, cx: x(along[alerted]), cy: y(shown[alerted]) })] : []),
    ...(axes && shown === score ? [shape("text", { x: left + 4, y: 10 }, "score")] : []),
  );
  return { x, along, visible, timed, start, end, floor };
}

/** Split the indices that pass `test` into stretches without a gap. A long incident's points are thinned, which is none. */
function runs(along, visible, test, spans = []) {
  const steps = along.slice(1).map((place, at) => place - along[at]).sort((a, b) => a - b);
  const longest = GAP * steps[steps.length >> 1];
  const isThinned = (at) => spans.some((span) => span.thinned && along[at] > span.start && along[at - 1] < (span.end ?? Infinity));
  const found = [];
  for (const at of visible.filter(test)) {
    if (found.at(-1)?.at(-1) !== at - 1 || (along[at] - along[at - 1] > longest && !isThinned(at))) found.push([]);
    found.at(-1).push(at);
  }
  return found;
}

function path(name, strokes) {
  // The closing step of no length makes a dot of a single point.
  return shape("path", { class: name, d: strokes.map((spots) => `M${spots.join("L")}h0`).join("") });
}

export function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}
