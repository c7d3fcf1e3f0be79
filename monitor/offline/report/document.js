const TYPES = { f4: Float32Array, f8: Float64Array, time: Float64Array };

function unpack([type, base64]) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const numbers = new TYPES[type](bytes.buffer);
  if (type !== "time") return numbers;
  // Plotly would show plain numbers in the browser's timezone instead of the report's.
  return Array.from(numbers, (ms) => (isNaN(ms) ? null : new Date(ms).toISOString().slice(0, -1)));
}

(async () => {
  const config = {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
    doubleClick: "reset",
  };
  for (const chart of document.querySelectorAll(".chart")) {
    const [packed, figure] = JSON.parse(chart.nextElementSibling.textContent);
    const columns = packed.map(unpack);
    const { data, layout } = JSON.parse(figure, (_, item) => columns[item?.column] ?? item);
    await Plotly.newPlot(chart, data, layout, config);
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "all";
})();
