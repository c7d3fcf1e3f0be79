// Charts as plain SVG. A number that is not known is null.

const OFF_SCALE = 4; // Values further than this many bands away are drawn at the edge.
const GAP = 8; // A line breaks where this many usual steps pass without a point.
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 10800, 21600, 43200, 86400];

const known = (number) => number !== null;

/** With enough digits to tell apart numbers that lie `spread` from each other. */
export function formatNumber(number, spread) {
  if (!known(number)) return "–";
  const size = Math.abs(number);
  const needed = spread > 0 && size > 0 ? Math.ceil(Math.log10(size / spread)) + 2 : 6;
  const maximumSignificantDigits = Math.min(Math.max(needed, 3), 15);
  const notation = size >= 1e15 || (size > 0 && size < 1e-4) ? "scientific" : "standard";
  return number.toLocaleString("en", { maximumSignificantDigits, notation });
}

export function formatTime(seconds) {
  if (!known(seconds)) return "–";
  const moment = new Date(seconds * 1000);
  const clock = moment.toLocaleTimeString("en-GB");
  return moment.toDateString() === new Date().toDateString() ? clock : `${formatDay(moment)} ${clock}`;
}

function formatDay(moment) {
  const year = moment.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return moment.toLocaleDateString("en-GB", { day: "numeric", month: "short", year });
}

export function drawRates(svg, rates) {
  const x = scale(0, rates.length - 1, 0, svg.clientWidth);
  const y = scale(0, Math.max(...rates) || 1, svg.clientHeight, 0);
  const points = rates.map((rate, at) => `${x(at)},${y(rate)}`).join(" ");
  svg.replaceChildren(shape("polyline", { class: "trace", points }));
}

/** Draw values in their band. Return the index of the point nearest `pointer`, if there is one. */
export function drawSeries(svg, series, { axes = false, silentUntil = null, pointer = null } = {}) {
  const { value, score, threshold, time } = series.points;
  if (!value.length) return svg.replaceChildren();
  // A series that stands for several channels has no value, so its score is drawn instead.
  const [shown, low, high] = value.some(known)
    ? [value, series.points.low, series.points.high]
    : [score, score.map(() => 0), threshold];
  // Without times, or with times out of order, points stand in the order of their arrival.
  const timed = time.every((moment, at) => known(moment) && (!at || moment >= time[at - 1]));
  const along = timed ? time : time.map((_, at) => at);
  const [bottom, top] = range(shown, low, high, shown === score ? Infinity : OFF_SCALE);
  const levels = axes ? ticks(bottom, top, 7) : [];
  const labels = levels.map((level) => formatNumber(level, levels[1] - levels[0]));
  const left = axes ? 10 + 6.5 * Math.max(2, ...labels.map((label) => label.length)) : 0;
  const [right, floor] = [svg.clientWidth, svg.clientHeight - (axes ? 20 : 0)];
  const end = Math.max(along.at(-1), timed ? (silentUntil ?? -Infinity) : -Infinity);
  const x = scale(along[0], end, left, right);
  const y = scale(bottom, top, floor, 0);
  const spot = (at, level) => `${x(along[at])},${y(level)}`;

  const band = runs(along, (at) => known(low[at]) || known(high[at])).map((run) => [
    ...run.map((at) => spot(at, high[at] ?? top)),
    ...run.reverse().map((at) => spot(at, low[at] ?? bottom)),
  ]);
  const trace = runs(along, (at) => known(shown[at])).map((run) => run.map((at) => spot(at, shown[at])));
  const isFlagged = (at) => known(shown[at]) && known(score[at]) && score[at] > threshold[at];
  const flagged = [...shown.keys()].filter(isFlagged).map((at) => [spot(at, shown[at])]);
  const last = x(along.at(-1));
  svg.replaceChildren(
    ...levels.flatMap((level, at) => [
      shape("line", { class: "grid", x1: left, x2: right, y1: y(level), y2: y(level) }),
      shape("text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, labels[at]),
    ]),
    ...(axes && timed ? timeLabels(along[0], end, x, right, floor + 17) : []),
    shape("rect", { class: "silence", x: last, width: end > along.at(-1) ? right - last : 0, height: floor }),
    path("band", band),
    path("trace", trace),
    path("flagged", flagged),
  );
  if (pointer === null) return;
  const distances = along.map((place) => Math.abs(x(place) - pointer));
  const nearest = distances.indexOf(Math.min(...distances));
  svg.append(shape("line", { class: "cursor", x1: x(along[nearest]), x2: x(along[nearest]), y2: floor }));
  return nearest;
}

function range(values, low, high, bands) {
  const edges = [...low, ...high].filter(known);
  const all = [...values.filter(known), ...edges];
  if (!all.length) return [0, 1];
  const [least, most] = [Math.min(...edges), Math.max(...edges)];
  const reach = most > least ? bands * (most - least) : Infinity;
  const bottom = Math.max(Math.min(...all), reach < Infinity ? least - reach : -1e300);
  const top = Math.min(Math.max(...all), reach < Infinity ? most + reach : 1e300);
  const margin = (top - bottom) * 0.06 || Math.abs(top) * 0.01 || 1;
  return [bottom - margin, top + margin];
}

function scale(from, to, start, end) {
  const share = (number) => (to > from ? Math.min(Math.max((number - from) / (to - from), 0), 1) : 0.5);
  return (number) => Math.round(10 * (start + share(number) * (end - start))) / 10;
}

function ticks(from, to, count, steps = []) {
  const least = (to - from) / count;
  const unit = steps.at(-1) ?? 1;
  const power = unit * 10 ** Math.floor(Math.log10(least / unit));
  const step = [...steps, power, 2 * power, 5 * power, 10 * power].find((size) => size >= least);
  const first = Math.ceil(from / step);
  const all = Array.from({ length: count + 1 }, (_, at) => (first + at) * step + 0);
  return all.filter((tick) => tick <= to);
}

function timeLabels(from, to, x, width, y) {
  return ticks(from, to, Math.ceil(width / 130), TIME_STEPS)
    .filter((tick) => x(tick) < width - 20)
    .map((tick) => {
      const moment = new Date(tick * 1000);
      const label = to - from > 3 * 86400 ? formatDay(moment) : moment.toLocaleTimeString("en-GB");
      return shape("text", { x: x(tick), y, "text-anchor": "middle" }, label);
    });
}

/** Split the indices that pass `test` into stretches without a gap. */
function runs(along, test) {
  const steps = along.slice(1).map((place, at) => place - along[at]).sort((a, b) => a - b);
  const longest = GAP * steps[steps.length >> 1];
  const found = [];
  for (const at of [...along.keys()].filter(test)) {
    if (found.at(-1)?.at(-1) !== at - 1 || along[at] - along[at - 1] > longest) found.push([]);
    found.at(-1).push(at);
  }
  return found;
}

function path(name, strokes) {
  // The closing step of no length makes a dot of a single point.
  return shape("path", { class: name, d: strokes.map((spots) => `M${spots.join("L")}h0`).join("") });
}

function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}
