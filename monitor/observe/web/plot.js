// The large chart: reading a value off it, and zooming, by mouse, finger or keys.

import { drawSeries, shape } from "./chart.js";
import { $, setText } from "./dom.js";
import { formatNumber, formatTime, known } from "./format.js";

const SHORTEST_DRAG = 12;
const svg = $("chart");

let content = null;
let drawn, zoom, cursor, drag;

/** Show `points` and what goes with them. The figures above are those of `reading`, until one is pointed at. */
export function showPlot(shown) {
  content = shown;
  $("plot").hidden = !content;
  draw();
}

export function resetPlot() {
  zoom = cursor = drag = null;
  showPlot(null);
}

/** The times that were zoomed in on, or else the chart's last few. */
export const chosenTimes = () => (drawn?.timed ? (zoom ?? [drawn.along.at(-10) ?? drawn.start, drawn.end]) : null);

function draw() {
  svg.classList.toggle("empty", !content?.points.time.length);
  drawn = content ? drawSeries(svg, content, { axes: true, zoom }) : svg.replaceChildren();
  $("zoom-out").hidden = !zoom;
  $("zoom").hidden = !drawn;
  if (!content) return;
  const at = nearest(cursor);
  const read = (field) => (known(at) ? content.points[field][at] : content.reading[field]);
  const number = (field) => formatNumber(read(field), read("high") - read("low"));
  setText($("time-title"), known(at) ? "Reading at" : content.title);
  setText($("time"), formatTime(read("time")));
  setText($("value"), number("value"));
  setText($("band"), known(read("low") ?? read("high")) ? `${number("low")} to ${number("high")}` : "–");
  setText($("score"), ["score", "threshold"].map((field) => formatNumber(read(field), read("threshold") / 5 || Infinity)).join(" / "));
  if (known(at)) svg.append(shape("line", { class: "cursor", x1: drawn.x(drawn.along[at]), x2: drawn.x(drawn.along[at]), y2: drawn.floor }));
  if (drawn && drag) svg.append(shape("rect", { class: "selection", x: Math.min(...drag), width: Math.abs(drag[1] - drag[0]), height: drawn.floor }));
}

function nearest(place) {
  if (!drawn?.visible.length || !known(place)) return null;
  const distance = (at) => Math.abs(drawn.along[at] - place);
  return drawn.visible.reduce((best, at) => (distance(at) < distance(best) ? at : best));
}

function zoomTo(from, to) {
  const range = [Math.max(from, drawn.start), Math.min(to, drawn.end)];
  if (drawn.along.filter((place) => place >= range[0] && place <= range[1]).length > 1) zoom = range;
}

const spotOf = (event) => event.clientX - svg.getBoundingClientRect().left;

function on(element, type, handle) {
  element.addEventListener(type, (event) => {
    if (drawn) handle(event);
    draw();
  });
}

// A refresh replaces the chart's shapes, so they take no pointer events: see the style sheet.
on(svg, "pointerdown", (event) => {
  svg.setPointerCapture(event.pointerId);
  drag = [spotOf(event), spotOf(event)];
  cursor = drawn.x.inverse(drag[0]);
});
on(svg, "pointermove", (event) => {
  cursor = drawn.x.inverse(spotOf(event));
  if (drag) drag[1] = spotOf(event);
});
on(svg, "pointerup", () => {
  if (drag && Math.abs(drag[1] - drag[0]) >= SHORTEST_DRAG) zoomTo(...drag.sort((a, b) => a - b).map(drawn.x.inverse));
  drag = null;
});
on(svg, "pointercancel", () => (drag = cursor = null));
on(svg, "pointerleave", (event) => event.pointerType === "mouse" && (cursor = null));
on(svg, "dblclick", () => (zoom = null));
on(svg, "keydown", ({ key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step) cursor = drawn.along[(nearest(cursor) ?? drawn.visible.at(-1)) + step] ?? cursor;
  if (key === "Escape") cursor = zoom = null;
});
on($("zoom-in"), "click", () => {
  const [centre, quarter] = [cursor ?? drawn.along[content.alerted] ?? drawn.end, (drawn.end - drawn.start) / 4];
  const from = Math.min(Math.max(centre - quarter, drawn.start), drawn.end - 2 * quarter);
  zoomTo(from, from + 2 * quarter);
});
on($("zoom-out"), "click", () => (zoom = null));
new ResizeObserver(draw).observe(svg);
