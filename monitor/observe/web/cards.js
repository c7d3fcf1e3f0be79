// Every series, other workers' too, a page at a time.

import { poll } from "./api.js";
import { drawSeries } from "./chart.js";
import { currentLink, suggest } from "./detail.js";
import { $, fill, setPill, setText, showPager } from "./dom.js";
import { formatNumber } from "./format.js";
import { linkTo } from "./route.js";
import { seriesPill } from "./wording.js";

let offset = 0;
const refresh = poll("series.json", () => ({ search: $("search").value, offset }), show);

function show(view) {
  if (!view) return;
  const { found, busy, is_whole } = view;
  const none = $("search").value.trim() ? "No series matches." : "Waiting for readings.";
  $("cards").dataset.empty = busy ? "Waiting: the monitor is busy." : is_whole ? none : "None found so far.";
  $("partial").hidden = is_whole || busy;
  $("cards").classList.toggle("stale", busy);
  if (!found.offset && !$("search").value) suggest({ series: (found.items.find(({ is_elsewhere }) => !is_elsewhere) ?? found.items[0])?.name });
  fill($("cards"), "card", found.items, ({ name }) => name, (card, series) => {
    const [name, pill, value, svg] = card.children;
    setText(name, series.name);
    card.href = linkTo({ series: series.name });
    card.ariaCurrent = card.hash === currentLink();
    if (series.is_elsewhere || series.latest) card.classList.toggle("elsewhere", Boolean(series.is_elsewhere));
    if (series.is_elsewhere) {
      setPill(pill, ...seriesPill(series));
      return setText(value, "on another worker");
    }
    if (!series.latest) return; // A busy loop tells nothing, and what this card last showed stays up.
    setPill(pill, ...seriesPill(series));
    setText(value, formatNumber(series.latest.value, series.latest.high - series.latest.low));
    const spans = series.incidents.includes("silent") ? [{ kind: "silent", start: series.latest.time, end: series.now }] : [];
    svg.classList.toggle("empty", series.points.time.length < 2);
    drawSeries(svg, { ...series, spans });
  });
  showPager($("series-pager"), found, (to) => refresh((offset = to)));
}

$("search").oninput = () => refresh((offset = 0));
