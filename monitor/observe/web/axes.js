// Scales and their ticks.

import { formatClock, formatDay, known, utcOffset } from "./format.js";

const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const FINEST = 1e-11; // A range that is a smaller share of its values is rounding error.

export function scale(from, to, start, end) {
  const share = (number) => (to > from ? Math.min(Math.max((number - from) / (to - from), 0), 1) : 0.5);
  const place = (number) => Math.round(10 * (start + share(number) * (end - start))) / 10;
  return Object.assign(place, { inverse: (spot) => from + ((spot - start) / (end - start)) * (to - from) });
}

/** The range that holds `edges`, and the `values` within so many `bands` of them. */
export function valueRange(values, edges, bands) {
  const all = [...values, ...edges].filter(known);
  if (!all.length) return [0, 1];
  const [least, most] = [Math.min(...edges.filter(known)), Math.max(...edges.filter(known))];
  const reach = most - least > 1e-6 * Math.min(Math.abs(most), 1) ? bands * (most - least) : Infinity;
  const bottom = Math.max(Math.min(...all), reach < Infinity ? least - reach : -1e300);
  const top = Math.min(Math.max(...all), reach < Infinity ? most + reach : 1e300);
  const margin = top - bottom > FINEST * Math.abs(top) + 1e-300 ? (top - bottom) * 0.06 : Math.abs(top) * 0.1 || 1;
  return [bottom - margin, top + margin];
}

export function ticks(from, to, count, steps = []) {
  const least = (to - from) / count;
  const unit = steps.at(-1) ?? 1;
  const power = unit * 10 ** Math.floor(Math.log10(least / unit));
  const step = [...steps, power, 2 * power, 5 * power, 10 * power].find((size) => size >= least);
  const first = Math.ceil(from / step);
  const all = Array.from({ length: count + 1 }, (_, at) => (first + at) * step + 0);
  return all.filter((tick) => tick <= to);
}

/** Round times of the monitor's timezone, each with its label. */
export function timeTicks(from, to, count) {
  const offset = utcOffset(from);
  const local = ticks(from + offset, to + offset, count, TIME_STEPS);
  return local.map((tick) => {
    const time = tick - utcOffset(tick - offset);
    const clock = formatClock(time).slice(0, local.every((each) => each % 60 === 0) ? 5 : 8);
    return [time, tick % 86400 ? clock : formatDay(time)];
  });
}
