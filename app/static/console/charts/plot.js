// A Chart.js chart in the console's theme.

import { html, useEffect, useRef } from "../lib/view.js";
import "../vendor/chart.min.js";
import { palette } from "./palette.js";

const { Chart } = globalThis;

/** `configure(colours)` gives { data, x, y, tooltip, along }; x and y are the axes' options. */
export function Plot({ type = "scatter", label, tall, configure }) {
  const canvas = useRef();
  const chart = useRef();
  const colours = palette.use();
  useEffect(() => {
    const { data, ...rest } = configure(colours);
    const options = themed(rest, colours);
    Chart.defaults.font.family = colours.font;
    if (chart.current) Object.assign(chart.current, { data, options }).update();
    else chart.current = new Chart(canvas.current, { type, data, options });
  });
  useEffect(() => () => chart.current?.destroy(), []);
  return html`<div class=${tall ? "plot tall" : "plot"}>
    <canvas ref=${canvas} role="img" aria-label=${label} />
  </div>`;
}

function themed({ x, y, tooltip, along = "xy" }, colours) {
  const axis = ({ title, ticks, grid = true, ...rest }) => ({
    title: { display: Boolean(title), text: title, color: colours.muted },
    ticks: { color: colours.muted, maxRotation: 0, maxTicksLimit: 6, padding: 6, ...ticks },
    grid: { display: grid, color: colours.line, drawTicks: false },
    border: { display: false },
    ...rest,
  });
  return {
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: "nearest", axis: along, intersect: false },
    scales: { x: axis(x), y: axis(y) },
    plugins: {
      legend: { display: false },
      tooltip: {
        displayColors: false,
        filter: (item) => Boolean(item.dataset.label),
        callbacks: { title: () => "", label: tooltip },
      },
    },
  };
}
