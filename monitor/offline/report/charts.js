// Draws each figure from the JSON beside it, in the reader's theme.
{
  const TYPES = { f4: Float32Array, f8: Float64Array, time: Float64Array };
  const DARK = {
    "#1d2733": "#e7ebf2", "#edf0f4": "#283140", "#ffffff": "#161c26", "#2b6cb8": "#6ea8ff",
    "#d1342f": "#ff7b76", "#2e8b57": "#4ccb7e", "#8250df": "#b88cff", "#f3f6fa": "#1d2633", "#8db8ea": "#2b5c9c",
    "rgba(43,108,184,": "rgba(110,168,255,", "rgba(209,52,47,": "rgba(255,123,118,",
  };
  const dark = matchMedia("screen and (prefers-color-scheme: dark)");
  // With a finger, a drag must scroll the page, and a toolbar would cover the legend.
  const touch = matchMedia("(pointer: coarse), (max-width: 640px)").matches;
  const config = {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
    doubleClick: "reset",
    showTips: false,
    ...(touch && { displayModeBar: false }),
  };

  async function unpack([type, base64]) {
    const bytes = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);
    const plain = new Response(bytes.stream().pipeThrough(new DecompressionStream("deflate")));
    const numbers = new TYPES[type](await plain.arrayBuffer());
    if (type !== "time") return numbers;
    // Plotly would show plain numbers in the browser's timezone instead of the report's.
    return Array.from(numbers, (ms) => (isNaN(ms) ? null : new Date(ms).toISOString().slice(0, -1)));
  }

  async function draw(chart) {
    const [packed, figure] = JSON.parse(chart.nextElementSibling.textContent);
    const columns = await Promise.all(packed.map(unpack));
    const themed = Object.entries(dark.matches ? DARK : {}).reduce((text, pair) => text.replaceAll(...pair), figure);
    const { data, layout } = JSON.parse(themed, (_, item) => columns[item?.column] ?? item);
    if (touch) {
      // The legend wraps, and must not take its room from the plot.
      layout.height += data.length > 4 ? 8 * data.length : 0;
      layout.legend.font = { size: 10 };
      chart.style.height = `${layout.height}px`;
      Object.assign(layout, { dragmode: false, margin: { ...layout.margin, l: Math.min(layout.margin.l, 52) } });
    } else Object.assign(layout, { modebar: { orientation: "v" }, margin: { ...layout.margin, r: 34 } });
    await Plotly.newPlot(chart, data, layout, config);
    if (chart.matches(".timeline")) chart.on("plotly_relayout", () => zoomOthers(chart));
  }

  function zoomOthers(chart) {
    const { range } = chart.layout.xaxis;
    for (const other of chart.closest("section").querySelectorAll(".timeline")) {
      if (other.layout && `${other.layout.xaxis.range}` !== `${range}`) Plotly.relayout(other, { "xaxis.range": [...range] });
    }
  }

  function addZoomButton(chart) {
    const button = Object.assign(document.createElement("button"), { textContent: "Zoom", ariaPressed: false });
    button.onclick = async () => {
      const zooming = button.ariaPressed !== "true";
      Object.assign(button, { ariaPressed: zooming, textContent: zooming ? "Drag to zoom · Reset" : "Zoom" });
      if (zooming) return Plotly.relayout(chart, { dragmode: "zoom" });
      await draw(chart);
      zoomOthers(chart);
    };
    chart.parentElement.append(button);
  }

  async function drawAll() {
    for (const chart of document.querySelectorAll(".chart")) {
      await draw(chart);
      await new Promise((resume) => setTimeout(resume));
    }
    document.body.dataset.drawn = "all";
  }

  if (touch) document.querySelectorAll(".timeline").forEach(addZoomButton);
  dark.onchange = drawAll;
  drawAll();
}
